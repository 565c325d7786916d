"""Where the optimiser runs start, and which have met. Points are (runs, classes, width)."""

from collections.abc import Iterator
from itertools import cycle

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit, logit

from pasc_omop.methods.arrays import Flags, Floats
from pasc_omop.methods.latent_classes.arrays import angle_of, probability_of
from pasc_omop.methods.latent_classes.census import Census
from pasc_omop.methods.latent_classes.requests import search_request
from pasc_omop.methods.latent_classes.steps import em_step
from pasc_omop.methods.network import Protocol

_PROBE_SCATTER = 0.05  # in log odds: so little that EM's step is linear in it
_MOST_SCATTER = 2.0
_PARENTS = 2
_STEP_BACK = 0.1  # of the way to the overall prevalence


def scattered(census: Census, log_odds: Floats) -> Floats:
    """Move the classes away from the overall log odds, which suits rare items too."""
    angles = angle_of(expit(logit(census.prevalence) + log_odds))
    return np.concatenate([angles, np.zeros((*angles.shape[:2], len(census.centre)))], axis=2)


def aimed(census: Census, noise: Floats) -> Protocol[Floats]:
    """Spend one round on finding the directions in which the classes differ, and start there.

    Among many items a random direction is mostly noise, which EM is slow to shed. From classes
    that nearly coincide, EM's step is their scatter times the items' correlations (less the
    diagonal). So the steps show the leading principal components, and no pair of items is counted.
    """
    starts, classes, questions = noise.shape
    probes = scattered(census, _PROBE_SCATTER * noise)
    # So high a barrier holds every site's shares equal.
    equal, slack = np.ones((starts, classes)), np.ones(starts)
    (sums,) = yield [search_request(census, "gradient", probes, equal, census.patients, slack)]
    scatter, steps = (
        _centred(angles[..., :questions]).reshape(-1, questions)
        for angles in (probes, em_step(probes, sums))
    )
    _, sizes, axes = np.linalg.svd(steps, full_matrices=False)
    # The data may hold more classes than the model, so the starts choose among spare components.
    kept = min(starts, 2) * (classes - 1)
    variances = sizes[:kept] / np.linalg.norm(scatter @ axes[:kept].T, axis=0)
    # Each start is a randomly turned simplex, which leans towards the larger components.
    turn = np.linalg.svd(_centred(noise[..., :kept]) * variances**2, full_matrices=False)
    corners = turn.U[..., : classes - 1] @ turn.Vh[:, : classes - 1] * np.sqrt(classes * variances)
    deviation = np.sqrt(census.prevalence * (1 - census.prevalence)) + 1e-9
    log_odds = corners @ axes[:kept] / deviation
    return scattered(census, _MOST_SCATTER * np.tanh(log_odds / _MOST_SCATTER))


def crosses(census: Census, points: Floats, sizes: Floats) -> Iterator[tuple[Floats, Floats]]:
    """Yield new points with their class sizes, given the runs' own, best first.

    Each run finds some of the best fit's small classes. So the leaders take turns to merge their
    two nearest classes, and to adopt from another run the class that is least like any they have.
    """
    questions = len(census.yes)
    points, sizes = points.copy(), sizes + 1e-3
    # EM and its relatives are slow to leave a probability of 0 or 1, so step back from there.
    angles = angle_of(probability_of(points[..., :questions]))
    points[..., :questions] = angles + _STEP_BACK * (angle_of(census.prevalence) - angles)
    pool, pool_sizes = points.reshape(sizes.size, -1), sizes.ravel()
    novelty = np.stack([cdist(pool, point, "sqeuclidean").min(1) for point in points[:_PARENTS]])
    for parent in cycle(range(len(novelty))):
        point, size = points[parent].copy(), sizes[parent].copy()
        loss = cdist(point, point, "sqeuclidean") * size * size[:, None] / (size + size[:, None])
        np.fill_diagonal(loss, np.inf)
        pair = list(divmod(loss.argmin(), len(size)))
        adopted = np.argmax(novelty[parent] * np.sqrt(pool_sizes))
        point[pair] = np.average(point[pair], 0, size[pair]), pool[adopted]
        size[pair] = size[pair].sum(), pool_sizes[adopted]
        novelty = np.minimum(novelty, ((pool - pool[adopted]) ** 2).sum(1))
        yield point, size


def followers(angles: Floats, nearness: float) -> Flags:
    """Mark each run that is near an earlier one, in whatever order their classes are.

    `nearness` is a part of the distance between that run's classes and their mean.
    """
    ranked = np.sort(angle_of(probability_of(angles)), axis=1)
    spread = (_centred(ranked) ** 2).sum((1, 2))
    flat = ranked.reshape(len(ranked), -1)
    products = flat @ flat.T
    distances = products.diagonal() + products.diagonal()[:, None] - 2 * products
    close: Flags = np.tril(distances < nearness**2 * spread, -1).any(axis=1)
    return close


def _centred(values: Floats) -> Floats:
    centred: Floats = values - values.mean(1, keepdims=True)
    return centred
