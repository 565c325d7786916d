"""What the coordinator needs site by site, in arrays that still add up over the sites.

Each site fills its own row and leaves the others zero, so a sum shows every site's row. Nothing
goes in a slot that has not passed the site's gate.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pasc_omop.disclosure import Declaration, Gate
from pasc_omop.methods.arrays import Floats
from pasc_omop.methods.network import Arrays

_PREFIX = "by_site_"
_COUNTS = Declaration("slot", counts=("people",))


def is_slot(name: str) -> bool:
    return name.startswith(_PREFIX)


def released_counts(gate: Gate, counts: ArrayLike) -> Floats:
    """Return counts, or expected counts, as the gate releases them, with NaN where withheld."""
    exact = np.asarray(counts, dtype=float)
    released = gate.release(_COUNTS, pd.DataFrame({"people": exact.ravel().round()}))
    return released.frame["people"].to_numpy(float, na_value=np.nan).reshape(exact.shape)


def fill_slots(name: str, sites: int, shape: tuple[int, ...], own: Mapping[int, Floats]) -> Arrays:
    """Return the array `name` with the rows in `own`, and flags for the values that are known."""
    values = np.full((sites, *shape), np.nan)
    for slot, row in own.items():
        values[slot] = row
    return {_PREFIX + name: np.stack([np.nan_to_num(values), np.isfinite(values)])}


def read_slots(name: str, totals: Arrays) -> Floats:
    values, known = totals[_PREFIX + name]
    return np.where(known > 0, values, np.nan)
