"""What a user's curve must satisfy. The parameters are public, so the host checks them."""

import operator
from collections.abc import Callable
from functools import partial
from itertools import islice
from math import isqrt
from typing import Any, TypeAlias

from hw.spec.polynomials import field_size
from pynq_driver.crypto.curves.number_theory import is_odd_prime, legendre, square_root
from pynq_driver.errors import InvalidCurve

Point: TypeAlias = tuple[int, int]

_MAX_BITS = 521
MAX_ORDER_BITS = _MAX_BITS + 1
"""By Hasse's bound, a group's order may be one bit longer than its field."""
_COUNTABLE_BITS = 16
_TRIAL_POINTS = 8


def field_bytes(p: int) -> int:
    """The length of an encoded element, modulo a prime or a `Polynomial`."""
    return ((field_size(p) - 1).bit_length() + 7) // 8


def as_integers(
    numbers: tuple[Any, ...], generator: Any, cofactor: Any
) -> tuple[list[int], Point, int | None]:
    """Check that a curve's parameters are integers, and give them as such."""
    try:
        x, y = map(operator.index, generator)
        cofactor = None if cofactor is None else operator.index(cofactor)
        return list(map(operator.index, numbers)), (x, y), cofactor
    except (TypeError, ValueError):
        raise InvalidCurve("curve parameters are integers, and the generator a pair") from None


def check_prime(name: str, value: int, *, above: int, max_bits: int = _MAX_BITS) -> None:
    """Raise `InvalidCurve` unless a parameter is a prime in range."""
    check_length(name, value, max_bits)
    if value <= above or not is_odd_prime(value):
        raise InvalidCurve(f"{name} must be a prime above {above}, and {value} is not")


def check_length(name: str, value: int, max_bits: int = _MAX_BITS) -> None:
    """Refuse a number that is too long.

    Before any arithmetic on it, and any message with it: Python refuses to print a long one.
    """
    if value.bit_length() > max_bits:
        raise InvalidCurve(f"{name} has {value.bit_length()} bits; the limit is {max_bits}")


def is_on_curve(point: Point, p: int, a: int, b: int) -> bool:
    """Whether both coordinates are in range and satisfy the curve's equation."""
    x, y = point
    return 0 <= x < p and 0 <= y < p and (y * y - (x * x + a) * x - b) % p == 0


def check_group(p: int, a: int, b: int, generator: Point, order: int) -> None:
    """Raise `InvalidCurve` unless the generator lies on the curve and has this order."""
    if (4 * a**3 + 27 * b**2) % p == 0:
        raise InvalidCurve("the curve is singular: 4a^3 + 27b^2 is 0 modulo p")
    if not is_on_curve(generator, p, a, b):
        raise InvalidCurve("the generator is not on the curve")
    if _multiply(order, generator, p, a) is not None:
        raise InvalidCurve(f"the generator's order is not {order}")


def settle_cofactor(p: int, a: int, b: int, order: int, stated: int | None) -> int:
    """Derive the cofactor where it is determined, and hold a stated one to what is known."""
    hasse_bound = isqrt(4 * p)
    least, most = -(-(p + 1 - hasse_bound) // order), (p + 1 + hasse_bound) // order
    if least < most and p.bit_length() <= _COUNTABLE_BITS:
        points = p + 1 + sum(legendre((x * x + a) * x + b, p) for x in range(p))
        least = most = points // order
    if least == most:
        if stated not in (None, least):
            raise InvalidCurve(f"the cofactor is {least}, not {stated}")
        return least
    if stated is None:
        raise InvalidCurve("the order is too small to determine the cofactor: pass cofactor=")
    lifted = ((x, square_root((x * x + a) * x + b, p)) for x in range(p))
    trials = islice(((x, y) for x, y in lifted if y is not None), _TRIAL_POINTS)
    if not least <= stated <= most or any(_multiply(stated * order, t, p, a) for t in trials):
        raise InvalidCurve(f"the cofactor is not {stated}")
    return stated


def add_points(first: Point | None, second: Point | None, p: int, a: int) -> Point | None:
    """Add two points on the host's integers. None is infinity."""
    if first is None or second is None:
        return first or second
    (x1, y1), (x2, y2) = first, second
    if x1 != x2:
        slope = (y2 - y1) * pow(x2 - x1, -1, p) % p
    elif (y1 + y2) % p:
        slope = (3 * x1 * x1 + a) * pow(2 * y1, -1, p) % p
    else:
        return None
    x3 = (slope * slope - x1 - x2) % p
    return x3, (slope * (x1 - x3) - y1) % p


def multiple(k: int, point: Point, add: Callable[..., Point | None]) -> Point | None:
    """Double and add, under the group law `add`."""
    total = None
    for bit in f"{k:b}":
        total = add(total, total)
        if bit == "1":
            total = add(total, point)
    return total


def _multiply(k: int, point: Point, p: int, a: int) -> Point | None:
    return multiple(k, point, partial(add_points, p=p, a=a))
