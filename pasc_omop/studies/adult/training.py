"""Fitting the model, and beside it one model for each fold of people, which never saw them."""

import logging
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xgboost

from pasc_omop.clinical.site import Site
from pasc_omop.errors import InputError
from pasc_omop.methods.boosting import NO_FOLD, fit_booster, shap_values
from pasc_omop.methods.threads import side_by_side
from pasc_omop.studies.adult.cohort import Labels
from pasc_omop.studies.adult.features import Layout
from pasc_omop.studies.adult.scoring import Fitted
from pasc_omop.studies.adult.settings import AdultSettings

logger = logging.getLogger(__name__)

#: Exact SHAP values are dear, and their means settle long before this many people.
_SHAP_PEOPLE = 4000
#: A concept whose share of the rows has risen more times than this has come into use.
_NEW_CONCEPT_RISE = 5


@dataclass(frozen=True)
class Training:
    final: Fitted
    #: Model k was fitted without fold k.
    folds: list[Fitted]
    #: Whether each training person's window has a visit, by person_id. It stays at the site.
    with_visit: pd.Series
    #: The final model's inputs and SHAP values, for a sample of the training windows.
    inputs: pd.DataFrame
    contributions: pd.DataFrame


def select_features(site: Site, settings: AdultSettings, labels: Labels) -> dict[int, Layout]:
    """Choose the training people and the roll-up, then the features with each fold held out.

    The final model's come first.
    """
    logger.info("Rolling up concepts and selecting features")
    workspace, least_count, seed = site.workspace, site.settings.least_count, site.settings.seed
    workspace.create("adult/fold", seed=seed, folds=settings.folds)
    workspace.create(
        "adult/training_person",
        seed=seed,
        labelled=labels.labelled,
        per_labelled=settings.unlabelled_per_labelled,
        same_windows=settings.unlabelled_windows == "matched",
    )
    workspace.create(
        "adult/roll_up_target",
        floor_rows=settings.roll_up_floor,
        share_of_rows=settings.roll_up_share,
        count_descendants=settings.roll_up_counts_descendants,
        least_count=least_count,
    )
    workspace.create("adult/roll_up")
    workspace.create(
        "adult/new_concept",
        wanted=settings.drop_new_concepts,
        rise=_NEW_CONCEPT_RISE,
        **settings.model_dump(include={"historical_start", "historical_end", "start"}),
    )
    workspace.create("adult/training_feature")

    def selected(fold: int) -> Layout:
        limits = {"features": settings.features, "least_count": least_count}
        found = workspace.fetch("adult/selected_feature", held_out=fold, **limits)
        return Layout(found["concept_id"].tolist())

    return {fold: selected(fold) for fold in (NO_FOLD, *range(settings.folds))}


def train(
    site: Site, settings: AdultSettings, layouts: dict[int, Layout], packed: Layout
) -> Training:
    """Fit a model of each layout to adult/window_vector, whose features are `packed`."""
    windows = site.workspace.fetch("adult/training_window", words=packed.words)

    if windows.groupby("labelled")["fold"].nunique().reindex([0, 1], fill_value=0).min() < 2:
        raise InputError(
            "Hardly anyone without a Long COVID code is observed in the same windows as the "
            "labelled, so there is nobody to compare them with. Check observation_period, and "
            "train on the whole CDM, not on an extract."
        )

    def inputs(rows: pd.DataFrame, fold: int) -> np.ndarray:
        return np.ascontiguousarray(packed.unpack(rows)[:, packed.positions(layouts[fold])])

    def fit(fold: int) -> xgboost.Booster:
        fitted = windows[windows["fold"] != fold]
        labels = fitted["labelled"].to_numpy(np.int64)
        # The two groups weigh the same, as the paper's do.
        sizes = np.bincount(labels)
        return fit_booster(
            inputs(fitted, fold),
            labels,
            layouts[fold].columns,
            trees=settings.boosting.trees,
            parameters=settings.boosting.model_dump(exclude={"trees"}),
            least_count=site.settings.least_count,
            seed=site.settings.seed,
            weights=sizes.min() / sizes[labels],
        )

    boosters = side_by_side(fit, list(layouts), "Fitting and validating")
    final, *folds = (Fitted(layouts[fold], booster) for fold, booster in boosters.items())

    logger.info("Explaining the model")
    sample = windows.sample(min(len(windows), _SHAP_PEOPLE), random_state=site.settings.seed)
    explained, columns = inputs(sample, NO_FOLD), final.layout.columns
    return Training(
        final,
        folds,
        with_visit=windows.set_index("person_id")["with_visit"],
        inputs=pd.DataFrame(explained, columns=columns),
        contributions=pd.DataFrame(shap_values(final.booster, explained), columns=columns),
    )
