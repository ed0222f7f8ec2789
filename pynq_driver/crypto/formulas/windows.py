"""A table of a generator's multiples, from which any multiple is a sum with no doubling.

A scalar is cut into windows, and each bit is read as +1 or -1. So every window's digit is odd,
none is zero, and the table holds only the positive ones.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from pynq_driver.crypto.formulas.redundancy import opposite, twice
from pynq_driver.engine.compiler.graph import Table
from pynq_driver.engine.compiler.language import Element, Field, Word, select, target

_WIDTHS = (5, 4, 3, 2)
_SOFTWARE_ENTRIES = 2048
_CONSTANTS = 48
"""Entries that are always left for a program's constants. A large table leaves an eighth."""

Pair = tuple[int, int]


@dataclass(frozen=True)
class Cycle:
    """The multiples of a generator of odd prime order, over GF(p).

    A point is two coordinates, and its opposite differs in the sign of the second.
    """

    p: int
    order: int
    generator: Pair
    law: Callable[..., Pair | None]
    """Adds two points on the host's integers. After them it takes `p` and `coefficient`."""
    coefficient: int


class Windows(NamedTuple):
    """Each window's odd multiples, largest first. They are public constants of the curve."""

    cycle: Cycle
    width: int
    whole: int
    """The windows below the top one, which takes the bits that are left."""
    columns: tuple[Table, ...]

    def signs(self, k: Element) -> Word:
        """The word that gives k when each of its bits is read as +1 or -1."""
        order = self.cycle.order
        ones, half = (1 << order.bit_length()) - 1, pow(2, -1, order)
        return twice(lambda: ((k + ones) * half).residue())

    def top(self, signs: Word) -> tuple[Element, Element]:
        """The point for the top window. Use it outside loops."""
        bits = self.cycle.order.bit_length() - self.whole * self.width
        return self.point(signs, self.whole, bits)

    def point(self, signs: Word, row: int = 0, bits: int | None = None) -> tuple[Element, Element]:
        """The point for window `row + turn`, in the same time for every digit."""
        bits, step, offset = bits or self.width, self.width, row * self.width
        if bits > 1:
            index = signs.digit(bits - 1, step=step, offset=offset, mirrored=True)
        else:
            index = Word.constant(0)
        positive = signs.digit(1, step=step, offset=offset + bits - 1)
        first, second = (Field(self.cycle.p).lookup(each, index, row) for each in self.columns)
        return first, select(positive, second, opposite(second))


def widest_windows(cycle: Cycle) -> Windows | None:
    """The table with the widest windows that the target has room for, if there is one."""
    chosen = target()
    entries = chosen.core.table_entries if chosen else _SOFTWARE_ENTRIES
    room = entries - max(_CONSTANTS, entries // 8)
    for width in _WIDTHS:
        # A digit as large as the order could be infinity, which has no coordinates.
        if 1 << width <= cycle.order and sum(1 << bits for bits in _cut(cycle, width)) <= room:
            return _windows(cycle, width)
    return None


def _cut(cycle: Cycle, width: int) -> list[int]:
    """The bits of each window, from the lowest."""
    return [min(width, left) for left in range(cycle.order.bit_length(), 0, -width)]


@lru_cache(maxsize=32)
def _windows(cycle: Cycle, width: int) -> Windows:
    def total(first: Pair, second: Pair) -> Pair:
        point = cycle.law(first, second, cycle.p, cycle.coefficient)
        assert point is not None
        return point

    points: list[Pair] = []
    base, cut = cycle.generator, _cut(cycle, width)
    for bits in cut:
        double = total(base, base)
        row = [base]
        while len(row) < 1 << bits - 1:
            row.append(total(row[-1], double))
        base = total(row[-1], base)
        points += reversed(row)
    columns = tuple(Table(column, width - 1) for column in zip(*points, strict=True))
    return Windows(cycle, width, len(cut) - 1, columns)
