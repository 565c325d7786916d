"""Two Bayesian models of how the sites' risk differences, on the last axis, bear on each other.

`borrow` and `source_weights` use a mixture. Each site's effect lies around a common mean: closely
if the site is *exchangeable* with the others, and loosely if it is not. Given that mean the sites
are independent, so a sum over a grid of means replaces the sum over all labellings. Distances are
from the target's estimate, in its standard errors.

`network_mean` and `typical_effect` use normal random effects. The mean has a flat prior, and the
standard deviation, the *spread*, a half-Cauchy one. Each result is a posterior median and its 95%
limits, on a first axis. It is NaN unless two sites have an estimate.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, softmax

from pasc_omop.methods.arrays import Flags, Floats

# Chosen by simulation, to borrow just enough to halve the error when eight sites agree.
PRIOR_EXCHANGEABLE, TARGET_PRIOR_EXCHANGEABLE = 0.9, 0.96
SPREAD_EXCHANGEABLE, SPREAD_NOT_EXCHANGEABLE = 0.3, 6.0
# However precise the sources, their mean is taken to miss an exchangeable target's effect with
# this variance. The target so keeps 0.6 / 1.6 of the weight, which limits a bias too small to see.
LEAST_MISS_VARIANCE = 0.6
# Normal tails would let a wild source drag the common mean, so beyond this it is ignored.
FARTHEST_SOURCE = 20.0

_GRID_END = FARTHEST_SOURCE + 3 * SPREAD_NOT_EXCHANGEABLE
_BATCH_VALUES = 200_000

_POINTS = 60
#: Equally likely values of the spread under its prior, in units of the prior's scale.
_SPREADS = np.tan(np.pi / 2 * (np.arange(_POINTS) + 0.5) / _POINTS)
_LEVELS = np.array([0.5, 0.025, 0.975])
_HALVINGS = 45


@dataclass(frozen=True)
class Borrowed:
    """The posterior mean, its variance as a share of the target's, and P(nothing is borrowed)."""

    estimate: Floats
    variance_share: Floats
    apart: Floats


