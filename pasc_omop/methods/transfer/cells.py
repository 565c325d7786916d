"""A site's input for one class, and what is changed in it so that no small count shows.

Both changes come before anything is fitted: rare levels are merged, and small counts of events are
perturbed. A risk times its arm's size is the arm's count of events. Withholding the rare outcomes
would hide that, but select on the outcome and so bias the rest. Instead a small count goes up or
down by one or two, with equal chances, which leaves it unbiased. As in the cell key method of
official statistics, the draw is seeded by the patients concerned, so asking again gives the same.
"""

import hashlib
from collections.abc import Hashable, Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from pasc_omop.errors import InputError
from pasc_omop.methods.arrays import Flags, Floats
from pasc_omop.methods.transfer.plan import TransferPlan
from pasc_omop.methods.transfer.solvers import fit_logistic, ridge

_LARGEST_CHANGE = 2
#: Of a change by one or two, in events squared.
_CHANGE_VARIANCE = 2.5
_LEAST_RISK = 1e-9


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
        self.by_arm: Floats = self.arms * self.counts  # (arms, cells)
        self.arm_sizes: Floats = self.by_arm.sum(axis=1)

    def mean(self, values: Floats) -> Floats:
        """Average over patients, along the first axis."""
        mean: Floats = self.counts @ values / self.counts.sum()
        return mean

    def rarer_by_arm(self) -> Floats:
        """Count those with each outcome, or those without if they are fewer: (arms, outcomes)."""
        events = self.arms @ self.events
        return np.minimum(events, self.arm_sizes[:, None] - events)

    def levels(self, plan: TransferPlan) -> Iterator[tuple[list[int], Floats]]:
        """Yield where each covariate's 0/1 columns are, and them after its reference level."""
        binary = is_binary(self.design)
        for factor in plan.factor_columns:
            columns = [column for column in factor if binary[column]]
            reference = 1 - self.design[:, columns].sum(axis=1)
            if np.any(reference < 0):
                raise InputError(
                    "A cell has two levels of one factor. Give columns that can both be 1 "
                    "different factors."
                )
            yield columns, np.column_stack([reference, self.design[:, columns]])


def is_binary(values: Floats) -> Flags:
    """Say which columns hold only 0 and 1."""
    return np.asarray(np.all((values == 0) | (values == 1), axis=0))


def merge_rare_levels(cells: Cells, plan: TransferPlan) -> Cells:
    """Merge each level below the minimum cell count into the covariate's commonest level.

    This comes before any fit, so nothing that the site sends depends on who was in such a level.
    """
    least_count, members = plan.least_count, cells.by_arm
    if least_count == 1 or len(cells.counts) == 0:
        return cells
    design = cells.design.copy()
    for columns, levels in cells.levels(plan):
        sizes = cells.counts @ levels
        rare = levels @ (plan.fewest_patients(members @ levels) < least_count) > 0
        levels[rare] = np.arange(len(sizes)) == sizes.argmax()
        design[:, columns] = levels[:, 1:]
    # The mean of a number that is nearly constant would count the exceptions too.
    for column in np.flatnonzero(~is_binary(cells.design)):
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


def perturb_events(cells: Cells, outcomes: Sequence[Hashable], counts: range) -> Cells:
    """Change every arm's number of events, or of patients without one, that is among `counts`."""
    small = np.argwhere(np.isin(cells.rarer_by_arm(), counts))
    if not len(small):
        return cells
    cells = _in_order(cells)
    events, rare = cells.events.copy(), np.unique(small[:, 1])
    risks = dict(zip(rare, _smooth_risks(cells, events[:, rare]), strict=True))
    for arm, outcome in small:
        rows = np.flatnonzero(cells.arms[arm])
        people, had = cells.counts[rows], events[rows, outcome]
        rare_event = had.sum() <= people.sum() / 2
        risk = risks[outcome][rows]
        few, chance = (had, risk) if rare_event else (people - had, 1 - risk)
        changed = _perturbed(cells.design[rows], people, few, chance, f"{outcomes[outcome]} {arm}")
        events[rows, outcome] = changed if rare_event else people - changed
    return Cells(cells.design, cells.exposed, cells.counts, events)


def perturbation_variance(cells: Cells, counts: range) -> Floats:
    """Return the variance added to each count of perturbed cells, shaped (arms, outcomes)."""
    return _CHANGE_VARIANCE * (cells.rarer_by_arm() < counts.stop) * bool(counts)


def _in_order(cells: Cells) -> Cells:
    """Sort the cells and merge equal ones, so that the draw does not depend on how they came."""
    described = np.column_stack([cells.exposed, cells.design]) + 0.0
    distinct, which = np.unique(described, axis=0, return_inverse=True)
    sums = np.zeros((len(distinct), 1 + cells.events.shape[1]))
    np.add.at(sums, which.ravel(), np.column_stack([cells.counts, cells.events]))
    return Cells(distinct[:, 1:], distinct[:, 0], sums[:, 0], sums[:, 1:])


def _smooth_risks(cells: Cells, events: Floats) -> Floats:
    """Return each outcome's risk in each cell, from a ridge model of both arms together."""
    centred = cells.design - cells.mean(cells.design)
    scaled = centred / np.maximum(np.abs(centred).max(axis=0), 1)
    design = np.column_stack([np.ones(len(scaled)), scaled])
    fitted = fit_logistic(design, events.T, cells.counts, ridge(design.shape[1])).fitted
    return np.clip(fitted, _LEAST_RISK, 1 - _LEAST_RISK)


def _perturbed(design: Floats, people: Floats, few: Floats, chance: Floats, name: str) -> Floats:
    """Return `few`, a count for each cell, with one or two patients more or fewer in all."""
    concerned = np.column_stack([design, people, few])[few > 0].astype("<f8")
    seed = hashlib.sha256(name.encode() + concerned.tobytes()).digest()
    rng = np.random.default_rng(list(seed))
    holders = rng.permutation(np.repeat(np.arange(len(few)), few.astype(int)))
    more, steps = rng.integers(2), 1 + rng.integers(min(len(holders), _LARGEST_CHANGE))
    if not more:
        return few - np.bincount(holders[:steps], minlength=len(few))
    # Anyone may be added, by their risk, so that on average they weigh as much as who is removed.
    # A copy of a holder would do that exactly, but two equal weights show in the standard error.
    for _ in range(steps):
        odds = (people - few) * chance
        few = few + rng.multinomial(1, odds / odds.sum())
    return few
