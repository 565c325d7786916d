"""A participant's private keys, and the secrets that two participants agree from theirs."""

import secrets
from pathlib import Path
from typing import Self

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from pasc_omop.errors import InputError
from pasc_omop.files import write_whole

_SECRET_BYTES = 64


class Keys:
    def __init__(self, secret: bytes) -> None:
        self.signing = Ed25519PrivateKey.from_private_bytes(secret[:32])
        self._masking = X25519PrivateKey.from_private_bytes(secret[32:])
        self.public = {
            "signing_key": self.signing.public_key().public_bytes_raw().hex(),
            "masking_key": self._masking.public_key().public_bytes_raw().hex(),
        }

    @classmethod
    def create(cls, path: Path) -> Self:
        """Make new keys, and keep them in a file that only its owner can read."""
        write_whole(path, secret := secrets.token_bytes(_SECRET_BYTES), mode=0o600)
        return cls(secret)

    @classmethod
    def load(cls, path: Path, remedy: str) -> Self:
        if not path.is_file() or path.stat().st_size != _SECRET_BYTES:
            raise InputError(f"The key {path} is lost or damaged. {remedy}")
        return cls(path.read_bytes())

    def agree(self, masking_key: str, purpose: str) -> bytes:
        """Return a secret for `purpose` that only the owner of `masking_key` can derive too."""
        shared = self._masking.exchange(
            X25519PublicKey.from_public_bytes(bytes.fromhex(masking_key))
        )
        return HKDF(SHA256(), 32, None, f"pasc_omop {purpose}".encode()).derive(shared)

    def envelope(self, masking_key: str) -> AESSIV:
        """Return the cipher under which the coordinator and a site pass the key to the requests.

        SIV needs no nonce, so a message that is written again has the same bytes.
        """
        return AESSIV(self.agree(masking_key, "envelope"))
