"""How the model did on children it never saw, and what it leans on, as released tables."""

from dataclasses import astuple
from functools import partial

import numpy as np
import pandas as pd

from pasc_omop.disclosure import Declaration, Gate, Released
from pasc_omop.methods.boosting import NO_FOLD
from pasc_omop.methods.evaluation import Scores, aupr, auroc
from pasc_omop.reports.rates import GROUPS, OUTCOMES, outcomes_at, with_rates
from pasc_omop.studies.pediatric.model import explained
from pasc_omop.studies.pediatric.training import MODELS, Training

_AREAS = ("aupr", "auroc", "auroc_lower", "auroc_upper")
#: Finest near 0, where a rare outcome's ROC curve turns.
_GRID = (0, 0.001, 0.002, 0.005, *(np.arange(1, 100) / 100))

_DISCRIMINATION = Declaration(
    "discrimination", ("model", "outcome", "fold"), GROUPS, dict.fromkeys(_AREAS, GROUPS)
)
_THRESHOLDS = Declaration("thresholds", ("outcome", "fold", "threshold"), OUTCOMES)
_CUTS = Declaration(
    "cuts",
    labels=("domain", "concept_id", "name", "level", "folds"),
    counts=("total", "cases", "expected"),
    statistics={"p_value": ("total", "cases")},
    decimals=5,
)
_BOTH = ("children_with", "children_without")
_IMPORTANCE = Declaration(
    "importance",
    labels=("outcome", "family", "feature", "description"),
    counts=_BOTH,
    statistics={"mean_absolute_shap": _BOTH, "direction": _BOTH},
)
_BY_FAMILY = Declaration(
    "importance_by_domain",
    labels=("outcome", "family"),
    counts=("children",),
    statistics={"mean_absolute_shap": ("children",)},
)


def _split(training: Training, model: str) -> dict[tuple[str, str], tuple[Scores, Scores]]:
    """Return the held-out scores of cases and of the rest, by outcome and fold."""
    positions: dict[str, list[int]] = {name: [n] for n, name in enumerate(training.classes) if n}
    folds = {str(n + 1): training.fold == n for n in np.unique(training.fold)}
    split = {}
    for outcome, wanted in {"any": list(range(1, len(training.classes))), **positions}.items():
        scores = training.held_out[model][:, wanted].sum(axis=1)
        is_case = np.isin(training.labels, wanted)
        for fold, rows in {"all": np.ones(len(scores), bool), **folds}.items():
            split[outcome, fold] = scores[rows & is_case], scores[rows & ~is_case]
    return split


def _least_precision(least_count: int, table: pd.DataFrame) -> pd.Series:
    """Return what precision must exceed where the false alarms are too few to release."""
    detected = table["detected"] - least_count // 2
    return detected.div(detected + least_count).where(table["false_alarms"].isna())


def describe_validation(gate: Gate, training: Training, threshold: float) -> list[Released]:
    areas = pd.DataFrame(
        [
            (model, *key, *map(len, scores), aupr(*scores), *astuple(auroc(*scores)))
            for model in MODELS
            for key, scores in _split(training, model).items()
        ],
        columns=_DISCRIMINATION.columns,
    )
    grid = np.unique([*_GRID, threshold])
    thresholds = pd.concat(
        outcomes_at(*scores, grid).assign(outcome=outcome, fold=fold)
        for (outcome, fold), scores in _split(training, "xgboost").items()
    )
    rates = with_rates(gate.release(_THRESHOLDS, thresholds)).derive(
        f1=lambda table: 2 * table["detected"] / (table["flagged"] + table["labelled"]),
        accuracy=lambda table: (
            (table["detected"] + table["unlabelled"] - table["false_alarms"])
            / (table["labelled"] + table["unlabelled"])
        ),
        precision_above=partial(_least_precision, gate.least_count),
    )
    # The expected cases are a count like the others: exact, they would give the total away.
    cuts = training.cuts.assign(expected=training.cuts["expected"].round())
    return [
        # The AUPR of a model that guessed, without which no AUPR can be read.
        gate.release(_DISCRIMINATION, areas).derive(
            case_share=lambda table: table["labelled"] / (table["labelled"] + table["unlabelled"])
        ),
        rates,
        gate.release(_CUTS, cuts),
        *_describe_importance(gate, training),
    ]


def _describe_importance(gate: Gate, training: Training) -> list[Released]:
    """`direction` is the mean SHAP value where a feature is above its median: present, if rare."""
    inputs, values = training.layouts[NO_FOLD].inputs, training.sample.toarray()
    present = values > np.quantile(values, 0.5, axis=0, method="lower")
    # A flag that most children have is never above its median.
    present |= (values > 0) & ~present.any(axis=0)
    with_it, weights = present.sum(axis=0), training.sample_weights
    # The order would give away a value that the gate withholds.
    shown = np.minimum(with_it, len(values) - with_it) >= gate.least_count
    parts = explained(training.boosters[NO_FOLD], training.sample)
    shap = np.concatenate([found for _, found in parts])
    by_feature, by_family = [], []
    for outcome, found in zip(training.classes[1:], shap.swapaxes(0, 1), strict=True):
        by_feature.append(
            inputs.assign(
                outcome=outcome,
                children_with=with_it,
                children_without=len(values) - with_it,
                mean_absolute_shap=np.where(shown, weights @ np.abs(found), np.nan),
                direction=weights @ (found * present) / np.maximum(weights @ present, 1e-12),
            ).sort_values("mean_absolute_shap", ascending=False, kind="stable")
        )
        by_family += [
            (outcome, family, len(values), weights @ np.abs(found[:, rows.index].sum(axis=1)))
            for family, rows in inputs.groupby("family")
        ]
    return [
        gate.release(_IMPORTANCE, pd.concat(by_feature)),
        gate.release(_BY_FAMILY, pd.DataFrame(by_family, columns=_BY_FAMILY.columns)),
    ]
