"""Secure aggregation by pairwise masking, without recovery from dropouts.

Each pair of participants shares a random stream that one adds and one subtracts. The coordinator is
one of them, and masks zeros. So the answers add up to nothing for whoever else reads the folder.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms
from numpy.typing import NDArray

from pasc_omop.errors import InputError
from pasc_omop.federation.keys import Keys
from pasc_omop.methods.arrays import Floats

#: The coordinator's name among the masking keys. No site can have it.
COORDINATOR = ""
#: Steps of 1e-9, which leaves room for sums up to 8 billion.
_SCALE = 2.0**30


class Masker:
    """One participant's masks for one round. `context` must never name two different requests."""

    def __init__(self, own: Keys, name: str, keys: Mapping[str, str], context: str):
        self._most = 2.0**63 / _SCALE / len(keys)
        self._streams = []
        for other, public in keys.items():
            if other != name:
                secret = own.agree(public, f"mask {context}")
                # The key is this message's alone, so the nonce can be constant.
                stream = Cipher(algorithms.ChaCha20(secret, bytes(16)), None).encryptor()
                self._streams.append((np.add if name < other else np.subtract, stream))

    def mask(self, values: Floats) -> NDArray[np.uint64]:
        """Mask the message's next array. Everyone must mask the same shapes in the same order."""
        if not (np.abs(values) < self._most).all():
            raise InputError(
                f"A sum is over {self._most:.0e}, too large to be masked. Plan the study without "
                "covariates."
            )
        masked = np.rint(np.ravel(values) * _SCALE).astype(np.int64).view(np.uint64)
        for combine, stream in self._streams:
            masked = combine(masked, np.frombuffer(stream.update(bytes(8 * masked.size)), "<u8"))
        return np.asarray(masked).reshape(np.shape(values))


def unmasked_sum(parts: Sequence[NDArray[np.uint64]]) -> Floats:
    """Add everyone's masked array. The masks cancel only if none is missing."""
    return np.asarray(np.sum(parts, axis=0, dtype=np.uint64).view(np.int64) / _SCALE)
