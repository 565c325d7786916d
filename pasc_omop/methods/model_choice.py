"""Choosing a booster's parameters by cross-validation, and the classifiers to compare it with."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from pasc_omop.methods.arrays import Integers
from pasc_omop.methods.boosting import Features, class_probabilities, grow_booster

#: The floor under a probability, so that one confident mistake cannot decide a search.
_LEAST_PROBABILITY = 1e-7


def capped_sample(labels: Integers, most: int, seed: int) -> Integers:
    """Return the positions of at most `most` rows of each class."""
    rng = np.random.default_rng(seed)
    drawn = [rng.permutation(np.flatnonzero(labels == c))[:most] for c in np.unique(labels)]
    return np.sort(np.concatenate(drawn))


def search_grid(
    features: Features,
    labels: Integers,
    *,
    trees: Sequence[int],
    grid: Mapping[str, Sequence[Any]],
    folds: int,
    least_count: int,
    seed: int,
) -> tuple[int, dict[str, Any]]:
    """Return the number of trees and the parameters with the least cross-validated log loss."""
    # scikit-learn takes a second to import, which scoring need not pay.
    from sklearn.model_selection import StratifiedKFold

    candidates = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    if len(candidates) == len(trees) == 1:
        return trees[0], candidates[0]
    splits = StratifiedKFold(folds, shuffle=True, random_state=seed).split(labels, labels)
    loss = np.zeros((len(candidates), len(trees)))
    for (seen, unseen), (row, parameters) in product(splits, enumerate(candidates)):
        # A shorter booster is the start of the longest, so one fit serves them all.
        booster = grow_booster(
            features[seen],
            labels[seen],
            trees=max(trees),
            parameters=parameters,
            least_count=least_count,
            seed=seed,
        )
        for column, rounds in enumerate(trees):
            found = class_probabilities(booster, features[unseen], rounds)
            of_truth = found[np.arange(len(unseen)), labels[unseen]]
            loss[row, column] -= np.log(np.maximum(of_truth, _LEAST_PROBABILITY)).sum()
    best, length = divmod(int(loss.argmin()), len(trees))
    return trees[length], candidates[best]


def forest_probabilities(
    features: Features, labels: Integers, unseen: Features, seed: int
) -> NDArray[np.float64]:
    from sklearn.ensemble import RandomForestClassifier

    forest = RandomForestClassifier(min_samples_leaf=2, random_state=seed)
    # The trees grow four times as fast on a dense array. The caller caps the number of rows.
    return np.asarray(forest.fit(csr_array(features).toarray(), labels).predict_proba(unseen))


def logistic_probabilities(
    features: Features, labels: Integers, unseen: Features
) -> NDArray[np.float64]:
    """Fit ridge-penalised logistic regression on log(1 + x), which puts counts near flags."""
    from sklearn.linear_model import LogisticRegression

    fitted = LogisticRegression(max_iter=2000, tol=1e-3).fit(csr_array(features).log1p(), labels)
    return np.asarray(fitted.predict_proba(csr_array(unseen).log1p()))
