"""Carry-save reduction of many shifted terms to a few rows."""

from collections.abc import Iterable
from dataclasses import dataclass

from amaranth import Cat, Const, Module, Signal, Value

_UNSHARED_ORDERS = (0, 2, 4, 1, 3, 5), (0, 1, 2, 3, 4, 5), (0, 3, 5, 1, 4, 2)


@dataclass(frozen=True)
class Term:
    """An unsigned value whose lowest bit has weight 2^start."""

    start: int
    value: Value

    @property
    def end(self) -> int:
        return self.start + len(self.value)

    @property
    def shifted(self) -> Value:
        return self.value.shift_left(self.start)

    def cut(self, start: int, end: int) -> "Term":
        return Term(start, self.value[start - self.start : end - self.start])


def wire(m: Module, value: Value, name: str, *, keep: bool = False) -> Signal:
    """Name a value, so that its users share it. With `keep`, it stays in the netlist too."""
    named = Signal(len(value), name=name, attrs={"keep": "true"} if keep else {})
    m.d.comb += named.eq(value)
    return named


def pack_rows(terms: Iterable[Term], width: int) -> list[Term]:
    """Lay the terms out in as few rows as their tallest column allows. Each row ends at `width`."""
    loose = [term.cut(term.start, min(term.end, width)) for term in terms if term.start < width]
    rows = []
    while loose:
        first = position = min(term.start for term in loose)
        parts = []
        while ahead := [term for term in loose if term.end > position]:
            start = max(position, min(term.start for term in ahead))
            # The term that reaches furthest needs the fewest cuts.
            taken = max((term for term in ahead if term.start <= start), key=lambda term: term.end)
            loose = [term for term in loose if term is not taken]
            if taken.start < start:
                loose.append(taken.cut(taken.start, start))
            parts += [Const(0, start - position), taken.cut(start, taken.end).value]
            position = taken.end
        rows.append(Term(first, Cat(*parts, Const(0, width - position))))
    return rows


def full_add(a: Value, b: Value, c: Value) -> tuple[Value, Value]:
    """Sum and carry of each column. The carries are not yet shifted."""
    half = a ^ b
    return half ^ c, a & b | half & c


def compress(
    m: Module, terms: Iterable[Term], width: int, name: str, *, shallow: bool = False
) -> list[Value]:
    """Three rows at most with the terms' sum, modulo 2^width. Each level fits one LUT6.

    A mapper with time to spare takes a level apart into shared gates, three LUTs deep. A `shallow`
    tree keeps its levels and offers nothing to share, at the price of more logic to simulate.
    """
    rows = [Term(row.start, wire(m, row.value, f"{name}_row")) for row in pack_rows(terms, width)]
    while len(rows) > 3:
        rows.sort(key=lambda row: row.start)
        groups = [rows[first : first + 6] for first in range(0, len(rows), 6)]
        rows = [row for group in groups for row in _count(m, group, f"{name}_count", shallow)]
    return [row.shifted for row in rows]


def _count(m: Module, rows: list[Term], name: str, shallow: bool) -> list[Term]:
    """Count up to six bits in each column. Each bit of the count takes the rows in its order."""
    if len(rows) <= 3:
        return rows
    # Below the fourth row's start there is nothing to gain, so those columns skip the level.
    start, width = rows[3].start, len(rows[3].value)
    tall = [row.shifted[start:] for row in rows] + [Const(0, width)] * (6 - len(rows))
    orders = _UNSHARED_ORDERS if shallow else _UNSHARED_ORDERS[1:2] * 3
    counts = {order: _count_six([tall[index] for index in order]) for order in orders}
    # Yosys loses logic behind a kept wire that holds part of another, so only counts are kept.
    counted = [
        wire(m, counts[order][bit].shift_left(bit)[:width], name, keep=shallow)
        for bit, order in enumerate(orders)
    ]
    return [
        Term(row.start, Cat(row.cut(row.start, start).value, high))
        for row, high in zip(rows[:3], counted, strict=True)
    ]


def _count_six(rows: list[Value]) -> tuple[Value, Value, Value]:
    sum_a, carry_a = full_add(*rows[:3])
    sum_b, carry_b = full_add(*rows[3:])
    return sum_a ^ sum_b, *full_add(carry_a, carry_b, sum_a & sum_b)
