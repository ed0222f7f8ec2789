"""RFC 8032's strings, which are little-endian, as the big-endian rows that jobs are made from."""

from hashlib import sha512

from pynq_driver.common.arguments import BytesLike
from pynq_driver.crypto.schemes.ed25519.routines import EVEN, ODD
from pynq_driver.crypto.schemes.family import SignatureOptions
from pynq_driver.crypto.schemes.hashes import as_bytes
from pynq_driver.errors import InvalidArgument, InvalidKey

SIZE = 32
"""Bytes in a private key, a public key, and each half of a signature."""
MOST_FILE_BYTES = 128 << 20
"""The commands' limit. A message is held whole, since signing must hash the same bytes twice."""
_MARKS = [mark.to_bytes(SIZE, "big") for mark in (EVEN, ODD)]


def as_string(name: str, value: BytesLike) -> bytes:
    """Check that a key is 32 bytes."""
    if not isinstance(value, BytesLike) or len(string := bytes(value)) != SIZE:
        raise InvalidKey(f"Ed25519's {name} is {SIZE} bytes")
    return string


def hashed(prefix: bytes, message: BytesLike) -> bytes:
    """Give the row of SHA-512(prefix, message), read as a number."""
    state = sha512(prefix)
    try:
        state.update(message)
    except (TypeError, ValueError, BufferError):
        state.update(as_bytes("a message", message))
    return state.digest()[::-1]


def point_row(encoded: bytes) -> bytes:
    """Take an encoded point to its y and its mark."""
    return bytes([encoded[-1] & 0x7F]) + encoded[-2::-1] + _MARKS[encoded[-1] >> 7]


def encoded_point(row: bytes) -> bytes:
    """Take a y and a mark to the point's encoding."""
    return row[SIZE - 1 : 0 : -1] + bytes([row[0] | (row[-1] == ODD) << 7])


def check_options(options: SignatureOptions) -> None:
    """Refuse the keywords that would mean another scheme than pure Ed25519."""
    name = options.hash
    if name is not None and str(name).lower().replace("-", "") != "sha512":
        raise InvalidArgument(f"Ed25519 always hashes with SHA-512, so it cannot use {name!r}")
    if options.format not in ("der", "raw"):
        raise InvalidArgument(f"Ed25519's signatures are 64 bytes, and not {options.format!r}")
    if options.low_s:
        raise InvalidArgument("low_s is for ECDSA: an Ed25519 signature has only one S")
    if options.id is not None:
        raise InvalidArgument("id is for SM2: Ed25519 has none")
