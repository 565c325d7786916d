"""`pediatric train` and `pediatric score`."""

from pathlib import Path

from pasc_omop.database.engines import Address
from pasc_omop.files import PathLike, writable_folder
from pasc_omop.jobs.runs import publishing, report_folder
from pasc_omop.jobs.settings import Settings
from pasc_omop.studies.model_folder import load_model
from pasc_omop.studies.model_use import mark_trial
from pasc_omop.studies.pediatric.model import PediatricManifest
from pasc_omop.studies.pediatric.study import PediatricResult, score_children, train_children


def pediatric_train(
    db: Address,
    *,
    model: PathLike,
    out: PathLike | None = None,
    settings: Settings | None = None,
) -> PediatricResult:
    """Train and validate a model, save it in the folder `model`, and publish its scores."""
    settings = settings or Settings()
    with publishing(db, settings, "pediatric train") as (site, run):
        folders = writable_folder(Path(model)), report_folder(out)
        return train_children(site, run, settings.pediatric, *folders)


def pediatric_score(
    db: Address,
    *,
    model: PathLike,
    out: PathLike | None = None,
    trial: bool = False,
    settings: Settings | None = None,
) -> PediatricResult:
    """Publish each child's probabilities and what drove them, under the model in `model`.

    A model trained on simulated people scores others only as a `trial`, which marks the results.
    """
    settings = settings or Settings()
    loaded = load_model(Path(model), PediatricManifest)
    with publishing(db, settings, "pediatric score") as (site, run):
        mark_trial(site, run, loaded.manifest, allowed=trial)
        return score_children(site, run, settings.pediatric, loaded, report_folder(out))
