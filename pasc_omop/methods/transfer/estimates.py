"""From the two rounds' totals to estimates and 95% intervals, with and without borrowing."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from pasc_omop.methods.arrays import Floats, Integers
from pasc_omop.methods.evaluation import Z_95, wilson
from pasc_omop.methods.network import Arrays
from pasc_omop.methods.transfer.borrowing import Borrowed, borrow
from pasc_omop.methods.transfer.plan import Status, has_difference, has_ratio

_LEAST = 1e-9  # for a value that a fixed-point sum rounded to zero

# A target that differs from its sources by two or three standard errors cannot be told from one
# that agrees. So the borrowed interval always holds this many of the target's own standard errors
# around its own estimate. It then misses on one side only, which 1.7 does 4.5% of the time.
OWN_REACH = 1.7
LEAST_ERROR_SHARE = 0.85  # of the target's own, for the standard error that is reported
# An interval for a risk may reach below zero, but a ratio's lower limit must have a logarithm.
_MOST_FALL = 0.99


@dataclass(frozen=True)
class Evidence:
    """AIPW estimates in arrays of one shape, NaN where the status says so.

    A variance is that of the outcomes. A `mix` adds the chance in the target's covariates, which
    all sources share and no borrowing reduces. `comparison_variance` is the yardstick by which a
    target measures its distance from the sources. `excess_variance` is what binomial arms of the
    two `binomial` sizes do not explain.
    """

    status: Integers
    risk_unexposed: Floats
    difference: Floats
    difference_variance: Floats
    difference_mix: Floats
    comparison_variance: Floats
    log_ratio_variance: Floats
    log_ratio_mix: Floats
    excess_variance: Floats
    binomial_unexposed: Floats
    binomial_exposed: Floats
    effective_unexposed: Floats
    effective_exposed: Floats

    @property
    def expected_events(self) -> Floats:
        """The events that the smaller arm would have if exposure had no effect.

        It rests on both arms' events together, so choosing by it does not choose by the effect.
        """
        unexposed, exposed = self.effective_unexposed, self.effective_exposed
        risk = self.risk_unexposed + self.difference * exposed / (unexposed + exposed)
        events: Floats = risk * np.minimum(unexposed, exposed)
        return events

    def __getitem__(self, index: Any) -> "Evidence":
        return Evidence(*(getattr(self, field.name)[index] for field in fields(self)))


def half_an_event(size: Floats) -> Floats:
    """Return the least risk that a ratio is computed from, in an arm of this effective size."""
    return 0.5 / (size + 1)


def read_evidence(status: Integers, totals: Arrays, targets: list[int]) -> Evidence:
    """Return evidence shaped (views, outcomes, sites): a view for each target, then the raw one."""
    sites = np.arange(len(status))
    # The site whose patients each view of each site stands for.
    stands_for = np.column_stack([np.tile(targets, (len(sites), 1)), sites])
    view = np.rint(totals["view_status"]).astype(int)[..., None]
    own = status[:, None, :]
    status = np.select(
        [~has_difference(own), ~has_difference(status[stands_for]), view != Status.OK],
        [own, np.array(Status.NO_TARGET), view],
        own,
    )
    known = np.where(has_difference(status), 1.0, np.nan)
    ratio_known = np.where(has_ratio(status), 1.0, np.nan)

    def by_arm(values: Floats) -> Floats:
        return np.moveaxis(values, 2, 0) * known

    risk = np.clip(by_arm(totals["predicted_risk"][stands_for] + totals["residual"]), 0, 1)
    variance = np.maximum(by_arm(totals["error"]), _LEAST) ** 2
    size = by_arm(totals["effective_size"][..., None])
    mix = by_arm(totals["mix_error"][stands_for]) ** 2
    floored = np.maximum(risk, half_an_event(size)) * ratio_known
    expected = np.maximum(by_arm(totals["expected_risk"]), _LEAST)
    # The model's variance assumes the network's effect. If that is far above the site's own, it
    # would hide the very disagreement, so the yardstick goes halfway to the observed risk's.
    observed, modelled = risk * (1 - risk), np.maximum(expected * (1 - expected), _LEAST)
    yardstick = variance[1] * np.minimum((1 + observed[1] / modelled[1]) / 2, 1)
    binomial = np.maximum(by_arm(totals["binomial_size"][stands_for]), _LEAST)
    excess = np.maximum(variance - np.maximum(observed, modelled) / binomial, 0)
    # An arm in which everyone has the outcome is as uncertain as if two patients did not.
    log_variance = np.maximum(variance / (expected * floored), 2 / size**2)
    arrays: dict[str, Any] = {
        "status": status,
        "risk_unexposed": risk[0],
        "difference": risk[1] - risk[0],
        "difference_variance": variance.sum(axis=0),
        "difference_mix": mix[0],
        "comparison_variance": variance[0] + yardstick,
        "log_ratio_variance": log_variance.sum(axis=0),
        "log_ratio_mix": mix[1],
        "excess_variance": excess.sum(axis=0),
        "binomial_unexposed": binomial[0],
        "binomial_exposed": binomial[1],
        "effective_unexposed": size[0],
        "effective_exposed": size[1],
    }
    return Evidence(**{name: np.moveaxis(values, 0, -1) for name, values in arrays.items()})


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


def log_ratio_error(own: Evidence, borrowed: Borrowed) -> Floats:
    """Return the target's own standard error, shrunk by borrowing as the difference's is."""
    error = np.sqrt(own.log_ratio_variance + own.log_ratio_mix)
    return error * np.maximum(_error_share(own, borrowed), LEAST_ERROR_SHARE)


def risk_difference(own: Evidence, sites: Evidence | None = None, used: Any = None) -> Borrowed:
    """Return the target's: alone, or borrowing from the `used` ones of `sites`, on a last axis."""
    if sites is None:
        whole = np.ones(own.status.shape)
        return Borrowed(own.difference, whole, whole)
    differences = np.where(used, sites.difference, np.nan)
    return borrow(own.difference, own.comparison_variance, differences, sites.difference_variance)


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
    # Limits at `reach` standard errors are the 95% limits of an arm of this size.
    size = size * (Z_95 / reach) ** 2
    lower, upper = wilson(risk * size, size)
    return risk - lower, upper - risk
