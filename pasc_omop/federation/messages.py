"""A message: a line of JSON that anyone can read, a line that seals it, and then its numbers."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from math import prod
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from pasc_omop.errors import InputError
from pasc_omop.files import MEGABYTE, read_bytes

FORMAT_VERSION = 1
MAX_BYTES = 20 * MEGABYTE

#: Masked numbers are whole, modulo 2^64. All others are floats, to the last bit.
_TYPES = {True: "<u8", False: "<f8"}
Numbers = dict[str, NDArray[Any]]


class MessageError(InputError):
    """A file in the folder cannot be used as it is. It may still be on its way."""


class _Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class ArrayEntry(_Strict):
    name: str
    shape: tuple[Annotated[int, Field(ge=0, le=MAX_BYTES)], ...] = Field(max_length=8)
    masked: bool


class Section(_Strict):
    """One request, or its answer."""

    cohort: str
    statistic: str
    arrays: tuple[ArrayEntry, ...]


class Header(_Strict):
    format_version: int = FORMAT_VERSION
    software: str
    kind: Literal["plan", "joining", "request", "answer", "result"]
    #: The digest of the plan's message.
    plan: str = ""
    site: str = ""
    round: int = 0
    #: For a request or a result, the digest of the sites' joinings; for an answer, of its request.
    follows: str = ""
    body: dict[str, Any] = Field(default_factory=dict)
    sections: tuple[Section, ...] = ()
    #: Where the numbers are encrypted: for each site, their key in an envelope that only it opens.
    envelopes: dict[str, str] = Field(default_factory=dict)
    numbers_sha256: str


class _Versions(BaseModel):
    format_version: int
    software: str


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@cache
def software() -> str:
    return version("pasc-omop")


def other_release(path: Path, found: str, wanted: str) -> MessageError:
    return MessageError(
        f"{path} is from pasc-omop {found[:20]}, and this is {wanted[:20]}. Everyone in a study "
        "must install the version that wrote its plan."
    )


def encode(
    sections: Sequence[tuple[str, str, Numbers]] = (),
    key: Ed25519PrivateKey | None = None,
    cipher: AESSIV | None = None,
    **header: Any,
) -> bytes:
    """Return a message of (cohort, statistic, arrays) sections, signed with `key`."""
    listed, numbers = [], []
    for cohort, statistic, arrays in sections:
        masked = {name: values.dtype == np.uint64 for name, values in arrays.items()}
        entries = (ArrayEntry(name=n, shape=arrays[n].shape, masked=masked[n]) for n in arrays)
        listed.append(Section(cohort=cohort, statistic=statistic, arrays=tuple(entries)))
        numbers += [arrays[name].astype(_TYPES[masked[name]]).tobytes() for name in arrays]
    payload = b"".join(numbers)
    payload = cipher.encrypt(payload, None) if cipher and payload else payload
    described = Header(
        software=software(), sections=tuple(listed), numbers_sha256=digest(payload), **header
    )
    line = described.model_dump_json().encode()
    seal = key.sign(line).hex() if key else digest(line)
    content = b"\n".join([line, seal.encode(), payload])
    if len(content) > MAX_BYTES:
        raise InputError(
            f"A {described.kind} would be over the limit of {MAX_BYTES // MEGABYTE} MB. Plan a "
            "smaller study: fewer classes, conditions, outcomes or sites."
        )
    return content


@dataclass(frozen=True)
class Message:
    path: Path
    header: Header
    payload: bytes
    #: Of the header, and so of everything.
    digest: str

    def numbers(self, cipher: AESSIV | None = None) -> list[Numbers]:
        """Return the arrays of each of the header's sections. Encrypted ones need the `cipher`."""
        payload = cipher.decrypt(self.payload, None) if cipher and self.payload else self.payload
        sections = self.header.sections
        sizes = [8 * prod(entry.shape) for section in sections for entry in section.arrays]
        if len(payload) == sum(sizes):
            starts = iter(np.cumsum([0, *sizes]).tolist())
            numbers = [
                {
                    entry.name: np.frombuffer(
                        payload, _TYPES[entry.masked], prod(entry.shape), next(starts)
                    ).reshape(entry.shape)
                    for entry in section.arrays
                }
                for section in sections
            ]
            if all(np.isfinite(values).all() for arrays in numbers for values in arrays.values()):
                return numbers
        raise InputError(
            f"{self.path} does not hold the numbers that it lists. Have its sender install "
            "pasc-omop afresh, and start a new study."
        )


def read_message(
    path: Path,
    remedy: str,
    *,
    signer: str | None = None,
    release: str | None = None,
    **expected: object,
) -> Message:
    """Read a message whose header has the `expected` values, or say what is wrong and `remedy`.

    `signer` is the public key that must have signed it. A joining brings its own. `release` is
    the version of pasc-omop that must have written it.
    """

    def refusal(fault: str) -> MessageError:
        return MessageError(f"{path} {fault}. {remedy}")

    try:
        line, seal, payload = read_bytes(path, "message", limit=MAX_BYTES).split(b"\n", 2)
        versions = _Versions.model_validate_json(line)
        if versions.format_version != FORMAT_VERSION or release not in (None, versions.software):
            raise other_release(path, versions.software, release or software())
        header = Header.model_validate_json(line)
    except MessageError:
        raise
    except InputError as error:
        raise MessageError(f"{error} {remedy}") from None
    except ValueError:
        raise refusal("is incomplete, or is no message") from None

    faults = {
        "plan": "belongs to another study, or to an earlier plan",
        "kind": f"is a {header.kind}, which does not belong here",
        "site": f"is from the site {header.site!r}",
        "round": f"repeats round {header.round}",
        "follows": "is stale: what it replies to has changed",
    }
    for name, fault in faults.items():
        if name in expected and getattr(header, name) != expected[name]:
            raise refusal(fault)
    if not _sealed(line, seal, signer or header.body.get("signing_key")):
        raise refusal("has been altered, or was not written with its sender's key")
    if digest(payload) != header.numbers_sha256:
        raise refusal("is incomplete, or has been altered")
    return Message(path, header, payload, digest(line))


def _sealed(line: bytes, seal: bytes, signer: object) -> bool:
    if signer is None:
        return seal == digest(line).encode()
    try:
        key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(str(signer)))
        key.verify(bytes.fromhex(seal.decode()), line)
    except (InvalidSignature, ValueError):
        return False
    return True
