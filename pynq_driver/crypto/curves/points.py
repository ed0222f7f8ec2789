"""Points as users give them: a pair of integers, or SEC 1 bytes."""

import operator
from typing import Any

from hw.spec.polynomials import Polynomial
from pynq_driver.common.arguments import BytesLike
from pynq_driver.crypto.curves import Curve, binary
from pynq_driver.crypto.curves.checks import Point, field_bytes
from pynq_driver.crypto.curves.number_theory import square_root
from pynq_driver.errors import InvalidKey

# SEC 1's first byte. The low bit of the compressed and hybrid forms tells y from -y.
_INFINITY, _COMPRESSED, _UNCOMPRESSED, _HYBRID = 0, 2, 4, 6


def pack_point(curve: Curve, point: Point) -> bytes:
    """x and y side by side."""
    x, y = point
    size = curve.field_bytes
    return x.to_bytes(size, "big") + y.to_bytes(size, "big")


def encode_point(curve: Curve, point: Point, *, compressed: bool = False) -> bytes:
    """Write a point in SEC 1's encoding."""
    packed = pack_point(curve, point)
    if compressed:
        return bytes([_COMPRESSED | _y_bit(point, curve.p)]) + packed[: curve.field_bytes]
    return bytes([_UNCOMPRESSED]) + packed


def encoded_length(curve: Curve, data: bytes) -> int:
    """How long the point at the start of `data` is, by its first byte."""
    compressed = data and data[0] & ~1 == _COMPRESSED
    return 1 + curve.field_bytes * (1 if compressed else 2)


def decode_point(data: bytes, p: int, a: int, b: int) -> Point:
    """The coordinates that the bytes hold. The caller checks them against the curve."""
    size = field_bytes(p)
    if data == bytes([_INFINITY]):
        raise InvalidKey("the point at infinity is not a public key")
    if len(data) not in (1 + size, 1 + 2 * size):
        hint = "; bare x and y need the byte 04 before them" if len(data) == 2 * size else ""
        raise InvalidKey(
            f"a point on this curve has {1 + size} or {1 + 2 * size} bytes, not {len(data)}{hint}"
        )
    form, odd = data[0] & ~1, data[0] & 1
    x, y = int.from_bytes(data[1 : 1 + size], "big"), int.from_bytes(data[1 + size :], "big")
    if len(data) > 1 + size:
        if data[0] == _UNCOMPRESSED or (form == _HYBRID and _y_bit((x, y), p) == odd):
            return x, y
    elif form == _COMPRESSED:
        root = _recover_y(x, odd, p, a, b)
        if root is None:
            raise InvalidKey("the compressed point is not on the curve")
        return x, root
    raise InvalidKey("the point's first byte does not fit the rest of it")


def _y_bit(point: Point, p: int) -> int:
    return binary.y_bit(point, p) if isinstance(p, Polynomial) else point[1] & 1


def _recover_y(x: int, odd: int, p: int, a: int, b: int) -> int | None:
    if isinstance(p, Polynomial):
        return binary.recover_y(x, odd, p, a, b)
    root = square_root((x * x + a) * x + b, p)
    return root if root is None or root & 1 == odd else p - root


def as_point(curve: Curve, value: Any) -> Point:
    """The affine point of the curve that `value` stands for."""
    if isinstance(value, BytesLike):
        x, y = decode_point(bytes(value), curve.p, curve.a, curve.b)
    else:
        try:
            x, y = map(operator.index, value)
        except (TypeError, ValueError):
            raise InvalidKey(
                f"expected a public point on {curve.name}, as two integers or SEC 1 bytes, "
                f"and got {type(value).__name__}"
            ) from None
    if not curve.contains((x, y)):
        raise InvalidKey(f"the point is not on {curve.name}")
    return x, y
