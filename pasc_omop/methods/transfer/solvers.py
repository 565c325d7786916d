"""Penalised logistic regression and entropy balancing, by Newton's method.

Each call solves many problems at once, one for each outcome or target, and takes an offset and a
penalty for each column. scikit-learn's `LogisticRegression` does none of these.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from pasc_omop.methods.arrays import Floats

_INTERCEPT_PENALTY = 0.01
_ITERATIONS = 100
_HALVINGS = 40
_DECREMENT = 1e-11  # twice the fall in the loss that Newton's step promises

# Parameters (problems, size) to the loss of each problem and its fitted values (problems, cells).
_Loss = Callable[[Floats], tuple[Floats, Floats]]
# Fitted values to the gradient and the Hessian of each problem.
_Derivatives = Callable[[Floats], tuple[Floats, Floats]]


class Solution(NamedTuple):
    parameters: Floats
    fitted: Floats
    converged: bool


def ridge(columns: int) -> Floats:
    """Return the penalties of a design whose first column is the intercept."""
    return np.append(_INTERCEPT_PENALTY, np.ones(columns - 1))


def fit_logistic(
    design: Floats, events: Floats, counts: Floats, penalty: Floats, offset: Floats | float = 0.0
) -> Solution:
    """Fit each row of `events`, (problems, cells), with half of `penalty` times beta squared.

    The design's first column is the intercept. `fitted` holds each cell's probability.
    """

    def loss(beta: Floats) -> tuple[Floats, Floats]:
        odds = beta @ design.T + offset
        softplus = np.maximum(odds, 0) + np.log1p(np.exp(-np.abs(odds)))
        return softplus @ counts - np.vecdot(events, odds), np.exp(odds - softplus)

    def derivatives(risk: Floats) -> tuple[Floats, Floats]:
        expected = risk * counts
        return (expected - events) @ design, _grams(design, expected * (1 - risk))

    start = np.zeros((len(events), design.shape[1]))
    start[:, 0] = logit((events.sum(axis=1) + 0.5) / (counts.sum() + 1))
    start[:, 0] -= np.broadcast_to(offset, events.shape) @ counts / counts.sum()
    return _newton(loss, derivatives, start, penalty)


def balance_entropy(design: Floats, counts: Floats, means: Floats) -> Solution:
    """Find the most even weights that give each row of `means`. `fitted` has the cells' shares.

    A unit ridge keeps the solution finite when no weights can reach the means.
    """
    size = counts.sum()

    def loss(gamma: Floats) -> tuple[Floats, Floats]:
        score = gamma @ design.T
        top = score.max(axis=1)
        mass = counts * np.exp(score - top[:, None])
        total = mass.sum(axis=1)
        return size * (np.log(total) + top - np.vecdot(gamma, means)), mass / total[:, None]

    def derivatives(shares: Floats) -> tuple[Floats, Floats]:
        reached = shares @ design
        covariance = _grams(design, shares) - reached[:, :, None] * reached[:, None, :]
        return size * (reached - means), size * covariance

    return _newton(loss, derivatives, np.zeros(means.shape), np.ones(design.shape[1]))


def _grams(design: Floats, weights: Floats) -> Floats:
    # One product at a time: a broadcast would hold problems x cells x columns values. BLAS does
    # half the work for a matrix times its own transpose.
    columns = np.ascontiguousarray(design.T)
    scaled = (columns * root for root in np.sqrt(weights))
    return np.stack([each @ each.T for each in scaled])


def _newton(loss: _Loss, derivatives: _Derivatives, start: Floats, penalty: Floats) -> Solution:
    def penalised(point: Floats) -> tuple[Floats, Floats]:
        value, fitted = loss(point)
        return value + point**2 @ penalty / 2, fitted

    point = start
    value, fitted = penalised(point)
    for _ in range(_ITERATIONS):
        gradient, hessian = derivatives(fitted)
        gradient = gradient + penalty * point
        step = np.linalg.solve(hessian + np.diag(penalty), gradient[..., None])[..., 0]
        done = bool(np.all(np.vecdot(gradient, step) < _DECREMENT))
        ceiling = value + 1e-11 * (1 + np.abs(value))
        for _ in range(_HALVINGS):
            value, fitted = penalised(point - step)
            if np.all(value <= ceiling):
                break
            step[value > ceiling] /= 2
        point = point - step
        if done:
            return Solution(point, fitted, True)
    return Solution(point, fitted, False)
