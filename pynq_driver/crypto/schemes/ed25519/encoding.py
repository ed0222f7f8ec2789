"""RFC 8032's strings, which are little-endian, as the big-endian rows that jobs are made from."""

from hashlib import sha512

from pynq_driver.common.arguments import BytesLike
from pynq_driver.crypto.formulas.edwards import PRIME, D
from pynq_driver.crypto.schemes.ed25519.routines import EVEN, ODD
from pynq_driver.crypto.schemes.family import SignatureOptions
from pynq_driver.crypto.schemes.hashes import as_bytes
from pynq_driver.errors import InvalidArgument, InvalidKey, InvalidSignature

SIZE = 32
"""Bytes in a private key, a public key, and each half of a signature."""
MOST_FILE_BYTES = 128 << 20
"""The commands' limit. A message is held whole, since signing must hash the same bytes twice."""
_MARKS = [mark.to_bytes(SIZE, "big") for mark in (EVEN, ODD)]
_ORDER_EIGHT_Y = 0x05FC536D880238B13933C6D305ACDFD5F098EFF289F4C345B027B2C28F95E826
_SMALL_ORDER_Y = {1, PRIME - 1, 0, _ORDER_EIGHT_Y, PRIME - _ORDER_EIGHT_Y}
"""Of the points of order 1, 2, 4 and 8."""
OFF_THE_CURVE = "the public key is no point of Ed25519's curve"


def as_string(name: str, value: BytesLike) -> bytes:
    """Check that a key is 32 bytes."""
    if not isinstance(value, BytesLike):
        raise InvalidKey(f"Ed25519's {name} is {SIZE} bytes, not {type(value).__name__}")
    if len(string := bytes(value)) != SIZE:
        longer = f", or {2 * SIZE} with its public key" * (name == "private key")
        raise InvalidKey(f"Ed25519's {name} is {SIZE} bytes{longer}, and this has {len(string)}")
    return string


def as_public(value: BytesLike, *, on_curve: bool = True) -> bytes:
    """Check a public key. Without `on_curve`, the one costly check is left to the caller."""
    public = as_string("public key", value)
    y = int.from_bytes(public, "little") % (1 << 255)
    if y % PRIME in _SMALL_ORDER_Y:
        raise InvalidKey("the public key has small order, so anyone could make its signatures")
    if y >= PRIME:
        raise InvalidKey("the public key's y is not below Ed25519's prime")
    # There is an x if (y^2 - 1) / (d y^2 + 1) is a square, as their product then is.
    if on_curve and pow((y * y - 1) * (D * y * y + 1), PRIME // 2, PRIME) != 1:
        raise InvalidKey(OFF_THE_CURVE)
    return public


def as_signature(value: BytesLike) -> bytes:
    """Check that a signature is 64 bytes."""
    if len(signature := as_bytes("a signature", value)) != 2 * SIZE:
        from pynq_driver.common.spelling import refusal  # Imported late, to keep start-up fast.

        wanted = f"Ed25519's R and S, as {2 * SIZE} bytes with nothing around them"
        raise InvalidSignature(refusal("signature", wanted, signature))
    return signature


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
