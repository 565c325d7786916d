"""Moving small counts of events, before anything is computed from them.

A risk times its arm's size is the arm's count of events. Withholding the rare outcomes would hide
that, but select on the outcome and so bias the rest. Instead a small count is moved up or down by
one or two, with equal chances, which leaves the risk unbiased. As in the cell key method of
official statistics, the draw is seeded by the patients concerned, so asking again gives the same.
"""

import hashlib
from collections.abc import Hashable, Sequence

import numpy as np

from pasc_omop.methods.arrays import Floats
from pasc_omop.methods.transfer.cells import Cells

_FARTHEST = 2
#: Of a move by one or two, in events squared.
_VARIANCE = 2.5


def blur_events(cells: Cells, outcomes: Sequence[Hashable], counts: range) -> Cells:
    """Change every arm's number of events, or of patients without one, that is among `counts`."""
    small = np.argwhere(np.isin(cells.rarer_by_arm(), counts))
    if not len(small):
        return cells
    cells = _in_order(cells)
    events = cells.events.copy()
    for arm, outcome in small:
        rows = np.flatnonzero(cells.arms[arm])
        people, had = cells.counts[rows], events[rows, outcome]
        rare_event = had.sum() <= people.sum() / 2
        few = had if rare_event else people - had
        moved = _moved(cells.design[rows], people, few, f"{outcomes[outcome]} {arm}")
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


def _moved(design: Floats, people: Floats, few: Floats, name: str) -> Floats:
    """Return `few`, a count for each cell, with one or two patients more or fewer in all."""
    concerned = np.column_stack([design, people, few])[few > 0].astype("<f8")
    seed = hashlib.sha256(name.encode() + concerned.tobytes()).digest()
    rng, few = np.random.default_rng(list(seed)), few.copy()
    holders = rng.permutation(np.repeat(np.arange(len(few)), few.astype(int)))
    more, steps = rng.integers(2), 1 + rng.integers(min(len(holders), _FARTHEST))
    for cell in holders[:steps]:
        if not more:
            few[cell] -= 1
            continue
        # Someone as like them as possible, so that who is added weighs as much as who is removed.
        distance = np.where(few < people, np.abs(design - design[cell]).sum(axis=1), np.inf)
        few[rng.choice(np.flatnonzero(distance == distance.min()))] += 1
    return few
