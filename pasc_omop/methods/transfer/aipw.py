"""One class at one site: its part of augmented inverse probability weighting (AIPW).

An AIPW risk is an outcome model's mean prediction, plus the weighted mean of that model's
residuals. It is right if either the model or the weights are. A patient's weight is the inverse of
the probability of their own arm, times an entropy balancing weight: the most even one that gives
this site's patients the target's covariate means.
"""

import numpy as np
from scipy.special import expit

from pasc_omop.methods.arrays import Floats, Integers
from pasc_omop.methods.network import Arrays
from pasc_omop.methods.transfer.cells import Cells, coarse_size, is_binary
from pasc_omop.methods.transfer.plan import Status, TransferPlan
from pasc_omop.methods.transfer.solvers import balance_entropy, fit_logistic, ridge

LEAST_PROPENSITY = 0.01
LEAST_ARM = 5  # patients, before and after weighting; fewer cannot show their own variance
LEAST_SUPPORT = 0.8  # the share of the class that each weighted arm must stand for
# How far a balanced mean may stay from the target's: a share for 0/1 columns, otherwise SDs.
MOST_SHARE_IMBALANCE, MOST_MEAN_IMBALANCE = 0.25, 0.5

_MOST_LOG_ODDS = 15.0  # keeps an extrapolated risk, and so every variance, above zero


def size_status(cells: Cells, least_count: int) -> Status:
    """Say whether both arms are large enough to fit anything."""
    if len(cells.counts) == 0:
        return Status.EMPTY_CLASS
    small = cells.arm_sizes.min() < max(least_count, LEAST_ARM)
    return Status.SMALL_ARM if small else Status.OK


class Weighting:
    """The propensity model of cells that passed `size_status`, and the weights made from it."""

    def __init__(self, cells: Cells, least_count: int) -> None:
        self.cells = cells
        self.coarse_size = coarse_size(cells, least_count)
        self._least_arm = max(least_count, LEAST_ARM)
        self.means = cells.mean(cells.design)
        self.spread = np.sqrt(cells.mean((cells.design - self.means) ** 2))
        # On this scale one penalty suits every column, whatever its unit.
        self._binary = is_binary(cells.design)
        self.centre = np.where(self._binary, 0, self.means)
        self.scale = np.where(self._binary | (np.ptp(cells.design, axis=0) == 0), 1, self.spread)
        self.design = np.column_stack(
            [np.ones(len(cells.counts)), (cells.design - self.centre) / self.scale]
        )
        self.unweighted = cells.by_arm / cells.arm_sizes[:, None]
        exposed = cells.by_arm[1:]
        fit = fit_logistic(self.design, exposed, cells.counts, ridge(self.design.shape[1]))
        self.propensity = np.clip(fit.fitted[0], LEAST_PROPENSITY, 1 - LEAST_PROPENSITY)
        self._inverse = cells.arms / np.stack([1 - self.propensity, self.propensity])
        self.own = self._arm_weights(np.ones((1, len(cells.counts))))[0]
        # Inverse propensities add up to the class in each arm, less those whom the arm lacks.
        self.support = cells.mean(self._inverse.T)
        noise = np.sqrt(cells.mean((self._inverse * (self._inverse - 1)).T) / cells.counts.sum())
        self.status = Status(int(self._weight_status(self.own)))
        if np.any(self.support + 2 * noise < LEAST_SUPPORT):
            self.status = Status.NO_OVERLAP

    def towards(self, means: Floats) -> tuple[Floats, Integers]:
        """Return a patient's weight, (targets, arms, cells), and each target's status."""
        wanted, design = (means - self.centre) / self.scale, self.design[:, 1:]
        shares = balance_entropy(design, self.cells.counts, wanted).fitted
        weights = self._arm_weights(shares / self.cells.counts)
        allowed = np.where(self._binary, MOST_SHARE_IMBALANCE, MOST_MEAN_IMBALANCE)
        unlike = np.any(np.abs(shares @ design - wanted) > allowed, axis=1)
        return weights, np.where(unlike, Status.UNLIKE_TARGET, self._weight_status(weights))

    def effective_size(self, weights: Floats) -> Floats:
        """Return Kish's effective number of patients, for weights that sum to 1."""
        size: Floats = 1 / (weights**2 @ self.cells.counts)
        return size

    def _arm_weights(self, balancing: Floats) -> Floats:
        # The floor keeps an arm defined when a far target's weights underflow in all of it.
        weights = np.maximum(balancing, 1e-100)[:, None, :] * self._inverse
        scaled: Floats = weights / (weights @ self.cells.counts)[..., None]
        return scaled

    def _weight_status(self, weights: Floats) -> Integers:
        small = self.effective_size(weights).min(axis=-1) < self._least_arm - 1e-9
        return np.where(small, Status.SMALL_WEIGHTED_ARM, Status.OK)


