"""Carry-save reduction of many shifted terms to a few rows."""

from collections.abc import Iterable
from dataclasses import dataclass

from amaranth import Cat, Const, Module, Signal, Value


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


def compress(m: Module, rows: list[Value], *, keep: bool = False) -> list[Value]:
    """Three rows at most with the same sum, modulo the rows' width. Each level fits one LUT6.

    Without `keep`, a mapper that has time to spare takes the levels apart and makes them deeper.
    """
    level = 0
    while len(rows) > 3:
        groups = [rows[first : first + 6] for first in range(0, len(rows), 6)]
        rows = [
            wire(m, row, f"level{level}_row{index}", keep=keep)
            for index, row in enumerate(row for group in groups for row in _count(group))
        ]
        level += 1
    return rows


def _count(rows: list[Value]) -> list[Value]:
    """Count up to six bits in each column."""
    if len(rows) <= 3:
        return rows
    width = len(rows[0])
    rows = rows + [Const(0, width)] * (6 - len(rows))
    sum_a, carry_a = full_add(*rows[:3])
    sum_b, carry_b = full_add(*rows[3:])
    twos, fours = full_add(carry_a, carry_b, sum_a & sum_b)
    return [sum_a ^ sum_b, twos.shift_left(1)[:width], fours.shift_left(2)[:width]]
