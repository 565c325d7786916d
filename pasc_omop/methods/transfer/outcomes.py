"""One class at one site: its outcome models, and its weighted residuals from the network's."""

import numpy as np
from scipy.special import expit

from pasc_omop.methods.arrays import Floats, Integers
from pasc_omop.methods.network import Arrays
from pasc_omop.methods.transfer.cells import Cells
from pasc_omop.methods.transfer.gaps import Status
from pasc_omop.methods.transfer.plan import TransferPlan
from pasc_omop.methods.transfer.solvers import fit_logistic
from pasc_omop.methods.transfer.weighting import Weighting, ridge

_MOST_LOG_ODDS = 15.0  # keeps an extrapolated risk, and so every variance, above zero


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
    lacking = (cells.arms @ cells.counts)[:, None] - having
    few = np.minimum(plan.fewest_patients(having), plan.fewest_patients(lacking)) < plan.least_count
    return beta, np.where(few & (plan.least_count > 1), 0, rarer + 0.5)


def residual_sums(
    weighting: Weighting, events: Floats, blur: Floats, coefficients: Floats, weights: Floats
) -> Arrays:
    """Return the second round's statistics, with outcomes on the last axis.

    `weights` is (views, arms, cells), and its last view is the site's own. `blur` is the variance
    that blurring added to each arm's events.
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
    variance = np.maximum(scatter * size / np.maximum(size - 1, 1), binomial) + blur / size**2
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
