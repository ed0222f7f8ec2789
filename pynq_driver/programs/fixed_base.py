"""Constant-time multiples of the generator, from a table and with no doubling."""

from functools import lru_cache

from pynq_driver.compiler.graph import Table
from pynq_driver.compiler.language import Element, Field, repeat, select
from pynq_driver.curves import Curve
from pynq_driver.curves.checks import Point, add_points
from pynq_driver.programs.ladder import SMALLEST_REGULAR_ORDER, multiple
from pynq_driver.programs.points import Affine, Projective, add, lift

_TABLE_ENTRIES = 1792
"""What a generator's table may take, leaving room for the programs' constants."""
_WIDTHS = (5, 4, 3, 2)


def add_generator_multiple(curve: Curve, start: Projective, k: Element) -> Projective:
    """start + k * generator, for a start in the generator's group."""
    field = Field(curve.p)
    if curve.binary or curve.order < SMALLEST_REGULAR_ORDER:
        generator = Affine(*map(field, curve.generator))
        return add(curve, start, multiple(curve, k.residue(), curve.order.bit_length(), generator))

    width, xs, ys = _generator_table(curve)
    windows = _windows(curve, width)
    # Reading each bit of this as +1 or -1 gives k. So every digit is odd, and none is zero.
    signs = ((k + ((1 << width * windows) - 1)) * pow(2, -1, curve.order)).residue()

    def step(*total: Element) -> Projective:
        index = signs.digit(width - 1, step=width, mirrored=True)
        positive = signs.digit(1, step=width, offset=width - 1)
        x, y = field.lookup(xs, index), field.lookup(ys, index)
        return add(curve, Projective(*total), lift(Affine(x, select(positive, y, -y))))

    return Projective(*repeat(windows, step, *start))


def _windows(curve: Curve, width: int) -> int:
    return -(-curve.order.bit_length() // width)


@lru_cache(maxsize=32)
def _generator_table(curve: Curve) -> tuple[int, Table, Table]:
    """Each window's odd multiples, largest first. They are public constants of the curve."""
    width = next(
        width
        for width in _WIDTHS
        # A digit as large as the order could be infinity, which has no coordinates.
        if 1 << width <= curve.order and _windows(curve, width) << width <= _TABLE_ENTRIES
    )

    def total(first: Point, second: Point) -> Point:
        point = add_points(first, second, curve.p, curve.a)
        assert point is not None
        return point

    points: list[Point] = []
    base = curve.generator
    for _ in range(_windows(curve, width)):
        double = total(base, base)
        row = [base]
        while len(row) < 1 << width - 1:
            row.append(total(row[-1], double))
        base = total(row[-1], base)
        points += reversed(row)
    xs, ys = zip(*points, strict=True)
    return width, Table(xs, width - 1), Table(ys, width - 1)
