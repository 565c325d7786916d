"""Days as whole numbers, and the few kinds of random draw that every part uses."""

import numpy as np
from numpy.typing import ArrayLike

from pasc_omop.methods.arrays import Flags, Integers

Rng = np.random.Generator

YEAR = 365.25


def day(text: str) -> int:
    """Return a date as days since 1970."""
    return int(np.datetime64(text, "D").astype(np.int64))


FIRST_DAY = day("2017-10-01")
#: Where the adult paper's data ends.
LAST_DAY = day("2023-06-22")


def chance(rng: Rng, probability: ArrayLike, size: int) -> Flags:
    return rng.random(size) < np.asarray(probability)


def pick(rng: Rng, weights: ArrayLike, size: int) -> Integers:
    """Return `size` positions in `weights`, drawn in proportion to them."""
    shares = np.asarray(weights, dtype=float)
    return rng.choice(len(shares), size, p=shares / shares.sum())


def repeated(rng: Rng, means: ArrayLike) -> Integers:
    """Return each position of `means`, a Poisson number of times."""
    counts = rng.poisson(np.asarray(means, dtype=float))
    return np.repeat(np.arange(len(counts)), counts)
