"""What one class's two rounds say about each site's effect, before any borrowing."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from pasc_omop.methods.arrays import Floats, Integers
from pasc_omop.methods.network import Arrays
from pasc_omop.methods.transfer.gaps import Status, has_difference, has_ratio

_LEAST = 1e-9  # for a value that a fixed-point sum rounded to zero


@dataclass(frozen=True)
class Evidence:
    """Doubly robust estimates in arrays of one shape, NaN where the status says so.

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