def outcome_status(cells: Cells, least_events: int) -> Integers:
    """Say for each outcome whether it may be released, and whether it has events."""
    events = cells.arms @ cells.events
    # Zero is withheld with the small counts, so that the flag does not prove anyone's outcome.
    few = (cells.rarer_by_arm().min(axis=0) < least_events) & (least_events > 1)
    return np.select(
        [few, ~events.any(axis=0), ~events.all(axis=0)],
        [Status.FEW_EVENTS, Status.NO_EVENTS, Status.NO_EVENTS_IN_ARM],
        Status.OK,
    )


def outcome_models(
    weighting: Weighting, events: Floats, plan: TransferPlan
) -> tuple[Floats, Floats]:
    """Return the coefficients of (1, covariates, exposure) for each outcome, and its weight."""
    cells = weighting.cells
    design = np.column_stack([weighting.design, cells.exposed])
    beta = fit_logistic(design, events.T, cells.counts, ridge(design.shape[1])).parameters
    beta[:, 1:-1] /= weighting.scale
    beta[:, 0] -= beta[:, 1:-1] @ weighting.centre
    total = events.sum(axis=0)
    rarer = np.minimum(total, cells.counts.sum() - total)
    # A model of a few events spells out those patients' covariates, and its weight counts them.
    # Leaving it out selects no estimate: the second round is valid under any outcome model.
    having = cells.arms @ events
    lacking = cells.arm_sizes[:, None] - having
    few = np.minimum(plan.fewest_patients(having), plan.fewest_patients(lacking)) < plan.least_count
    return beta, np.where(few & (plan.least_count > 1), 0, rarer + 0.5)


def residual_sums(
    weighting: Weighting, events: Floats, noise: Floats, coefficients: Floats, weights: Floats
) -> Arrays:
    """Return the second round's statistics, with outcomes on the last axis.

    `weights` is (views, arms, cells), and its last view is the site's own. `noise` is the variance
    that perturbation added to each arm's events.
    """
    cells, counts = weighting.cells, weighting.cells.counts[:, None]
    baseline = coefficients[:, 0] + cells.design @ coefficients[:, 1:-1].T
    odds = np.stack([baseline, baseline + coefficients[:, -1]])
    odds = np.clip(odds, -_MOST_LOG_ODDS, _MOST_LOG_ODDS)
    both = expit(odds)
    exposed = cells.exposed[:, None] > 0
    predicted = np.where(exposed, both[1], both[0])
    local = _at_local_level(np.where(exposed, odds[1], odds[0]), events, weighting)

    squares, size = weights**2, weighting.effective_size(weights)[..., None]
    misses = events - counts * predicted
    residual = weights @ misses
    scatter = (
        squares @ (events * (1 - 2 * predicted) + counts * predicted**2)
        - 2 * residual * (squares @ misses)
        + residual**2 / size
    )
    # With few events the observed scatter is often far too small, so the model's is its floor.
    binomial = squares @ (counts * local * (1 - local))
    variance = np.maximum(scatter * size / np.maximum(size - 1, 1), binomial) + noise / size**2
    expected = weights @ (counts * local)

    means = cells.mean(both)
    contrasts = np.stack([both[1] - both[0], both[1] / means[1] - both[0] / means[0]])
    mix = cells.mean((contrasts - cells.mean(contrasts)[:, None]) ** 2) / cells.counts.sum()
    return {
        "residual": residual,
        "error": np.sqrt(variance),
        "expected_risk": expected,
        "predicted_risk": means,
        "mix_error": np.sqrt(mix),
        "binomial_size": expected[-1] * (1 - expected[-1]) / binomial[-1],
    }


def _at_local_level(odds: Floats, events: Floats, weighting: Weighting) -> Floats:
    """Shift the log odds until the risks add up to the site's events, plus about a half."""
    counts, total = weighting.cells.counts, events.sum(axis=0)
    # Without a model this share is sent as it is, so its denominator is not the exact size.
    rarer = (np.minimum(total, counts.sum() - total) + 0.5) / (weighting.coarse_size + 1)
    padded = counts[:, None] * np.where(2 * total <= counts.sum(), rarer, 1 - rarer)
    intercept = np.ones((len(counts), 1))
    fit = fit_logistic(intercept, padded.T, counts, np.array([1e-9]), odds.T)
    least = expit(-_MOST_LOG_ODDS)
    return np.clip(fit.fitted.T, least, 1 - least)
