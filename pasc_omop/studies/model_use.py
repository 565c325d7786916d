"""What every study with a portable model checks before it scores, and how it finishes."""

import logging
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TypeVar

import pandas as pd

from pasc_omop.clinical.site import Site
from pasc_omop.database.results import Run
from pasc_omop.database.workspace import Workspace
from pasc_omop.errors import InputError
from pasc_omop.options import Options
from pasc_omop.reports.output import Report
from pasc_omop.studies.model_folder import Manifest

logger = logging.getLogger(__name__)

#: An id above this belongs to one site or network, and can mean something else elsewhere.
LAST_SHARED_CONCEPT_ID = 2_000_000_000

StudySettings = TypeVar("StudySettings", bound=Options)


def mark_trial(site: Site, run: Run, manifest: Manifest, *, allowed: bool) -> None:
    """Mark a run in which a synthetic model meets other people, or refuse it."""
    run.trial = manifest.synthetic and not site.is_simulated()
    if run.trial and not allowed:
        raise InputError(
            "This model was trained on synthetic people, so its scores mean nothing for a CDM "
            "that the simulator did not write. Train a model on real data, or add --trial to "
            "try the software, with every result marked as a trial."
        )


def as_trained(study: str, settings: StudySettings, trained: Options) -> StudySettings:
    """Return `settings` with the model's own definition, refusing any that contradict it."""
    for name, value in trained:
        if name in settings.model_fields_set and getattr(settings, name) != value:
            raise InputError(
                f"{study}.{name} is set to {getattr(settings, name)}, but the model was trained "
                f"with {value}. Remove the setting, or train a new model."
            )
    return settings.parse({**dict(settings), **dict(trained)})


def named_concepts(workspace: Workspace, table: str) -> pd.DataFrame:
    """Return the concept_name and code here of each concept_id in a work table, by that id."""
    named = workspace.fetch("clinical/named_concept", concepts=workspace.table(table))
    return named.set_index("concept_id")


def local_codes(named: pd.DataFrame) -> dict[int, str]:
    local = named["code"][named.index > LAST_SHARED_CONCEPT_ID].dropna()
    return dict(zip(local.index.tolist(), local, strict=True))


def clashing_ids(workspace: Workspace, table: str, trained: Mapping[int, str]) -> set[int]:
    """Return the local ids in a work table that have another code here than in training."""
    here = local_codes(named_concepts(workspace, table)) if trained else {}
    return {id_ for id_, code in here.items() if trained.get(id_, code) != code}


def clash_cautions(names: list[str]) -> list[str]:
    caution = (
        "These features have local concept ids that mean something else at this site, so "
        f"nobody here has them: {'; '.join(names)}."
    )
    return [caution] if names else []


def publish(
    run: Run,
    results: Report,
    files: dict[str, bytes],
    out: Path | None,
    saving: AbstractContextManager[None] | None = None,
) -> Path | None:
    """Publish the staged rows, then write the rendered report and return its page.

    Training gives its model's `saving`, so that no model is saved without its fold models.
    """
    logger.info("Publishing the results")
    with saving or nullcontext():
        run.publish()
    return results.write(out, files) if out else None
