"""Held-out probabilities from the model, and from the simpler ones that it must beat."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pasc_omop.methods import model_choice
from pasc_omop.methods.arrays import Floats, Integers
from pasc_omop.methods.boosting import class_probabilities, fit_booster
from pasc_omop.methods.threads import side_by_side
from pasc_omop.phenotyping.phenotype import Training

MODELS = {
    "xgboost": "XGBoost",
    "random_forest": "Random forest",
    "logistic": "Penalised logistic regression",
    "counts_only": "Counts of care alone",
}


def held_out_probabilities(
    training: Training[Any], counts: Callable[[Any], Integers], most_per_class: int
) -> dict[str, Floats]:
    """Return (training rows, classes) for each of MODELS, from sparse inputs.

    `counts` gives the columns of a layout that only count care. The forest is grown on a sample.
    """
    labels, fold = training.rows.labels, training.rows.fold

    def predict(held_out: int) -> list[Floats]:
        options, plain = training.options[held_out], counts(training.layouts[held_out])
        seen, known = (
            training.inputs(np.flatnonzero(fold != held_out), held_out),
            labels[fold != held_out],
        )
        unseen = training.inputs(np.flatnonzero(fold == held_out), held_out)
        drawn = model_choice.capped_sample(known, most_per_class, options["seed"])
        return [
            class_probabilities(training.boosters[held_out], unseen),
            model_choice.forest_probabilities(seen[drawn], known[drawn], unseen, options["seed"]),
            model_choice.logistic_probabilities(seen, known, unseen),
            class_probabilities(
                fit_booster(seen[:, plain], known, None, **options), unseen[:, plain]
            ),
        ]

    found = np.empty((len(MODELS), len(labels), labels.max() + 1))
    # At a small site the hash can leave a fold empty.
    for number, own in side_by_side(predict, np.unique(fold).tolist(), "Fitting baselines").items():
        found[:, fold == number] = own
    return dict(zip(MODELS, found, strict=True))
