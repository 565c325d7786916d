"""`adult train` and `adult score`."""

from pathlib import Path

from pasc_omop.database.engines import Address
from pasc_omop.files import PathLike, writable_folder
from pasc_omop.jobs.runs import publishing, report_folder
from pasc_omop.jobs.settings import Settings
from pasc_omop.studies.adult.model import AdultManifest
from pasc_omop.studies.adult.study import AdultResult, score_adults, train_adults
from pasc_omop.studies.model_folder import load_model
from pasc_omop.studies.model_use import mark_trial


def adult_train(
    db: Address,
    *,
    model: PathLike,
    out: PathLike | None = None,
    settings: Settings | None = None,
) -> AdultResult:
    """Train and validate a model, save it in the folder `model`, and publish its scores."""
    settings = settings or Settings()
    with publishing(db, settings, "adult train") as (site, run):
        folders = writable_folder(Path(model)), report_folder(out)
        return train_adults(site, run, settings.adult, *folders)


def adult_score(
    db: Address,
    *,
    model: PathLike,
    out: PathLike | None = None,
    trial: bool = False,
    settings: Settings | None = None,
) -> AdultResult:
    """Publish the score of every adult's every window, under the model in the folder `model`.

    A model trained on simulated people scores others only as a `trial`, which marks the results.
    """
    settings = settings or Settings()
    loaded = load_model(Path(model), AdultManifest)
    with publishing(db, settings, "adult score") as (site, run):
        mark_trial(site, run, loaded.manifest, allowed=trial)
        return score_adults(site, run, settings.adult, loaded, report_folder(out))
