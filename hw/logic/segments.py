"""Wide addition in two cycles: short carry chains first, then the carries between them."""

from dataclasses import dataclass

from amaranth import Cat, Const, Module, Mux, Value

from hw.logic.compressor import full_add, wire
from hw.logic.pipeline import register

SEGMENT_BITS = 32
_PROPAGATE_BITS = 8
"""Each flip-flop says that so many columns pass a carry on. More would take a third LUT."""


@dataclass(frozen=True)
class SegmentSum:
    """A sum whose segments have not yet passed their carries on."""

    digits: Value
    generate: Value
    propagate: Value

    def carries(self, carry_in: Value | int = 0) -> Value:
        """The carry into each segment, then the carry out of the last."""
        # One short carry chain looks ahead, and carries a one where the sum has no carry. Every
        # other column only passes that on, so its sum bit is the answer and no LUT follows.
        absent = ~Value.cast(carry_in)
        left, right = [absent, 1], [absent, 0]
        for generate, propagate in zip(self.generate, self.propagate, strict=True):
            left += [~generate & ~propagate, 1]
            right += [~generate, 0]
        return (Cat(left) + Cat(right))[1::2]


def add_segments(m: Module, rows: list[Value], name: str, carry_in: int = 0) -> SegmentSum:
    """Add two or three rows of one width, in one cycle. Three rows have room for `carry_in`."""
    if len(rows) == 3:
        ones, twos = full_add(*rows)
        rows = [ones, Cat(Const(carry_in, 1), twos[:-1])]
    left, right = wire(m, rows[0], f"{name}_left"), wire(m, rows[1], f"{name}_right")
    pairs = list(zip(_segments(left), _segments(right), strict=True))
    sums = [wire(m, x + y, f"{name}_segment") for x, y in pairs]
    passing = [
        register(m, Cat(part.all() for part in _cut(x ^ y, _PROPAGATE_BITS)), f"{name}_propagate")
        for x, y in pairs
    ]
    return SegmentSum(
        register(m, Cat(total[:-1] for total in sums), f"{name}_digits"),
        register(m, Cat(total[-1] for total in sums), f"{name}_generate"),
        wire(m, Cat(parts.all() for parts in passing), f"{name}_passes"),
    )


def apply_carries(digits: Value, carries: Value) -> Value:
    """The whole sum, with each carry rippling through its segment. That takes no LUT."""
    return Cat((part + carries[index])[:-1] for index, part in enumerate(_segments(digits)))


def add_rows(m: Module, rows: list[Value], name: str) -> Value:
    """The rows' sum, modulo their width, in the next cycle and with time left to travel.

    Each segment works out its next higher value meanwhile, so its carry has only to choose.
    """
    partial = add_segments(m, rows, name)
    carries = wire(m, partial.carries(), f"{name}_carries")
    parts = enumerate(_segments(partial.digits))
    return wire(m, Cat(Mux(carries[at], (part + 1)[:-1], part) for at, part in parts), name)


def _segments(value: Value) -> list[Value]:
    return _cut(value, SEGMENT_BITS)


def _cut(value: Value, bits: int) -> list[Value]:
    return [value[start : start + bits] for start in range(0, len(value), bits)]
