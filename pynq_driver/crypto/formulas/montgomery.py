"""Montgomery's ladder on the u coordinate alone, as X25519 uses it. It takes constant time."""

from typing import NamedTuple

from pynq_driver.crypto.formulas.faults import Fault
from pynq_driver.crypto.formulas.redundancy import agreed, twice
from pynq_driver.engine.compiler.language import Element, Word, fault_unless, repeat, select


class Neighbours(NamedTuple):
    """Two multiples of a point that differ by that point, each with u = x / z."""

    lower_x: Element
    lower_z: Element
    upper_x: Element
    upper_z: Element
    witness: Element
    """The product of the x of every double so far.

    One zero sum can turn the pair into (0, 0) and P + (0, 0). These differ by P, and so the ladder
    would go on from them unnoticed. It leaves a zero here, as otherwise only a small order does.
    """


def first_neighbours(k: Word, bits: int, u: Element, a24: int, scale: Element) -> Neighbours:
    """The multiples for the first two of k's bits, in coordinates times `scale`, which is not zero.

    The highest bit must be set. These steps hold the point itself, so a fault that puts infinity
    beside it would leave a valid pair. They are therefore taken twice.
    """
    start = Neighbours(scale, u.field(0), u * scale, scale, u.field(1))
    first, second = (climb(start, k, range(bits - 2, bits), u, a24) for _ in range(2))
    return Neighbours(*map(agreed, first, second))


def climb(start: Neighbours, k: Word, bits: range, u: Element, a24: int) -> Neighbours:
    """Take these bits of k into the multiples of u's point, at 11 products for each.

    On the curve v^2 = u^3 + A u^2 + u, `a24` is (A - 2) / 4.
    """

    def open_step(doubles_second: Word, *points: Element) -> tuple[Element, ...]:
        x2, z2, x3, z3, witness = points
        a, b, c, d = x2 + z2, x2 - z2, x3 + z3, x3 - z3
        da, cb = d * a, c * b
        plus, minus = select(doubles_second, c, a), select(doubles_second, d, b)
        aa, bb = plus * plus, minus * minus
        difference, total = da - cb, da + cb
        return aa, bb, difference, total * total, witness

    def close_step(*state: Element) -> tuple[Element, ...]:
        """The double, the sum and the witness."""
        aa, bb, difference, sum_x, witness = state
        e, square = aa - bb, difference * difference
        factor, double_x, sum_z = e * a24 + aa, aa * bb, u * square
        return double_x, e * factor, sum_x, sum_z, witness * double_x

    # A turn runs from the middle of one step to the middle of the next, where products are ready.
    def turn(*state: Element) -> tuple[Element, ...]:
        return open_step(k.digit(1, step=1, offset=bits[0], mirrored=True), *close_step(*state))

    last = close_step(*repeat(len(bits) - 1, turn, *open_step(k.bit(bits[-1]), *start)))
    odd, swapped = k.bit(bits[0]), last[2:4] + last[:2]
    ordered = [select(odd, *pair) for pair in zip(swapped, last[:4], strict=True)]
    return Neighbours._make([*ordered, last[4]])


def checked_lower_u(multiples: Neighbours, u: Element, a: int) -> Word:
    """The lower multiple's u, with a fault unless the two multiples still differ by u's point.

    On the curve v^2 = u^3 + a u^2 + u and on its twist alike, the u of the sum and of the
    difference of two points are the roots of a quadratic. Infinity gives zero, with no check.
    """
    lower_x, lower_z, x, z, witness = multiples
    take_inverse = lower_z.start_inverse()
    at_infinity, xx, xz, zz = lower_z.is_zero(), x * x, x * z, z * z
    scale = take_inverse()
    lower = lower_x * scale
    product, gap = u * lower, u - lower
    middle = (u + lower) * (product + 1) + product * (2 * a)
    quadratic = gap * gap * xx - 2 * middle * xz + (product - 1) * (product - 1) * zz
    found = twice(lambda: (lower_x * scale).residue())
    is_sound = quadratic.is_zero() & ~witness.is_zero()
    fault_unless(select(at_infinity, found.equals(0), is_sound), Fault.CORRUPT)
    return found
