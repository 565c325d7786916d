"""Estimates and 95% intervals, from a site's evidence alone or with its sources'."""

from dataclasses import dataclass

import numpy as np

from pasc_omop.methods.arrays import Flags, Floats
from pasc_omop.methods.evaluation import Z_95
from pasc_omop.methods.transfer.borrowing import Borrowed, borrow
from pasc_omop.methods.transfer.evidence import Evidence, half_an_event
from pasc_omop.methods.transfer.gaps import has_ratio

# A target that differs from its sources by two or three standard errors cannot be told from one
# that agrees. So the borrowed interval always holds this many of the target's own standard errors
# around its own estimate. It then misses on one side only, which 1.7 does 4.5% of the time.
OWN_REACH = 1.7
LEAST_ERROR_SHARE = 0.85  # of the target's own, for the standard error that is reported
# An interval for a risk may reach below zero, but a ratio's lower limit must have a logarithm.
_MOST_FALL = 0.99


def weighted_sum(values: Floats, weights: Floats) -> Floats:
    """Add over the classes, which are the second axis. One with no weight may be NaN."""
    total: Floats = np.where(weights > 0, weights * values, 0).sum(axis=1)
    return np.where((weights > 0).any(axis=1), total, np.nan)


@dataclass(frozen=True)
class _Range:
    """An estimate, and the distances down and up to its limits."""

    estimate: Floats
    fall: Floats
    rise: Floats

    def summed(self, weights: Floats) -> "_Range":
        fall, rise = (np.sqrt(weighted_sum(x**2, weights**2)) for x in (self.fall, self.rise))
        return _Range(weighted_sum(self.estimate, weights), fall, rise)


@dataclass(frozen=True)
class Estimates:
    """What every column of an effect is computed from, so that the columns agree."""

    #: The risk without exposure. Hospitals differ far more in it than in effect, so it is never
    #: borrowed.
    baseline: _Range
    #: The risk difference of the target alone, and after any borrowing.
    own: _Range
    borrowed: _Range
    #: For each arm, the least risk that the ratio is computed from. NaN if there is no ratio.
    floors: tuple[Floats, Floats]

    @classmethod
    def of(cls, own: Evidence, borrowed: Borrowed) -> "Estimates":
        known = np.where(has_ratio(own.status), 1, np.nan)
        floors = half_an_event(own.effective_unexposed), half_an_event(own.effective_exposed)
        base = np.maximum(own.risk_unexposed, floors[0])
        return cls(
            _Range(own.risk_unexposed, *_wilson(base, own.binomial_unexposed, Z_95)),
            _newcombe(own, own.difference, OWN_REACH + (Z_95 - OWN_REACH) * borrowed.apart),
            _newcombe(own, borrowed.estimate, Z_95 * _error_share(own, borrowed)),
            (floors[0] * known, floors[1] * known),
        )

    def summed(self, weights: Floats) -> "Estimates":
        """Return the estimates for all classes together, which have these shares."""
        unexposed, exposed = (weighted_sum(np.nan_to_num(floor), weights) for floor in self.floors)
        known = np.where(exposed > 0, 1, np.nan)
        ranges = (each.summed(weights) for each in (self.baseline, self.own, self.borrowed))
        baseline, own, borrowed = ranges
        return Estimates(baseline, own, borrowed, (unexposed * known, exposed * known))

    def columns(self) -> dict[str, Floats]:
        own, borrowed = self.own, self.borrowed
        difference, unexposed = borrowed.estimate, self.baseline.estimate
        lower = np.minimum(difference - borrowed.fall, own.estimate - own.fall)
        upper = np.maximum(difference + borrowed.rise, own.estimate + own.rise)
        exposed = np.clip(unexposed + difference, 0, 1)
        base, risk = np.maximum(unexposed, self.floors[0]), np.maximum(exposed, self.floors[1])
        ratio_lower, ratio_upper = _ratio_limits(
            _Range(base, self.baseline.fall, self.baseline.rise),
            _Range(risk, difference - lower + (risk - exposed), upper - difference),
        )
        return {
            "risk_difference": difference,
            "lower": np.maximum(lower, -1),
            "upper": np.minimum(upper, 1),
            "risk_ratio": risk / base,
            "ratio_lower": ratio_lower,
            "ratio_upper": ratio_upper,
            "log_rr": np.log(risk / base),
            "risk_unexposed": unexposed,
            "risk_exposed": exposed,
            "no_events_in_arm": (unexposed < self.floors[0]) | (exposed < self.floors[1]),
        }


