"""Hashing messages, and cutting digests to the length of a curve's order."""

import hashlib
from collections.abc import Callable
from functools import cache, partial
from typing import Any, BinaryIO, NamedTuple, TypeAlias

from pynq_driver.common.arguments import BytesLike
from pynq_driver.crypto.curves import Curve
from pynq_driver.errors import InvalidArgument

Identity: TypeAlias = BytesLike | str | None
"""An SM2 key owner's ID. None is the default one."""

# Where two digests are equally long, the first is the one that a bare digest is taken for.
HASH_NAMES = (
    *("sha1", "sha224", "sha256", "sha384", "sha512", "sha512_224", "sha512_256"),
    *("sha3_224", "sha3_256", "sha3_384", "sha3_512", "sm3"),
)


class Hash(NamedTuple):
    """A hash function, with the size of its digests."""

    name: str
    size: int
    new: Callable[..., Any]

    def digest(self, message: BytesLike) -> bytes:
        """Hash a message that a user gave."""
        try:
            return self.new(message).digest()
        except (TypeError, ValueError, BufferError):
            raise InvalidArgument(
                f"a message must be contiguous bytes, not {type(message).__name__}"
            ) from None

    def digest_file(self, file: BinaryIO, *, progress: bool = False) -> bytes:
        """Hash the rest of an open file."""
        from pynq_driver.crypto.schemes.progress import chunks

        state = self.new()
        for chunk in chunks(file, progress=progress):
            state.update(chunk)
        return state.digest()

    def after(self, prefix: bytes) -> "Hash":
        """Give the hash function that puts `prefix` before each message."""

        def new(message: BytesLike = b"") -> Any:
            state = self.new(prefix)
            state.update(message)
            return state

        return Hash(self.name, self.size, new)


def _normalize(name: str) -> str:
    return name.lower().translate(dict.fromkeys(b"-_/ "))


_SPELLINGS = {_normalize(name): name for name in HASH_NAMES}


@cache
def load_hash(name: str) -> Hash:
    """Get one of `HASH_NAMES`."""
    new = getattr(hashlib, name, None) or partial(hashlib.new, name)
    try:
        return Hash(name, new().digest_size, new)
    except ValueError:
        if name == "sm3":
            from pynq_driver.crypto.schemes.sm3 import Sm3

            return Hash(name, Sm3.digest_size, Sm3)
        raise InvalidArgument(f"this Python's hashlib lacks {name}") from None


def choose_hash(name: str | None, curve: Curve) -> Hash:
    """Get the hash that a user named, or the curve's default."""
    if name is None:
        return load_hash(curve.default_hash)
    if not isinstance(name, str) or _normalize(name) not in _SPELLINGS:
        raise InvalidArgument(f"unknown hash {name!r}; known: {', '.join(HASH_NAMES)}")
    return load_hash(_SPELLINGS[_normalize(name)])


def hash_of_digest(name: str | None, size: int, curve: Curve) -> Hash:
    """Find the hash that made a digest. RFC 6979 draws its nonce with the same one."""
    if size == 0:
        raise InvalidArgument("the digest is empty")
    chosen = choose_hash(name, curve)
    if name is None and size != chosen.size:
        return next((found for found in map(load_hash, HASH_NAMES) if found.size == size), chosen)
    if size != chosen.size:
        raise InvalidArgument(f"a {chosen.name} digest has {chosen.size} bytes, not {size}")
    return chosen


def as_bytes(what: str, value: BytesLike) -> bytes:
    """Check that a user gave bytes, and copy them unless they cannot change."""
    try:
        return value if type(value) is bytes else memoryview(value).tobytes()
    except (TypeError, ValueError):
        raise InvalidArgument(f"{what} must be bytes, not {type(value).__name__}") from None


def leftmost_bits(digest: bytes, curve: Curve) -> int:
    """Read as many leading bits of a digest as the order has: ECDSA's z, RFC 6979's bits2int."""
    return int.from_bytes(digest, "big") >> max(0, 8 * len(digest) - curve.order.bit_length())
