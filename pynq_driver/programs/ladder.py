"""Constant-time multiples of any point."""

from pynq_driver.compiler.language import Element, Field, Word, repeat, select
from pynq_driver.curves import Curve
from pynq_driver.programs import binary
from pynq_driver.programs.generator_table import generator_table
from pynq_driver.programs.points import Affine, Projective, add, choose, infinity, lift

SMALLEST_REGULAR_ORDER = 5
"""Below this, every scalar is one of the fast methods' special cases."""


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
        return _prime_order_multiple(curve, Field(curve.order)(scalar), point, scale)
    return _any_order_multiple(curve, scalar, bits, point, scale)


def generator_by_ladder(curve: Curve, k: Element, scale: Element | int = 1) -> Projective:
    """k * generator, with no table."""
    generator = Affine(*map(Field(curve.p), curve.generator))
    return multiple(curve, k.residue(), curve.order.bit_length(), generator, scale)


def double_multiple(
    curve: Curve, of_generator: Element, of_key: Element, key: Affine
) -> Projective:
    """of_generator * generator + of_key * key, for a key in the generator's group."""
    table = generator_table(curve)
    fixed = table.multiple(of_generator) if table else generator_by_ladder(curve, of_generator)
    return add(curve, multiple(curve, of_key.residue(), curve.order.bit_length(), key), fixed)


def _prime_order_multiple(
    curve: Curve, k: Element, point: Affine, scale: Element | int
) -> Projective:
    # The ladder meets infinity for k = 0, 1, -1 and -2 alone. It computes 2P for those.
    zero, one, minus_one, minus_two = ((k - value).is_zero() for value in (0, 1, -1, -2))
    unit = one | minus_one
    regular = select(zero | unit | minus_two, k.field(2), k)
    low = (regular - (1 << curve.order.bit_length())).residue()
    result = co_z_ladder(curve, low, point, scale)
    x, y, z = choose(unit, lift(point), result)
    signed = Projective(x, select(minus_one | minus_two, -y, y), z)
    return choose(zero, infinity(curve), signed)


def co_z_ladder(curve: Curve, low: Word, point: Affine, scale: Element | int = 1) -> Projective:
    """Hamburg's ladder (TCHES 2020), three multiplications deep for each bit.

    The scalar is `low` plus the power of two above the order, so it always starts from P and 2P.
    It holds two neighbouring multiples over one Jacobian Z: S, the last step's sum, and T, its
    double. Their X counts from the base point's, and their Y is doubled, with opposite signs.
    Z is carried along, since recovering it afterwards divides by the base point's x.
    """
    squared = scale * scale
    x, y = point.x * squared, point.y * (squared * scale)
    bits = curve.order.bit_length()

    def step(*state: Element) -> tuple[Element, ...]:
        xs, ys, xt, yt, gap, gap_squared, z = state
        doubles_s = low.digit(1, step=1, mirrored=True)
        yr = select(doubles_s, ys, yt)
        xr = select(doubles_s, xs, xt) * gap_squared
        xq = select(doubles_s, xt, xs) * gap_squared
        cross, square = ys * yt, yr * yr
        j = xr - cross
        v = square * (xq - cross)
        next_gap = xr * j + v
        next_xs = square * cross
        next_ys = (j * cross + v) * square
        next_yt = (j + xr - square) * next_gap + next_ys
        next_z = z * gap * yr
        return next_xs, next_ys, next_gap + next_xs, next_yt, next_gap, next_gap * next_gap, next_z

    z = 2 * y
    zz = z * z
    slope = 3 * (x * x) + curve.a * (squared * squared)
    x_double = slope * slope - 3 * x * zz
    y_point = zz * zz
    y_double = 2 * slope * x_double + y_point
    start = (x_double, y_double, x.field(0), y_point, -x_double, x_double * x_double, z * scale)
    xs, ys, xt, yt, _, _, z = repeat(bits, step, *start)

    odd = low.digit(1)
    # Every step negates both Y.
    half = pow(2 if bits % 2 == 0 else -2, -1, curve.p)
    zz = z * z
    x = select(odd, xs, xt) + point.x * zz
    return Projective(x * z, select(odd, -ys, yt) * half, zz * z)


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
    result = Projective(*repeat(bits, step, *start)[:3])
    # The ladder's two points differ by the base point, so one of order 2 defeats the addition.
    return choose(point.y.is_zero(), choose(scalar.digit(1), lift(point), infinity(curve)), result)
