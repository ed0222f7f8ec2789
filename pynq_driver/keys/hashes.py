"""Hashing messages, and cutting digests to the length of a curve's order."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, BinaryIO, TypeAlias

import numpy as np

from pynq_driver.curves import Curve
from pynq_driver.errors import InvalidArgument
from pynq_driver.keys.rows import Octets

BytesLike: TypeAlias = bytes | bytearray | memoryview

# Where two digests are equally long, the first is the one that a bare digest is taken for.
HASH_NAMES = (
    *("sha1", "sha224", "sha256", "sha384", "sha512", "sha512_224", "sha512_256"),
    *("sha3_224", "sha3_256", "sha3_384", "sha3_512"),
)

_CHUNK_BYTES = 1 << 20


@dataclass(frozen=True)
class Hash:
    name: str
    size: int
    new: Callable[..., Any]

    def digest(self, message: BytesLike) -> bytes:
        try:
            return self.new(message).digest()
        except (TypeError, ValueError, BufferError):
            raise InvalidArgument(
                f"a message must be contiguous bytes, not {type(message).__name__}"
            ) from None

    def digest_file(self, file: BinaryIO) -> bytes:
        state = self.new()
        while chunk := file.read(_CHUNK_BYTES):
            state.update(chunk)
        return state.digest()


def _normalize(name: str) -> str:
    return name.lower().translate(dict.fromkeys(b"-_/ "))


_SPELLINGS = {_normalize(name): name for name in HASH_NAMES}


@cache
def _load(name: str) -> Hash:
    new = getattr(hashlib, name, None) or partial(hashlib.new, name)
    return Hash(name, new().digest_size, new)


def choose_hash(name: str | None, curve: Curve) -> Hash:
    if name is None:
        return _load(curve.default_hash)
    if not isinstance(name, str) or _normalize(name) not in _SPELLINGS:
        raise InvalidArgument(f"unknown hash {name!r}; known: {', '.join(HASH_NAMES)}")
    return _load(_SPELLINGS[_normalize(name)])


def hash_of_digest(name: str | None, size: int, curve: Curve) -> Hash:
    """The hash behind a ready-made digest. RFC 6979 draws its nonce with the same one."""
    if size == 0:
        raise InvalidArgument("the digest is empty")
    chosen = choose_hash(name, curve)
    if name is None:
        return next((found for found in map(_load, HASH_NAMES) if found.size == size), chosen)
    if size != chosen.size:
        raise InvalidArgument(f"a {chosen.name} digest has {chosen.size} bytes, not {size}")
    return chosen


def as_digest(digest: BytesLike) -> bytes:
    try:
        return memoryview(digest).tobytes()
    except (TypeError, ValueError):
        raise InvalidArgument(f"a digest must be bytes, not {type(digest).__name__}") from None


def leftmost_bits(digest: bytes, curve: Curve) -> int:
    """As many leading bits as the order has: z in ECDSA, bits2int in RFC 6979."""
    return int.from_bytes(digest, "big") >> max(0, 8 * len(digest) - curve.order.bit_length())


def leftmost_bits_of_rows(digests: Octets, curve: Curve) -> Octets:
    """`leftmost_bits` of each row."""
    kept = digests[:, : curve.order_bytes]
    excess = 8 * kept.shape[1] - curve.order.bit_length()
    if excess <= 0:
        return kept
    shifted = kept >> np.uint8(excess)
    shifted[:, 1:] |= kept[:, :-1] << np.uint8(8 - excess)
    return shifted
