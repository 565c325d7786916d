"""Estimates and 95% intervals, from a site's evidence alone or with its sources'."""

from collections.abc import Callable
from functools import partial

import numpy as np

from pasc_omop.methods.arrays import Flags, Floats
from pasc_omop.methods.evaluation import Z_95
from pasc_omop.methods.transfer.borrowing import Borrowed, borrow
from pasc_omop.methods.transfer.evidence import Evidence

# A target that differs from its sources by two or three standard errors cannot be told from one
# that agrees. So the borrowed interval always holds this many of the target's own standard errors
# around its own estimate. It then misses on one side only, which 1.7 does 4.5% of the time.
OWN_REACH = 1.7
LEAST_ERROR_SHARE = 0.85  # of the target's own, for the standard error that is reported

# An estimate, and a number of the target's own standard errors, to the two limits.
_Limits = Callable[[Floats, Floats | float], tuple[Floats, Floats]]


def alone(own: Evidence) -> dict[str, Floats]:
    """Return the effect columns without borrowing."""
    whole = np.ones(own.status.shape)
    return _columns(
        own,
        Borrowed(own.difference, whole, whole),
        Borrowed(own.log_ratio, whole, whole),
    )


def with_transfer(own: Evidence, sites: Evidence, used: Flags) -> dict[str, Floats]:
    """Return the effect columns, borrowing from those of `sites`, on a last axis, that are `used`.

    The two scales borrow separately: sites that agree in ratio can differ in difference.
    """
    differences = np.where(used, sites.difference, np.nan)
    ratios = np.where(used, sites.log_ratio, np.nan)
    return _columns(
        own,
        borrow(own.difference, own.comparison_variance, differences, sites.difference_variance),
        borrow(own.log_ratio, own.log_ratio_variance, ratios, sites.log_ratio_variance),
    )


def _columns(own: Evidence, difference: Borrowed, ratio: Borrowed) -> dict[str, Floats]:
    share = _error_share(difference, own.difference_variance, own.difference_mix)
    lower, upper = _interval(partial(_newcombe, own), own.difference, difference, share)
    error = np.sqrt(own.log_ratio_variance + own.log_ratio_mix)
    share = _error_share(ratio, own.log_ratio_variance, own.log_ratio_mix)
    log_lower, log_upper = _interval(partial(_wald, error), own.log_ratio, ratio, share)
    return {
        "risk_difference": difference.estimate,
        "lower": np.maximum(lower, -1),
        "upper": np.minimum(upper, 1),
        "risk_ratio": np.exp(ratio.estimate),
        "ratio_lower": np.exp(log_lower),
        "ratio_upper": np.exp(log_upper),
        "log_rr": ratio.estimate,
        "se_log_rr": error * np.maximum(share, LEAST_ERROR_SHARE),
        # Hospitals differ far more in baseline risk than in effect, so that is never borrowed.
        "risk_unexposed": own.risk_unexposed,
        "risk_exposed": np.clip(own.risk_unexposed + difference.estimate, 0, 1),
    }


def _error_share(borrowed: Borrowed, variance: Floats, mix: Floats) -> Floats:
    return np.sqrt((borrowed.variance_share * variance + mix) / (variance + mix))


def _interval(
    limits: _Limits, own: Floats, borrowed: Borrowed, share: Floats
) -> tuple[Floats, Floats]:
    lower, upper = limits(borrowed.estimate, Z_95 * share)
    own_lower, own_upper = limits(own, OWN_REACH + (Z_95 - OWN_REACH) * borrowed.apart)
    return np.minimum(lower, own_lower), np.maximum(upper, own_upper)


def _wald(error: Floats, estimate: Floats, reach: Floats | float) -> tuple[Floats, Floats]:
    return estimate - reach * error, estimate + reach * error


def _newcombe(own: Evidence, estimate: Floats, reach: Floats | float) -> tuple[Floats, Floats]:
    """Join a Wilson interval for each arm, so that an arm without events is still uncertain."""
    exposed = np.clip(own.risk_unexposed + estimate, 0, 1)
    fall, rise = _wilson(exposed, own.binomial_exposed, reach)
    base_fall, base_rise = _wilson(own.risk_unexposed, own.binomial_unexposed, reach)
    rest = reach**2 * (own.excess_variance + own.difference_mix)
    return (
        estimate - np.sqrt(fall**2 + base_rise**2 + rest),
        estimate + np.sqrt(rise**2 + base_fall**2 + rest),
    )


def _wilson(risk: Floats, size: Floats, reach: Floats | float) -> tuple[Floats, Floats]:
    """Return the distances from a risk down and up to its Wilson limits."""
    padding = reach**2 / size
    half = np.sqrt(padding * risk * (1 - risk) + padding**2 / 4)
    drift = padding * (0.5 - risk)
    return (half - drift) / (1 + padding), (half + drift) / (1 + padding)
