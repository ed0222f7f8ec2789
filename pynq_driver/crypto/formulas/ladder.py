"""Constant-time multiples of any point."""

from functools import partial
from typing import Any, NamedTuple

from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.formulas import binary
from pynq_driver.crypto.formulas.faults import Fault
from pynq_driver.crypto.formulas.generator_table import PendingSum, generator_table
from pynq_driver.crypto.formulas.points import Affine, Projective, add, choose, infinity, lift
from pynq_driver.crypto.formulas.redundancy import check_finite, opposite, twice
from pynq_driver.engine.compiler.language import (
    Element,
    Field,
    Word,
    fault_if,
    repeat,
    select,
    target,
)
from pynq_driver.engine.compiler.routine import Target

SMALLEST_REGULAR_ORDER = 5
"""Below this, every scalar is one of the fast methods' special cases."""
_REGISTERS_FOR_BOTH = 64
"""Enough for the ladder and the generator's sum at once, in any order."""


def has_regular_order(curve: Curve) -> bool:
    """Whether `co_z_ladder` serves the curve."""
    return curve.cofactor == 1 and curve.order >= SMALLEST_REGULAR_ORDER


def multiple(
    curve: Curve, scalar: Word, bits: int, point: Affine, scale: Element | int = 1
) -> Projective:
    """scalar * point, for any point of the curve and any scalar of `bits` bits.

    The work starts from a Z of `scale`, which is not zero. Binary curves have no Z to scale.
    """
    if curve.binary:
        return Projective(*binary.multiple(curve, scalar, bits, *point))
    if has_regular_order(curve):
        return _prime_order_multiple(curve, twice(lambda: Field(curve.order)(scalar)), point, scale)
    return _any_order_multiple(curve, scalar, bits, point, scale)


def generator_by_ladder(curve: Curve, k: Element, scale: Element | int = 1) -> Projective:
    """k * generator, with no table."""
    generator = Affine(*map(Field(curve.p), curve.generator))
    return multiple(curve, twice(k.residue), curve.order.bit_length(), generator, scale)


def double_multiple(
    curve: Curve, of_generator: Element, of_key: Element, key: Affine
) -> Projective:
    """of_generator * generator + of_key * key, for a key in the generator's group."""
    table, chosen = generator_table(curve), target()
    pending = table.begin(of_generator) if table else None
    # A lone job's ladder leaves the multiplier mostly idle. A group's leaves no gap to fill.
    if has_regular_order(curve) and not curve.binary and chosen and _has_gaps(chosen):
        variable = _prime_order_multiple(curve, of_key, key, 1, pending)
    else:
        variable = multiple(curve, twice(of_key.residue), curve.order.bit_length(), key)
    fixed = pending.finish() if pending else generator_by_ladder(curve, of_generator)
    return add(curve, variable, fixed)


def _has_gaps(chosen: Target) -> bool:
    return chosen.contexts == 1 and chosen.core.registers >= _REGISTERS_FOR_BOTH


def _prime_order_multiple(
    curve: Curve, k: Element, point: Affine, scale: Element | int, beside: PendingSum | None = None
) -> Projective:
    # The ladder meets infinity for k = 0, 1, -1 and -2 alone. It computes 2P for those.
    order, top, residue = curve.order, 1 << curve.order.bit_length(), twice(k.residue)
    zero, one, minus_one, minus_two = (residue.equals(value % order) for value in (0, 1, -1, -2))
    unit = one | minus_one
    usual = twice(lambda: (k - top).residue())
    low = select(zero | unit | minus_two, Word.constant((2 - top) % order), usual)
    result = co_z_ladder(curve, low, point, scale, beside)
    check_finite(result.z)
    x, y, z = choose(unit, lift(point), result)
    signed = Projective(x, select(minus_one | minus_two, opposite(y), y), z)
    return choose(zero, infinity(curve), signed)


