"""Fitting the model, and scoring each training person with a model that never saw them."""

import logging
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xgboost

from pasc_omop.clinical.site import Site
from pasc_omop.methods.boosting import NO_FOLD, fit_booster, predict, shap_values
from pasc_omop.methods.threads import side_by_side
from pasc_omop.studies.adult.cohort import Labels
from pasc_omop.studies.adult.features import Layout, build_window_vectors
from pasc_omop.studies.adult.settings import AdultSettings
from pasc_omop.studies.model_use import named_concepts

logger = logging.getLogger(__name__)

#: Exact SHAP values are dear, and their means settle long before this many people.
_SHAP_PEOPLE = 4000
_PREDICTED_AT_ONCE = 100_000


@dataclass(frozen=True)
class Training:
    booster: xgboost.Booster
    layout: Layout
    #: Every roll-up target's concept_name and code, by concept id.
    targets: pd.DataFrame
    #: Every window of the held-out people, with its score. Patient-level: it stays at the site.
    held_out: pd.DataFrame
    folds_held_out: int
    #: The final model's inputs and SHAP values, for a sample of the training windows.
    inputs: pd.DataFrame
    contributions: pd.DataFrame


def select_features(site: Site, settings: AdultSettings, folds: list[int]) -> dict[int, Layout]:
    """Choose the training people and the roll-up, then the features with each fold held out."""
    workspace, least_count = site.workspace, site.settings.least_count
    workspace.create("adult/training_person", seed=site.settings.seed, folds=settings.folds)
    workspace.create(
        "adult/roll_up_target",
        floor_rows=settings.roll_up_floor,
        share_of_rows=settings.roll_up_share,
        count_descendants=settings.roll_up_counts_descendants,
        least_count=least_count,
    )
    workspace.create("adult/roll_up")
    workspace.create("adult/training_feature")
    limits = {"features": settings.features, "least_count": least_count}
    return {
        fold: Layout(
            workspace.fetch("adult/selected_feature", held_out=fold, **limits)[
                "concept_id"
            ].tolist()
        )
        for fold in folds
    }


def train(site: Site, settings: AdultSettings, labels: Labels) -> Training:
    large = min(labels.labelled, labels.uncoded) >= settings.holdout_labelled * settings.folds
    folds = [0] if large else list(range(settings.folds))
    logger.info("Rolling up concepts and selecting features")
    layouts = select_features(site, settings, [*folds, NO_FOLD])

    # One pass over the events serves every fold.
    packed = Layout(sorted({id_ for layout in layouts.values() for id_ in layout.concept_ids}))
    build_window_vectors(site.workspace, packed, settings, training=True)
    windows = site.workspace.fetch("adult/training_window", words=packed.words, held_out=folds)
    chosen = windows[windows["chosen"]]

    def inputs(rows: pd.DataFrame, layout: Layout) -> np.ndarray:
        by_name = pd.Index(packed.columns).get_indexer(pd.Index(layout.columns))
        return np.ascontiguousarray(packed.unpack(rows)[:, by_name])

    def fit(fold: int) -> xgboost.Booster:
        fitted = chosen[chosen["fold"] != fold]
        return fit_booster(
            inputs(fitted, layouts[fold]),
            fitted["labelled"].to_numpy(np.int64),
            layouts[fold].columns,
            trees=settings.boosting.trees,
            parameters=settings.boosting.model_dump(exclude={"trees"}),
            least_count=site.settings.least_count,
            seed=site.settings.seed,
        )

    boosters = side_by_side(fit, list(layouts), "Fitting and validating")
    scores = pd.Series(np.nan, index=windows.index)
    for fold in folds:
        unseen = windows[windows["fold"] == fold]
        for first in range(0, len(unseen), _PREDICTED_AT_ONCE):
            batch = unseen.iloc[first : first + _PREDICTED_AT_ONCE]
            scores[batch.index] = predict(boosters[fold], inputs(batch, layouts[fold]))

    logger.info("Explaining the model")
    booster, layout = boosters[NO_FOLD], layouts[NO_FOLD]
    sample = chosen.sample(min(len(chosen), _SHAP_PEOPLE), random_state=site.settings.seed)
    explained = inputs(sample, layout)
    return Training(
        booster,
        layout,
        targets=named_concepts(site.workspace, "adult/roll_up_target"),
        held_out=windows.assign(score=scores)[scores.notna()],
        folds_held_out=len(folds),
        inputs=pd.DataFrame(explained, columns=layout.columns),
        contributions=pd.DataFrame(shap_values(booster, explained), columns=layout.columns),
    )
