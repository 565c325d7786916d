"""Groups of people with like activity, among whom labels can be exchanged."""

import numpy as np

from pasc_omop.methods.arrays import Floats, Integers

#: Smaller strata would often hold only cases or only controls, and so say nothing.
LEAST_PEOPLE = 10
#: Each stratum costs one draw in every replicate.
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


def _starts(ordered: Floats, least: int) -> list[int]:
    """Return where each stratum after the first begins, giving up at MOST_STRATA."""
    starts: list[int] = []
    start = 0
    while len(starts) < MOST_STRATA and start + least <= len(ordered):
        start = int(np.searchsorted(ordered, ordered[start + least - 1], "right"))
        if start + least <= len(ordered):
            starts.append(start)
    return starts