def unborrowed(own: Evidence) -> Borrowed:
    """Return the target's own risk difference."""
    whole = np.ones(own.status.shape)
    return Borrowed(own.difference, whole, whole)


def transferred(own: Evidence, sites: Evidence, used: Flags) -> Borrowed:
    """Return the risk difference, borrowing from the `used` ones of `sites`, on a last axis."""
    differences = np.where(used, sites.difference, np.nan)
    return borrow(own.difference, own.comparison_variance, differences, sites.difference_variance)


def effect_columns(own: Evidence, borrowed: Borrowed) -> dict[str, Floats]:
    error = np.sqrt(own.log_ratio_variance + own.log_ratio_mix)
    return Estimates.of(own, borrowed).columns() | {
        "se_log_rr": error * np.maximum(_error_share(own, borrowed), LEAST_ERROR_SHARE)
    }


def _error_share(own: Evidence, borrowed: Borrowed) -> Floats:
    variance, mix = own.difference_variance, own.difference_mix
    return np.sqrt((borrowed.variance_share * variance + mix) / (variance + mix))


def _newcombe(own: Evidence, estimate: Floats, reach: Floats) -> _Range:
    """Join a Wilson interval for each arm, so that an arm without events is still uncertain."""
    estimate = np.clip(estimate, -own.risk_unexposed, 1 - own.risk_unexposed)
    fall, rise = _wilson(np.clip(own.risk_unexposed + estimate, 0, 1), own.binomial_exposed, reach)
    base_fall, base_rise = _wilson(own.risk_unexposed, own.binomial_unexposed, reach)
    rest = reach**2 * (own.excess_variance + own.difference_mix)
    return _Range(
        estimate, np.sqrt(fall**2 + base_rise**2 + rest), np.sqrt(rise**2 + base_fall**2 + rest)
    )


def _ratio_limits(unexposed: _Range, exposed: _Range) -> tuple[Floats, Floats]:
    """Return the ratio's limits. `exposed` has the distances to the *difference's* limits.

    Each distance is split into a, from the exposed risk p, and b, from the unexposed risk q. A
    limit R then solves (p - R q)^2 = a^2 + R^2 b^2, as in Fieller's method. At R = 1 that is the
    difference's own equation, so the ratio excludes 1 just when the difference excludes 0.
    """
    p, q = exposed.estimate, unexposed.estimate
    b2 = np.minimum(unexposed.rise, exposed.fall) ** 2
    a2 = np.minimum(exposed.fall**2 - b2, (_MOST_FALL * p) ** 2)
    lower = (p**2 - a2) / (p * q + np.sqrt(a2 * q**2 + b2 * (p**2 - a2)))
    b2 = np.minimum(np.minimum(unexposed.fall, exposed.rise), _MOST_FALL * q) ** 2
    a2 = exposed.rise**2 - b2
    upper = (p * q + np.sqrt(b2 * p**2 + a2 * (q**2 - b2))) / (q**2 - b2)
    return lower, upper


def _wilson(risk: Floats, size: Floats, reach: Floats | float) -> tuple[Floats, Floats]:
    """Return the distances from a risk down and up to its Wilson limits."""
    padding = reach**2 / size
    half = np.sqrt(padding * risk * (1 - risk) + padding**2 / 4)
    drift = padding * (0.5 - risk)
    return (half - drift) / (1 + padding), (half + drift) / (1 + padding)
