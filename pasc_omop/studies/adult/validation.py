"""How the model did on people it never saw, and what it leans on, as released tables."""

from dataclasses import asdict, astuple

import numpy as np
import pandas as pd

from pasc_omop.database.workspace import Workspace
from pasc_omop.disclosure import Declaration, Gate, Released
from pasc_omop.methods.evaluation import Scores, auroc, youden_threshold
from pasc_omop.reports.rates import GROUPS, OUTCOMES, outcomes_at, with_rates
from pasc_omop.studies.adult.cohort import Labels
from pasc_omop.studies.adult.features import BASIC_FEATURES
from pasc_omop.studies.adult.model import AdultManifest
from pasc_omop.studies.adult.population import GROUPINGS
from pasc_omop.studies.adult.settings import AdultSettings
from pasc_omop.studies.adult.training import Training

_AUROC = ("auroc", "auroc_lower", "auroc_upper")

_LABELS = Declaration("labels", counts=("labelled", "set_aside", "uncoded"))
_DISCRIMINATION = Declaration(
    "discrimination", ("unit", "grouping", "group"), OUTCOMES, dict.fromkeys(_AUROC, GROUPS)
)
_THRESHOLDS = Declaration("thresholds", ("unit", "threshold"), OUTCOMES)
_IMPORTANCE = Declaration(
    "importance",
    labels=("feature", "name"),
    counts=("people_with", "people_without"),
    statistics={
        "mean_absolute_shap": ("people_with", "people_without"),
        "direction": ("people_with", "people_without"),
    },
)


def folds_to_measure(labels: Labels, settings: AdultSettings) -> int:
    large = min(labels.labelled, labels.uncoded) >= settings.holdout_labelled * settings.folds
    return 1 if large else settings.folds


def held_out_scores(workspace: Workspace, training: Training, folds: int) -> pd.DataFrame:
    """Return the training people of the first `folds` folds. The rows stay at the site."""
    scores = workspace.fetch("adult/held_out_score", folds=folds)
    return scores.join(training.with_visit, on="person_id")


def _people(held_out: pd.DataFrame) -> pd.DataFrame:
    """Return each person with their highest score, which is what the threshold is applied to."""
    return held_out.assign(score=held_out["max_score"])


def _split(rows: pd.DataFrame) -> tuple[Scores, Scores]:
    labelled = rows["labelled"] == 1
    return rows["score"][labelled].to_numpy(), rows["score"][~labelled].to_numpy()


def choose_threshold(held_out: pd.DataFrame) -> float:
    return youden_threshold(*_split(_people(held_out)))


def describe_validation(
    gate: Gate, windows: pd.DataFrame, labels: Labels, threshold: float
) -> list[Released]:
    people = _people(windows)
    units = {
        "person": people,
        "window": windows,
        "window_with_visit": windows[windows["with_visit"]],
    }
    groups = [(unit, "All", "All", rows) for unit, rows in units.items()] + [
        ("person", name, str(group), rows)
        for column, name in GROUPINGS.items()
        for group, rows in people.groupby(column)
    ]
    discrimination = pd.concat(
        outcomes_at(*_split(rows), np.array([threshold]))
        .drop(columns="threshold")
        .assign(unit=unit, grouping=grouping, group=group)
        .assign(**dict(zip(_AUROC, astuple(auroc(*_split(rows))), strict=True)))
        for unit, grouping, group, rows in groups
    )
    grid = np.unique([*np.arange(100) / 100, *np.arange(991, 1000) / 1000, threshold])
    thresholds = pd.concat(
        outcomes_at(*_split(rows), grid).assign(unit=unit) for unit, rows in units.items()
    )
    return [
        gate.release(_LABELS, pd.DataFrame([asdict(labels)])),
        with_rates(gate.release(_DISCRIMINATION, discrimination)),
        with_rates(gate.release(_THRESHOLDS, thresholds)),
    ]


def describe_importance(gate: Gate, training: Training, manifest: AdultManifest) -> Released:
    """Return the paper's Table 1. `direction` is the mean SHAP value where a feature is present.

    Age is "present" above its median; a visit bin, above the lowest.
    """
    inputs, contributions = training.inputs, training.contributions
    present = inputs > 0
    present["age_bin"] = inputs["age_bin"] > inputs["age_bin"].median()
    names = [*BASIC_FEATURES.values(), *(feature.concept_name for feature in manifest.features)]
    table = pd.DataFrame(
        {
            "feature": inputs.columns,
            "name": names,
            "people_with": present.sum(),
            "people_without": (~present).sum(),
            "mean_absolute_shap": contributions.abs().mean(),
            "direction": contributions.where(present).mean(),
        }
    )
    return gate.release(
        _IMPORTANCE, table.sort_values("mean_absolute_shap", ascending=False, kind="stable")
    )