def co_z_ladder(
    curve: Curve,
    low: Word,
    point: Affine,
    scale: Element | int = 1,
    beside: PendingSum | None = None,
) -> Projective:
    """Hamburg's ladder (TCHES 2020): 11 products for each bit, three deep, in constant time.

    The scalar is `low` plus the power of two above the order, so it always starts from P and 2P.
    It holds two neighbouring multiples over one Jacobian Z, which it never computes. Its first
    turns also take the steps of a sum `beside` it.
    """
    squared = scale * scale
    x, y = point.x * squared, point.y * (squared * scale)
    bits = curve.order.bit_length()

    z = 2 * y
    zz = z * z
    slope = 3 * (x * x) + curve.a * (squared * squared)
    x_double = slope * slope - 3 * x * zz
    y_point = zz * zz
    y_double = 2 * slope * x_double + y_point
    start = _Pair(x_double, y_double, x.field(0), y_point, x_double * x_double)

    # A turn ends with the next bit's first selection, so that the next opens with a product.
    def choose_next(pair: _Pair, offset: int = 0) -> tuple[Any, ...]:
        doubles_s = low.digit(1, step=1, offset=offset, mirrored=True)
        return (doubles_s, select(doubles_s, pair.xt, pair.xs), *pair)

    def turn(*state: Any, offset: int = 0) -> tuple[Any, ...]:
        return choose_next(_ladder_step(*state)[0], offset)

    turns = bits - 1
    state = choose_next(start, turns)
    if beside:
        turns -= beside.turns
        state = beside.run_beside(partial(turn, offset=turns), *state)
    last, twice_slope = _ladder_step(*repeat(turns, turn, *state))
    return _recovered(curve, point, last, twice_slope, low.digit(1))


class _Pair(NamedTuple):
    """S, the last step's sum, and T, its double, with signs that put them on a line with P.

    Their X counts from P's, and their Y is doubled.
    """

    xs: Element
    ys: Element
    xt: Element
    yt: Element
    gap_squared: Element
    """(xt - xs)^2"""


def _ladder_step(doubles_s: Word, x_other: Element, *pair: Element) -> tuple[_Pair, Element]:
    """The next pair, and twice the slope of its line.

    In this order, a group of six jobs gives the multiplier a product in every cycle.
    """
    xs, ys, xt, yt, gap_squared = pair
    xq = x_other * gap_squared
    cross = ys * yt
    yr = select(doubles_s, ys, yt)
    square = yr * yr
    xr = select(doubles_s, xs, xt) * gap_squared
    v = square * (xq - cross)
    next_xs = square * cross
    j = xr - cross
    u = j * cross + v
    gap = xr * j + v
    twice_slope = xr - square + j
    next_ys = u * square
    next_gap_squared = gap * gap
    next_yt = twice_slope * gap + next_ys
    return _Pair(next_xs, next_ys, gap + next_xs, next_yt, next_gap_squared), twice_slope


def _recovered(
    curve: Curve, point: Affine, pair: _Pair, twice_slope: Element, odd: Word
) -> Projective:
    """S if the scalar is odd, and else T. Z follows from the line through them and P."""
    xs, ys, xt, yt, _ = pair
    half, third = (pow(number, -1, curve.p) for number in (2, 3))
    slope = twice_slope * half
    y_point = ys - twice_slope * xs
    # The line meets the curve where X is 0, xs and xt. These are the sum and product of roots.
    thrice_x = slope * slope - xs - xt
    if curve.a:
        # Z is a Z^4 over y Z^3, times y / a. Going by x Z^2 would fail for a point with x = 0.
        a_scaled = xs * xt + slope * y_point - thrice_x * (thrice_x * third)
        z_above, z_below = a_scaled * (2 * point.y), y_point * curve.a
        above, below = z_above * z_above, z_below * z_below
    else:
        # Here a point with x = 0 has order 3, which a regular order rules out.
        above, below = thrice_x, 3 * point.x
    # One zero product in the last step can leave P itself, which no regular scalar gives.
    gap = select(odd, xs, xt)
    fault_if(gap.is_zero(), Fault.CORRUPT)
    x = gap * below + point.x * above
    # The line holds -S, T and S - T, or their opposites. S - T is -P just if the scalar is odd.
    return Projective(x * y_point, select(odd, ys, yt) * point.y * above, above * y_point)


def _any_order_multiple(
    curve: Curve, scalar: Word, bits: int, point: Affine, scale: Element | int
) -> Projective:
    """Montgomery's ladder on complete additions, for points whose order is not known."""

    def step(*state: Element) -> tuple[Element, ...]:
        lower, upper = Projective(*state[:3]), Projective(*state[3:])
        bit = scalar.digit(1, step=1)
        doubled = choose(bit, upper, lower)
        total, double = add(curve, lower, upper), add(curve, doubled, doubled)
        return (*choose(bit, total, double), *choose(bit, double, total))

    start = (value * scale for value in (*infinity(curve), *lift(point)))
    ended = repeat(bits, step, *start)
    result, above = Projective(*ended[:3]), Projective(*ended[3:])
    # The ladder's two points differ by the base point, so one of order 2 defeats the addition.
    has_order_two = twice(point.y.is_zero)
    # A fault can lead to infinity, which is on the curve. The point above it must then be the base.
    at_base = above.x.equals(point.x * above.z) & ~above.z.is_zero()
    fault_if(result.z.is_zero() & ~(at_base | has_order_two), Fault.CORRUPT)
    return choose(has_order_two, choose(scalar.digit(1), lift(point), infinity(curve)), result)
