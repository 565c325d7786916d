"""A normal random-effects model of the sites' risk differences, which are on the last axis.

The sites' true effects are normal around a mean, with a flat prior, and their standard deviation,
the spread, has a half-Cauchy prior. Each result is a posterior median and its 95% limits, on a
first axis. It is NaN unless two sites have an estimate.
"""

import numpy as np
from scipy.special import ndtr, softmax

from pasc_omop.methods.arrays import Flags, Floats

_POINTS = 60
#: Equally likely values of the spread under its prior, in units of the prior's scale.
_SPREADS = np.tan(np.pi / 2 * (np.arange(_POINTS) + 0.5) / _POINTS)
_LEVELS = np.array([0.5, 0.025, 0.975])
_HALVINGS = 45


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
