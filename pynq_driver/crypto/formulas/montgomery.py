"""Montgomery's ladder on the u coordinate alone, as X25519 uses it. It takes constant time."""

from typing import NamedTuple

from pynq_driver.crypto.formulas.faults import Fault
from pynq_driver.crypto.formulas.redundancy import twice
from pynq_driver.engine.compiler.language import Element, Word, fault_unless, repeat, select


class Neighbours(NamedTuple):
    """Two multiples of a point that differ by that point, each with u = x / z."""

    lower_x: Element
    lower_z: Element
    upper_x: Element
    upper_z: Element


def first_neighbours(u: Element, scale: Element | int = 1) -> Neighbours:
    """Infinity and the point, in coordinates times `scale`, which is not zero."""
    z = u.field(scale)
    return Neighbours(z, u.field(0), u * z, z)


def climb(start: Neighbours, k: Word, bits: int, u: Element, a24: int) -> Neighbours:
    """Take k's low `bits` bits into the multiples of u's point, at 10 products for each.

    On the curve v^2 = u^3 + A u^2 + u, `a24` is (A - 2) / 4.
    """

    def open_step(doubles_second: Word, *points: Element) -> tuple[Element, ...]:
        x2, z2, x3, z3 = points
        a, b, c, d = x2 + z2, x2 - z2, x3 + z3, x3 - z3
        da, cb = d * a, c * b
        plus, minus = select(doubles_second, c, a), select(doubles_second, d, b)
        aa, bb = plus * plus, minus * minus
        difference, total = da - cb, da + cb
        return aa, bb, difference, total * total

    def close_step(*state: Element) -> tuple[Element, ...]:
        """The double, and then the sum."""
        aa, bb, difference, sum_x = state
        e, square = aa - bb, difference * difference
        factor, double_x, sum_z = e * a24 + aa, aa * bb, u * square
        return double_x, e * factor, sum_x, sum_z

    # A turn runs from the middle of one step to the middle of the next, where products are ready.
    def turn(*state: Element) -> tuple[Element, ...]:
        return open_step(k.digit(1, step=1, mirrored=True), *close_step(*state))

    last = close_step(*repeat(bits - 1, turn, *open_step(k.bit(bits - 1), *start)))
    odd, swapped = k.bit(0), last[2:] + last[:2]
    return Neighbours(*(select(odd, *pair) for pair in zip(swapped, last, strict=True)))


def checked_lower_u(multiples: Neighbours, u: Element, a: int) -> Word:
    """The lower multiple's u, with a fault unless the two multiples still differ by u's point.

    On the curve v^2 = u^3 + a u^2 + u and on its twist alike, the u of the sum and of the
    difference of two points are the roots of a quadratic. Infinity gives zero, with no check.
    """
    lower_x, lower_z, x, z = multiples
    take_inverse = lower_z.start_inverse()
    at_infinity, xx, xz, zz = lower_z.is_zero(), x * x, x * z, z * z
    scale = take_inverse()
    lower = lower_x * scale
    product, gap = u * lower, u - lower
    middle = (u + lower) * (product + 1) + product * (2 * a)
    quadratic = gap * gap * xx - 2 * middle * xz + (product - 1) * (product - 1) * zz
    found = twice(lambda: (lower_x * scale).residue())
    fault_unless(select(at_infinity, found.equals(0), quadratic.is_zero()), Fault.CORRUPT)
    return found
