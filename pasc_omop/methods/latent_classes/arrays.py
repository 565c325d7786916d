"""The two changes of form that sites and the coordinator share."""

from math import isqrt

import numpy as np

from pasc_omop.methods.arrays import Floats

# Keeps every pattern possible in every class, so that no logarithm is infinite.
LEAST_PROBABILITY = 1e-12


def probability_of(angles: Floats) -> Floats:
    """Return sin^2 of the angles, strictly inside (0, 1).

    On this scale a probability of 0 or 1 is an ordinary smooth maximum, and an answer carries
    the same information, 4, whatever its probability.
    """
    probability: Floats = LEAST_PROBABILITY + (1 - 2 * LEAST_PROBABILITY) * np.sin(angles) ** 2
    return probability


def angle_of(probabilities: Floats) -> Floats:
    """Invert `probability_of`."""
    angles: Floats = np.arcsin(np.sqrt(np.clip(probabilities, 0, 1)))
    return angles


def triangle(size: int) -> int:
    """Return the number of distinct values in a symmetric matrix."""
    return size * (size + 1) // 2


def pack(symmetric: Floats) -> Floats:
    """Keep the lower triangle of the last two axes, which halves a message."""
    return symmetric[..., np.tri(symmetric.shape[-1], dtype=bool)]


def unpack(packed: Floats) -> Floats:
    """Invert `pack`."""
    size = isqrt(2 * packed.shape[-1])
    position = np.zeros((size, size), dtype=np.intp)
    position[np.tri(size, dtype=bool)] = np.arange(packed.shape[-1])
    return packed[..., np.maximum(position, position.T)]
