"""Moving small counts of events, before anything is computed from them.

A risk times its arm's size is the arm's count of events. Withholding the rare outcomes would hide
that, but select on the outcome and so bias the rest. Instead a small count is moved up or down by
one or two, with equal chances, which leaves the count unbiased. As in the cell key method of
official statistics, the draw is seeded by the patients concerned, so asking again gives the same.
"""

import hashlib
from collections.abc import Hashable, Sequence

import numpy as np

from pasc_omop.methods.arrays import Floats
from pasc_omop.methods.transfer.cells import Cells
from pasc_omop.methods.transfer.solvers import fit_logistic
from pasc_omop.methods.transfer.weighting import ridge

_FARTHEST = 2
#: Of a move by one or two, in events squared.
_VARIANCE = 2.5
_LEAST_RISK = 1e-9


def blur_events(cells: Cells, outcomes: Sequence[Hashable], counts: range) -> Cells:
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
        moved = _moved(cells.design[rows], people, few, chance, f"{outcomes[outcome]} {arm}")
        events[rows, outcome] = moved if rare_event else people - moved
    return Cells(cells.design, cells.exposed, cells.counts, events)


def blur_variance(cells: Cells, counts: range) -> Floats:
    """Return the variance added to each count of blurred cells, shaped (arms, outcomes)."""
    return _VARIANCE * (cells.rarer_by_arm() < counts.stop) * bool(counts)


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


def _moved(design: Floats, people: Floats, few: Floats, chance: Floats, name: str) -> Floats:
    """Return `few`, a count for each cell, with one or two patients more or fewer in all."""
    concerned = np.column_stack([design, people, few])[few > 0].astype("<f8")
    seed = hashlib.sha256(name.encode() + concerned.tobytes()).digest()
    rng = np.random.default_rng(list(seed))
    holders = rng.permutation(np.repeat(np.arange(len(few)), few.astype(int)))
    more, steps = rng.integers(2), 1 + rng.integers(min(len(holders), _FARTHEST))
    if not more:
        return few - np.bincount(holders[:steps], minlength=len(few))
    # Anyone may be added, by their risk, so that on average they weigh as much as who is removed.
    # A copy of a holder would do that exactly, but two equal weights show in the standard error.
    for _ in range(steps):
        odds = (people - few) * chance
        few = few + rng.multinomial(1, odds / odds.sum())
    return few
