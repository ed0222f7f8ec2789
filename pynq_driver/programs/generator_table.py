"""Sums from a table of the generator's multiples, in constant time and with no doubling.

A scalar is cut into windows, and each bit is read as +1 or -1. So every window's digit is odd,
none is zero, and the table holds only the positive ones.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from pynq_driver.compiler.graph import Table
from pynq_driver.compiler.language import Element, Field, Word, repeat, select, target
from pynq_driver.curves import Curve
from pynq_driver.curves.checks import Point, add_points
from pynq_driver.programs.points import Affine, Projective, add, lift

_WIDTHS = (5, 4, 3, 2)
_SOFTWARE_ENTRIES = 2048
_CONSTANTS = 48
"""Entries that are always left for a program's constants. A large table leaves an eighth."""
_FEWEST_CHAINED = 3
"""With fewer whole windows, the cheaper additions have no loop to run in."""


class PendingSum:
    """A sum with `turns` of its `step` still to take. Another loop may take them in its own."""

    def __init__(
        self,
        turns: int,
        step: Callable[..., tuple[Element, ...]],
        state: tuple[Element, ...],
        close: Callable[..., Projective],
    ) -> None:
        self.turns, self._step, self._state, self._close = turns, step, state, close

    def run_beside(self, step: Callable[..., Sequence[Any]], *state: Any) -> tuple[Any, ...]:
        """As `repeat(self.turns, step, *state)`, with the sum's own steps in the same loop."""
        count = len(state)

        def both(*values: Any) -> tuple[Any, ...]:
            return (*step(*values[:count]), *self._step(*values[count:]))

        values = repeat(self.turns, both, *state, *self._state)
        self.turns, self._state = 0, values[count:]
        return values[:count]

    def finish(self) -> Projective:
        """Take the steps that are left, and give the sum."""
        return self._close(*repeat(self.turns, self._step, *self._state))


class GeneratorTable(NamedTuple):
    """Each window's odd multiples, largest first. They are public constants of the curve."""

    curve: Curve
    width: int
    whole: int
    """The windows below the top one, which takes the bits that are left."""
    xs: Table
    ys: Table

    def begin(self, k: Element) -> PendingSum:
        """Begin k * generator, which takes 10 products for each window.

        The whole windows never meet a special case, in any order. A sum of some of them, with
        any signs, is an odd multiple of the lowest one's weight, and is smaller than the order.
        """
        signs = self._signs(k)

        if self.whole < _FEWEST_CHAINED:
            return PendingSum(
                0, lambda: (), (), lambda: self._add_whole_windows(lift(self._top(signs)), signs)
            )

        # Each turn fetches the point that the next one adds, so that no product waits for it.
        def step(*state: Element) -> tuple[Element, ...]:
            fetched = self._window(signs)
            return (*_add_distinct(*state), *fetched)

        def close(*state: Element) -> Projective:
            x, y, zz, zzz = _add_distinct(*state)
            return add(self.curve, Projective(x * zzz, y * zz, zz * zzz), lift(self._top(signs)))

        first, second = (self._window(signs, self.whole - back) for back in (1, 2))
        one = first.x.field(1)
        return PendingSum(self.whole - 2, step, (*first, one, one, *second), close)

    def add_multiple(self, start: Projective, k: Element) -> Projective:
        """start + k * generator by complete additions, so every sum inherits the start's Z."""
        signs = self._signs(k)
        return add(self.curve, self._add_whole_windows(start, signs), lift(self._top(signs)))

    def _add_whole_windows(self, start: Projective, signs: Word) -> Projective:
        def step(*total: Element) -> Projective:
            return add(self.curve, Projective(*total), lift(self._window(signs)))

        return Projective(*repeat(self.whole, step, *start))

    def _signs(self, k: Element) -> Word:
        """Reading each bit of this as +1 or -1 gives k."""
        order = self.curve.order
        return ((k + ((1 << order.bit_length()) - 1)) * pow(2, -1, order)).residue()

    def _top(self, signs: Word) -> Affine:
        bits = self.curve.order.bit_length() - self.whole * self.width
        return self._window(signs, self.whole, bits)

    def _window(self, signs: Word, row: int = 0, bits: int | None = None) -> Affine:
        """The point for window `row + turn`."""
        bits, step, offset = bits or self.width, self.width, row * self.width
        if bits > 1:
            index = signs.digit(bits - 1, step=step, offset=offset, mirrored=True)
        else:
            index = Word.constant(0)
        positive = signs.digit(1, step=step, offset=offset + bits - 1)
        x, y = (Field(self.curve.p).lookup(table, index, row) for table in (self.xs, self.ys))
        return Affine(x, select(positive, y, -y))


def generator_table(curve: Curve) -> GeneratorTable | None:
    """The table with the widest windows that the target has room for, if there is one."""
    if curve.binary:
        return None
    chosen = target()
    entries = chosen.core.table_entries if chosen else _SOFTWARE_ENTRIES
    room = entries - max(_CONSTANTS, entries // 8)
    for width in _WIDTHS:
        # A digit as large as the order could be infinity, which has no coordinates.
        if 1 << width <= curve.order and sum(1 << bits for bits in _windows(curve, width)) <= room:
            return _table(curve, width)
    return None


def _add_distinct(*values: Element) -> tuple[Element, ...]:
    """(x / zz, y / zzz) plus an affine point with another x, in the same form."""
    x, y, zz, zzz, other_x, other_y = values
    run, rise = other_x * zz - x, other_y * zzz - y
    square = run * run
    cube, scaled = run * square, x * square
    next_x = rise * rise - cube - 2 * scaled
    next_zz, lost, next_zzz = zz * square, y * cube, zzz * cube
    return next_x, rise * (scaled - next_x) - lost, next_zz, next_zzz


def _windows(curve: Curve, width: int) -> list[int]:
    """The bits of each, from the lowest."""
    bits = curve.order.bit_length()
    return [min(width, left) for left in range(bits, 0, -width)]


@lru_cache(maxsize=32)
def _table(curve: Curve, width: int) -> GeneratorTable:
    def total(first: Point, second: Point) -> Point:
        point = add_points(first, second, curve.p, curve.a)
        assert point is not None
        return point

    points: list[Point] = []
    base, windows = curve.generator, _windows(curve, width)
    for bits in windows:
        double = total(base, base)
        row = [base]
        while len(row) < 1 << bits - 1:
            row.append(total(row[-1], double))
        base = total(row[-1], base)
        points += reversed(row)
    xs, ys = (Table(column, width - 1) for column in zip(*points, strict=True))
    return GeneratorTable(curve, width, len(windows) - 1, xs, ys)
