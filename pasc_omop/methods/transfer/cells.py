"""A site's input for one class, and the merging of levels too rare to be shown."""

import numpy as np
from numpy.typing import ArrayLike

from pasc_omop.errors import InputError
from pasc_omop.methods.arrays import Flags, Floats
from pasc_omop.methods.transfer.plan import TransferPlan


class Cells:
    """Patients grouped by covariates and exposure. A row may also be one patient.

    `design` is (cells, columns), without an intercept. `events` is (cells, outcomes): how many
    of a cell's `counts` patients had each outcome.
    """

    def __init__(
        self, design: ArrayLike, exposed: ArrayLike, counts: ArrayLike, events: ArrayLike
    ) -> None:
        x, arm = _numbers(design, "design", 2), _numbers(exposed, "exposed", 1)
        people, cases = _numbers(counts, "counts", 1), _numbers(events, "events", 2)
        if not len(x) == len(arm) == len(people) == len(cases):
            raise InputError(
                "design, exposed, counts and events differ in length. Give each one row a cell."
            )
        if not is_binary(arm):
            raise InputError("exposed holds values other than 0 and 1. Recode it.")
        if (
            np.any(people % 1)
            or np.any(cases % 1)
            or np.any((cases < 0) | (cases > people[:, None]))
        ):
            raise InputError(
                "counts and events must be whole numbers with 0 <= events <= counts. Count each "
                "patient at most once for an outcome."
            )
        kept = people > 0
        self.design: Floats = x[kept]
        self.exposed: Floats = arm[kept]
        self.counts: Floats = people[kept]
        self.events: Floats = cases[kept]
        self.arms: Floats = np.stack([1 - self.exposed, self.exposed])

    def mean(self, values: Floats) -> Floats:
        """Average over patients, along the first axis."""
        mean: Floats = self.counts @ values / self.counts.sum()
        return mean

    def rarer_by_arm(self) -> Floats:
        """Count those with each outcome, or those without if they are fewer: (arms, outcomes)."""
        events = self.arms @ self.events
        return np.minimum(events, (self.arms @ self.counts)[:, None] - events)


def is_binary(values: Floats) -> Flags:
    """Say which columns hold only 0 and 1."""
    return np.asarray(np.all((values == 0) | (values == 1), axis=0))


def levels_of(columns: Floats) -> Floats:
    """Return one covariate's 0/1 columns with the reference level put first."""
    reference = 1 - columns.sum(axis=1)
    if np.any(reference < 0):
        raise InputError(
            "A cell has two levels of one factor. Give columns that can both be 1 different "
            "factors."
        )
    return np.column_stack([reference, columns])


def merge_rare_levels(cells: Cells, plan: TransferPlan) -> Cells:
    """Move patients in a level of fewer than `least_count` to the covariate's commonest level.

    This comes before any fit, so nothing that the site sends depends on who was in such a level.
    """
    least_count, members = plan.least_count, cells.arms * cells.counts
    if least_count == 1 or len(cells.counts) == 0:
        return cells
    design, binary = cells.design.copy(), is_binary(cells.design)
    for factor in plan.factor_columns:
        columns = [column for column in factor if binary[column]]
        levels = levels_of(design[:, columns])
        sizes = cells.counts @ levels
        rare = levels @ (plan.fewest_patients(members @ levels) < least_count) > 0
        levels[rare] = np.arange(len(sizes)) == sizes.argmax()
        design[:, columns] = levels[:, 1:]
    # The mean of a number that is nearly constant would count the exceptions too.
    for column in np.flatnonzero(~binary):
        values, which = np.unique(design[:, column], return_inverse=True)
        holders = np.bincount(which, cells.counts)
        if plan.fewest_patients(members @ (which != holders.argmax())) < least_count:
            design[:, column] = values[holders.argmax()]
    return Cells(design, cells.exposed, cells.counts, cells.events)


def coarse_size(cells: Cells, least_count: int) -> float:
    """Return the smallest number of patients that rounds to the same multiple of `least_count`."""
    half = least_count // 2
    return float((cells.counts.sum() + half) // least_count * least_count - half)


def coarse_means(cells: Cells, least_count: int) -> Floats:
    """Return the design's means, without the exact number of patients as their denominator."""
    steps, means = coarse_size(cells, least_count), cells.mean(cells.design)
    whole = np.all(cells.design % 1 == 0, axis=0)
    return np.where(whole, np.round(means * steps) / steps, means)


def _numbers(values: ArrayLike, name: str, axes: int) -> Floats:
    try:
        array = np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"{name} holds values that are not numbers. Recode them.") from None
    if array.ndim != axes:
        raise InputError(f"{name} has {array.ndim} axes. Give it {axes}, with one row a cell.")
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds missing or infinite values. Fill them or drop the rows.")
    return array
