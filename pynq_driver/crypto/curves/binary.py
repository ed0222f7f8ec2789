"""Curves over GF(2^m). Parameters and compressed points are public, so the host handles them."""

from math import isqrt

from hw.spec.polynomials import Polynomial
from pynq_driver.crypto.curves.checks import Point, as_integers, check_length, check_prime, multiple
from pynq_driver.crypto.curves.curve import Curve
from pynq_driver.errors import InvalidCurve

_MAX_DEGREE = 571


class BinaryCurve(Curve):
    """y^2 + xy = x^3 + ax^2 + b over GF(2^m), with a generator of odd prime order.

    Bit i of `polynomial`, of a coefficient or of a coordinate goes with x^i. `p` holds the
    polynomial. The order must be large enough to determine the cofactor.
    """

    p: Polynomial
    binary = True

    def __init__(
        self,
        *,
        polynomial: int,
        a: int,
        b: int,
        generator: Point,
        order: int,
        cofactor: int | None = None,
        name: str | None = None,
    ) -> None:
        (p, a, b, order), generator, cofactor = as_integers(
            (polynomial, a, b, order), generator, cofactor
        )
        p = Polynomial(p)
        check_field(p, a, b)
        check_prime("the order", order, above=2, max_bits=_MAX_DEGREE)
        check_length("the cofactor", cofactor or 0, _MAX_DEGREE)
        size, hasse_bound = 1 << p.degree, isqrt(4 << p.degree)
        # Every such curve has a point of order 2, so the cofactor is even.
        derived = (size + 1 + hasse_bound) // order & ~1
        name = name or f"a custom curve over GF(2^{p.degree})"
        vars(self).update(
            p=p, a=a, b=b, generator=generator, order=order, cofactor=derived, name=name, oid=None
        )
        if not self.contains(generator):
            raise InvalidCurve("the generator is not on the curve")
        if multiple(order, generator, self._add) is not None:
            raise InvalidCurve(f"the generator's order is not {order}")
        if (derived - 2) * order >= size + 1 - hasse_bound:
            raise InvalidCurve("the order is too small to determine the cofactor")
        if cofactor not in (None, derived):
            raise InvalidCurve(f"the cofactor is {derived}, not {cofactor}")

    def contains(self, point: Point) -> bool:
        """Whether both coordinates have at most m bits and satisfy the curve's equation."""
        (x, y), times = point, self.p.multiply
        if (x | y) >> self.p.degree:
            return False
        return times(y, y ^ x) == times(times(x, x), x ^ self.a) ^ self.b

    def negate(self, point: Point) -> Point:
        """Give the opposite of a point of the curve."""
        x, y = point
        return x, x ^ y

    def _add(self, first: Point | None, second: Point | None) -> Point | None:
        if first is None or second is None:
            return first or second
        if first == self.negate(second):
            return None
        (x1, y1), (x2, y2), p = first, second, self.p
        if x1 != x2:
            slope = p.multiply(y1 ^ y2, p.invert(x1 ^ x2))
        else:
            slope = x1 ^ p.multiply(y1, p.invert(x1))
        x3 = p.multiply(slope, slope) ^ slope ^ x1 ^ x2 ^ self.a
        return x3, p.multiply(slope, x1 ^ x3) ^ x3 ^ y1

    def __repr__(self) -> str:
        if self.oid:
            return super().__repr__()
        return (
            f"BinaryCurve(polynomial={self.p:#x}, a={self.a}, b={self.b}, "
            f"generator={self.generator}, order={self.order})"
        )


def check_field(p: Polynomial, a: int, b: int) -> None:
    """Raise `InvalidCurve` unless the polynomial and coefficients make a binary curve."""
    if p < 0 or not 2 <= p.degree <= _MAX_DEGREE:
        raise InvalidCurve(f"the polynomial must have a degree from 2 to {_MAX_DEGREE}")
    # x^(2^i) + x is the product of the irreducible polynomials whose degree divides i.
    power = x = 0b10
    for _ in range(p.degree // 2):
        power = p.multiply(power, power)
        if not p.invert(power ^ x):
            raise InvalidCurve("the polynomial is not irreducible")
    if (a | b) >> p.degree:
        raise InvalidCurve(f"a and b must have at most {p.degree} bits, and not be negative")
    if b == 0:
        raise InvalidCurve("the curve is singular: b is 0")


def y_bit(point: Point, p: Polynomial) -> int:
    """What SEC 1 keeps of y in a compressed point: the low bit of y / x."""
    x, y = point
    return 0 if (x | y) >> p.degree else p.multiply(y, p.invert(x)) & 1


def recover_y(x: int, bit: int, p: Polynomial, a: int, b: int) -> int | None:
    """The y that has this x and `y_bit`, or None if there is none."""
    if x >> p.degree:
        return None
    if x == 0:
        # Squaring m times changes nothing, so m - 1 times gives the square root.
        for _ in range(p.degree - 1):
            b = p.multiply(b, b)
        return None if bit else b
    ratio = _solve_quadratic(x ^ a ^ p.multiply(b, p.invert(p.multiply(x, x))), p)
    return None if ratio is None else p.multiply(x, ratio & ~1 | bit)


def _solve_quadratic(value: int, p: Polynomial) -> int | None:
    """A z with z^2 + z = value, from the first power of x whose trace is 1."""
    # By Newton's identities: x^0 if m is odd, else the least odd i with a term x^(m - i).
    exponent = 0 if p.degree % 2 else min(p.degree - each for each in p.exponents if each % 2)
    z, trace = 0, 1 << exponent
    for _ in range(p.degree - 1):
        square = p.multiply(trace, trace)
        z, trace = p.multiply(z, z) ^ p.multiply(square, value), square ^ 1 << exponent
    return z if p.multiply(z, z) ^ z == value else None
