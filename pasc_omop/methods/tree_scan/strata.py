"""Groups of people with like activity, among whom labels can be exchanged."""

from collections.abc import Sequence

import numpy as np

from pasc_omop.methods.arrays import Floats, Integers

#: Smaller strata would often hold only cases or only controls, and so say nothing.
LEAST_PEOPLE = 10
#: Finer strata than so many would adjust for next to nothing more.
MOST_STRATA = 100


def stratify(activity: Floats) -> list[Integers]:
    """Return the positions of each stratum's people. People with equal activity stay together.

    Each value is its own stratum where it has enough people, and otherwise joins the next
    ones. Quantiles would pool the long tail, within which the cases are still the busier.
    """
    order = np.argsort(activity, kind="stable")
    ordered = activity[order]
    least = LEAST_PEOPLE
    while len(starts := _starts(ordered, least)) >= MOST_STRATA:
        least += least // 2
    return list(np.split(order, starts))


class Shuffle:
    """Permutations of the labels within strata, each given by the few people who are drawn."""

    def __init__(self, strata: Sequence[Integers], labels: Integers) -> None:
        self._people = np.concatenate(strata)
        sizes = np.array([len(stratum) for stratum in strata])
        cases = np.array([labels[stratum].sum() for stratum in strata])
        #: Each person's chance of being a case.
        self.risk = np.zeros(len(labels))
        self.risk[self._people] = np.repeat(cases / sizes, sizes)
        #: Who is in a stratum of mostly cases, from which the controls are drawn instead.
        self.turned = self.risk > 0.5
        draws = np.minimum(cases, sizes - cases)
        self._ends = np.repeat(np.cumsum(sizes), draws)
        self._starts = self._ends - np.repeat(sizes, draws)

    def draw(self, replicates: int, rng: np.random.Generator) -> tuple[Integers, Integers]:
        """Return, a replicate to a row, the cases who are not `turned` and the controls who are."""
        starts, ends = self._starts, self._ends
        drawn = rng.integers(starts, ends, (replicates, len(ends)), np.int32)
        # Anyone drawn twice is replaced, which favours nobody, and succeeds at least half the time.
        # Strata are runs of positions, so sorting leaves each draw among its own stratum's.
        while True:
            drawn.sort(axis=1)
            row, again = np.nonzero(drawn[:, 1:] == drawn[:, :-1])
            if not len(row):
                break
            drawn[row, again] = rng.integers(starts[again], ends[again])
        people, turned = self._people[drawn], self.turned[self._people[starts]]
        return people[:, ~turned], people[:, turned]


def _starts(ordered: Floats, least: int) -> list[int]:
    """Return where each stratum after the first begins, giving up at MOST_STRATA."""
    starts: list[int] = []
    start = 0
    while len(starts) < MOST_STRATA and start + least <= len(ordered):
        start = int(np.searchsorted(ordered, ordered[start + least - 1], "right"))
        if start + least <= len(ordered):
            starts.append(start)
    return starts