def borrow(own: Floats, own_variance: Floats, others: Floats, variances: Floats) -> Borrowed:
    """Combine estimates. `others` has the sources on a last axis, NaN where one is missing."""
    distances, noise, pull = _standardise(own, own_variance, others, variances)
    grid = _grid(distances.shape[1])
    moments = np.empty((3, len(distances)))
    batch = max(_BATCH_VALUES // (len(grid) * distances.shape[1]), 1)
    for first in range(0, len(distances), batch):
        rows = slice(first, first + batch)
        exchangeable, _ = _posterior(distances[rows], noise[rows], pull[rows], grid)
        moments[:, rows] = (grid ** np.arange(3)[:, None]) @ exchangeable.T
    moments[:, np.isnan(distances).all(axis=1)] = 0
    exchangeable, mean, square = moments.reshape(3, *own.shape)
    # A target that is not exchangeable keeps its own estimate, so a far network cannot bias it.
    pull = pull.reshape(own.shape)
    shift = pull * mean
    variance = 1 - pull * exchangeable + pull**2 * square - shift**2
    return Borrowed(own + shift * np.sqrt(own_variance), variance, 1 - exchangeable)


def source_weights(own: Floats, own_variance: Floats, others: Floats, variances: Floats) -> Floats:
    """Return each source's weight in `borrow`'s estimate. The target has the rest."""
    distances, noise, pull = _standardise(own, own_variance, others, variances)
    grid = _grid(distances.shape[1])
    # A weight is the mean of precision / T, for T the labelling's total precision. Writing 1 / T
    # as the integral of exp(-sT) over s makes the sites independent again.
    nodes = np.arange(-8, 3.7, 0.4)
    squeeze = np.exp(-5 - nodes)  # hurries past the rates that are far below any 1 / T
    rates = np.exp(nodes - squeeze)
    widths = 0.4 * rates * (1 + squeeze)
    weights = np.zeros(distances.shape)
    for row in range(len(distances)):
        exchangeable, by_source = _posterior(distances[row], noise[row], pull[row], grid)
        likely = exchangeable > 1e-12
        chances = np.stack([by_source[:, likely], 1 - by_source[:, likely]])
        spreads = np.array([[SPREAD_EXCHANGEABLE], [SPREAD_NOT_EXCHANGEABLE]])
        precision = np.nan_to_num(1 / (noise[row] + spreads**2))[..., None]
        damped = chances * np.exp(-rates[:, None, None, None] * precision)
        each = damped.sum(axis=1)
        given_mean = (damped * precision).sum(axis=1) / each * each.prod(axis=1, keepdims=True)
        weights[row] = (
            pull[row] * (widths * np.exp(-rates * pull[row])) @ (given_mean @ exchangeable[likely])
        )
    return weights.reshape(others.shape)


def _standardise(
    own: Floats, own_variance: Floats, others: Floats, variances: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return the sources' distances and variances, with a row for each target, and the pull.

    The pull is the weight of the common mean in the effect of a target that is exchangeable.
    """
    shape = -1, others.shape[-1]
    distances = ((others - own[..., None]) / np.sqrt(own_variance)[..., None]).reshape(shape)
    noise = (variances / own_variance[..., None]).reshape(shape)
    unusable = ~((np.abs(distances) <= FARTHEST_SOURCE) & np.isfinite(noise))
    distances[unusable] = noise[unusable] = np.nan
    precision = np.nansum(1 / (noise + SPREAD_EXCHANGEABLE**2), axis=-1)
    pooled_variance = 1 / np.maximum(precision, 1 / LEAST_MISS_VARIANCE)
    spread = np.maximum(LEAST_MISS_VARIANCE - pooled_variance, SPREAD_EXCHANGEABLE**2)
    return distances, noise, 1 / (1 + spread)


def _grid(sources: int) -> Floats:
    # No mode is narrower than this step, at which a plain sum is right to about eight digits.
    step = SPREAD_EXCHANGEABLE / np.sqrt(sources)
    half = np.ceil(_GRID_END / step)
    grid: Floats = step * np.arange(-half, half + 1)
    return grid


def _posterior(
    distances: Floats, noise: Floats, pull: Floats, grid: Floats
) -> tuple[Floats, Floats]:
    """Return P(mean, target exchangeable) and P(source exchangeable | mean), by grid point."""
    misses, noise = distances[..., None] - grid, noise[..., None]
    exchangeable, either = _densities(
        misses, noise, noise + SPREAD_EXCHANGEABLE**2, PRIOR_EXCHANGEABLE
    )
    log_sources = np.nansum(np.log(either), axis=-2)
    sources = np.exp(log_sources - log_sources.max(axis=-1, keepdims=True))
    target, target_either = _densities(
        grid, np.ones(1), 1 / pull[..., None], TARGET_PRIOR_EXCHANGEABLE
    )
    joint = sources * target / np.vecdot(sources, target_either)[..., None]
    return joint, np.nan_to_num(exchangeable / either)


def _densities(
    misses: Floats, noise: Floats, near_variance: Floats, prior: float
) -> tuple[Floats, Floats]:
    def density(variance: Floats) -> Floats:
        values: Floats = np.exp(misses**2 / (-2 * variance)) / np.sqrt(variance)
        return values

    exchangeable = prior * density(near_variance)
    return exchangeable, exchangeable + (1 - prior) * density(noise + SPREAD_NOT_EXCHANGEABLE**2)


class _Posterior:
    """For each spread, on the last axis: its probability, and the mean's normal posterior."""

    def __init__(self, estimates: Floats, variances: Floats, scale: Floats) -> None:
        known = np.isfinite(estimates)
        self.defined = (known.sum(axis=-1) > 1) & (scale > 0)
        # Where there is no result, stand-in values keep the arithmetic finite.
        known = (known | ~self.defined[..., None])[..., None, :]
        values = np.nan_to_num(estimates)[..., None, :]
        self.spreads = np.where(self.defined, scale, 1)[..., None] * _SPREADS
        each = 1 / (np.nan_to_num(variances)[..., None, :] + self.spreads[..., None] ** 2)
        precision = each * known
        self.variance = 1 / precision.sum(axis=-1)
        self.mean = (precision * values).sum(axis=-1) * self.variance
        fit = known * np.log(each) - precision * (values - self.mean[..., None]) ** 2
        self.probability = softmax((fit.sum(axis=-1) + np.log(self.variance)) / 2, axis=-1)

    def quantiles(self, means: Floats, variances: Floats) -> Floats:
        """Return the quantiles of a risk difference that is normal given each spread."""
        levels = _LEVELS.reshape(-1, *[1] * self.defined.ndim)
        point = np.zeros((len(levels), *self.defined.shape))
        for step in 0.5 ** np.arange(1, _HALVINGS):
            below = self.probability * ndtr((point[..., None] - means) / np.sqrt(variances))
            point = point + np.where(below.sum(axis=-1) < levels, step, -step)
        return np.where(self.defined, point, np.nan)


def network_mean(estimates: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """Return the mean and the spread. The prior's scale is the sites' average standard error."""
    known = np.isfinite(estimates)
    scale = np.sqrt(np.where(known, variances, 0)).sum(axis=-1) / np.maximum(known.sum(axis=-1), 1)
    fit = _Posterior(estimates, variances, scale)
    reached = fit.probability.cumsum(axis=-1)
    places = np.stack([(reached >= level).argmax(axis=-1) for level in _LEVELS])
    spread = np.where(fit.defined, scale * _SPREADS[places], np.nan)
    return fit.quantiles(fit.mean, fit.variance), spread


def typical_effect(estimates: Floats, variances: Floats, is_target: Flags, mix: Floats) -> Floats:
    """Return the target's effect if it is one more draw from the network's distribution.

    `mix` is the variance from the chance in the target's covariates, which no borrowing reduces.
    """
    own, own_variance = (np.where(is_target, x, 0).sum(axis=-1) for x in (estimates, variances))
    fit = _Posterior(estimates, variances, np.sqrt(own_variance))
    own, own_variance, mix = own[..., None], own_variance[..., None], mix[..., None]
    shrinkage = own_variance / (own_variance + fit.spreads**2)
    return fit.quantiles(
        own + shrinkage * (fit.mean - own),
        (1 - shrinkage) * own_variance + shrinkage**2 * fit.variance + mix,
    )
