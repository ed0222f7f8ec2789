"""Carry-save reduction of many shifted terms to a few rows."""

from collections.abc import Iterable
from dataclasses import dataclass

from amaranth import Cat, Const, Module, Signal, Value

_UNSHARED_ORDERS = (0, 2, 4, 1, 3, 5), (0, 1, 2, 3, 4, 5), (0, 3, 4, 1, 5, 2)


@dataclass(frozen=True)
class Term:
    """An unsigned value whose lowest bit has weight 2^start."""

    start: int
    value: Value

    @property
    def end(self) -> int:
        return self.start + len(self.value)

    def cut(self, start: int, end: int) -> "Term":
        return Term(start, self.value[start - self.start : end - self.start])


def wire(m: Module, value: Value, name: str, *, keep: bool = False) -> Signal:
    """Name a value, so that its users share it. With `keep`, it stays in the netlist too."""
    named = Signal(len(value), name=name, attrs={"keep": "true"} if keep else {})
    m.d.comb += named.eq(value)
    return named


def pack_rows(terms: Iterable[Term], width: int) -> list[Value]:
    """Lay the terms out in as few rows of `width` bits as their tallest column allows."""
    loose = [term.cut(term.start, min(term.end, width)) for term in terms if term.start < width]
    rows = []
    while loose:
        parts, position = [], 0
        while ahead := [term for term in loose if term.end > position]:
            start = max(position, min(term.start for term in ahead))
            # The term that reaches furthest needs the fewest cuts.
            taken = max((term for term in ahead if term.start <= start), key=lambda term: term.end)
            loose = [term for term in loose if term is not taken]
            if taken.start < start:
                loose.append(taken.cut(taken.start, start))
            parts += [Const(0, start - position), taken.cut(start, taken.end).value]
            position = taken.end
        rows.append(Cat(*parts, Const(0, width - position)))
    return rows


def full_add(a: Value, b: Value, c: Value) -> tuple[Value, Value]:
    """Sum and carry of each column. The carries are not yet shifted."""
    half = a ^ b
    return half ^ c, a & b | half & c


def compress(m: Module, rows: list[Value], *, shallow: bool = False) -> list[Value]:
    """Three rows at most with the same sum, modulo the rows' width. Each level fits one LUT6.

    A mapper with time to spare takes a level apart into shared gates, three LUTs deep. A `shallow`
    tree keeps its levels and offers nothing to share, at the price of more logic to simulate.
    """
    level, orders = 0, _UNSHARED_ORDERS if shallow else _UNSHARED_ORDERS[1:2] * 3
    while len(rows) > 3:
        groups = [rows[first : first + 6] for first in range(0, len(rows), 6)]
        rows = [
            wire(m, row, f"level{level}_row{index}", keep=shallow)
            for index, row in enumerate(row for group in groups for row in _count(group, orders))
        ]
        level += 1
    return rows


def _count(rows: list[Value], orders: tuple[tuple[int, ...], ...]) -> list[Value]:
    """Count up to six bits in each column. Each bit of the count takes the rows in its order."""
    if len(rows) <= 3:
        return rows
    width = len(rows[0])
    rows = rows + [Const(0, width)] * (6 - len(rows))
    counts = {order: _count_six([rows[index] for index in order]) for order in orders}
    return [counts[order][bit].shift_left(bit)[:width] for bit, order in enumerate(orders)]


def _count_six(rows: list[Value]) -> tuple[Value, Value, Value]:
    sum_a, carry_a = full_add(*rows[:3])
    sum_b, carry_b = full_add(*rows[3:])
    return sum_a ^ sum_b, *full_add(carry_a, carry_b, sum_a & sum_b)
