"""Wide addition in short carry chains, which are what sets the clock."""

from dataclasses import dataclass

from amaranth import Cat, Const, Module, Value

from hw.logic.compressor import full_add, wire
from hw.logic.pipeline import register

SEGMENT_BITS = 45


@dataclass(frozen=True)
class SegmentSum:
    """A sum whose segments have not yet passed their carries on."""

    digits: Value
    generate: Value
    propagate: Value

    def carries(self, carry_in: Value | int = 0) -> Value:
        """The carry into each segment, then the carry out of the last."""
        carry_in = Value.cast(carry_in)
        # Adding these two makes one short carry chain do the look-ahead.
        ripple = Cat(carry_in, self.generate) + Cat(carry_in, self.generate | self.propagate)
        return ripple[1:] ^ self.propagate


def add_segments(m: Module, rows: list[Value], name: str, carry_in: int = 0) -> SegmentSum:
    """Add two or three rows of one width, in one cycle. Three rows have room for `carry_in`."""
    if len(rows) == 3:
        ones, twos = full_add(*rows)
        rows = [ones, Cat(Const(carry_in, 1), twos[:-1])]
    left, right = wire(m, rows[0], f"{name}_left"), wire(m, rows[1], f"{name}_right")
    pairs = list(zip(_segments(left), _segments(right), strict=True))
    sums = [wire(m, x + y, f"{name}_segment") for x, y in pairs]
    return SegmentSum(
        register(m, Cat(total[:-1] for total in sums), f"{name}_digits"),
        register(m, Cat(total[-1] for total in sums), f"{name}_generate"),
        register(m, Cat((x ^ y).all() for x, y in pairs), f"{name}_propagate"),
    )


def apply_carries(digits: Value, carries: Value) -> Value:
    return Cat((part + carries[index])[:-1] for index, part in enumerate(_segments(digits)))


def add_rows(m: Module, rows: list[Value], name: str) -> Value:
    """The rows' sum, modulo their width, two cycles later."""
    partial = add_segments(m, rows, name)
    carries = wire(m, partial.carries(), f"{name}_carries")
    return register(m, apply_carries(partial.digits, carries), name)


def _segments(value: Value) -> list[Value]:
    return [value[start : start + SEGMENT_BITS] for start in range(0, len(value), SEGMENT_BITS)]
