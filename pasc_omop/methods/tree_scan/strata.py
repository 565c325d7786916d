"""Groups of people with like activity, among whom labels can be exchanged."""

from collections.abc import Sequence

import numpy as np

from pasc_omop.methods.arrays import Floats, Integers

#: Smaller strata would often hold only cases or only controls, and so say nothing.
LEAST_PEOPLE = 10
#: Finer strata than so many would adjust for next to nothing more.
MOST_STRATA = 100
#: Up to this share of cases in a stratum, drawing them is cheaper than dealing every label.
_RARE = 0.12
#: What a 64-bit key has left beside its sign and the number of a stratum.
_KEY_BITS = 63 - MOST_STRATA.bit_length()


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
    """Permutations of the labels within strata.

    Where cases are rare it is cheapest to draw who they are, and elsewhere to deal out every label.
    """

    def __init__(self, strata: Sequence[Integers], labels: Integers) -> None:
        people = np.concatenate(strata)
        sizes = np.array([len(stratum) for stratum in strata])
        cases = np.array([labels[stratum].sum() for stratum in strata])
        #: Each person's chance of being a case.
        self.risk = np.zeros(len(labels))
        self.risk[people] = np.repeat(cases / sizes, sizes)

        rare = cases <= _RARE * sizes
        self._people: Integers = people
        self._ends = np.repeat(np.cumsum(sizes), cases * rare)
        self._starts = self._ends - np.repeat(sizes, cases * rare)

        #: The people of the strata in which cases are not rare.
        self.dealt = people[np.repeat(~rare, sizes)]
        stratum = np.repeat(np.arange(len(strata)), sizes * ~rare)
        self._keys = stratum << _KEY_BITS | labels[self.dealt]
        self._count_type = np.min_scalar_type(int(cases[~rare].sum()))

    def draw(self, replicates: int, rng: np.random.Generator) -> Integers:
        """Return the cases who are not among `dealt`, shaped (replicates, cases)."""
        starts, ends = self._starts, self._ends
        drawn = rng.integers(starts, ends, (replicates, len(ends)), np.int32)
        # Anyone drawn twice is replaced, which favours nobody. Strata are runs of positions, so
        # sorting leaves each draw among its own stratum's.
        while True:
            drawn.sort(axis=1)
            row, again = np.nonzero(drawn[:, 1:] == drawn[:, :-1])
            if not len(row):
                return np.take(self._people, drawn)
            drawn[row, again] = rng.integers(starts[again], ends[again])

    def deal(self, replicates: int, rng: np.random.Generator) -> Integers:
        """Return labels shaped (dealt, replicates), in the smallest type that holds their sum."""
        # A key is a stratum, random bits and a label, so that one sort shuffles every stratum.
        keys = rng.integers(2**_KEY_BITS, size=(replicates, len(self.dealt)))
        keys &= ~1
        keys |= self._keys
        keys.sort(axis=1)
        return np.ascontiguousarray(keys.astype(self._count_type).T & 1)


def _starts(ordered: Floats, least: int) -> list[int]:
    """Return where each stratum after the first begins, giving up at MOST_STRATA."""
    starts: list[int] = []
    start = 0
    while len(starts) < MOST_STRATA and start + least <= len(ordered):
        start = int(np.searchsorted(ordered, ordered[start + least - 1], "right"))
        if start + least <= len(ordered):
            starts.append(start)
    return starts
