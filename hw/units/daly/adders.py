"""A subtraction with a second addition behind it, in one carry chain or in two of half the length.

Values are two's complement, and wrap at the width of the operands.
"""

from dataclasses import dataclass
from typing import Protocol

from amaranth import Cat, Const, Module, Mux, Value

from hw.logic.compressor import wire


class Sum(Protocol):
    """A sum in hardware, to which a further value can be added."""

    @property
    def value(self) -> Value: ...

    def plus(self, addend: Value) -> Value:
        """value + addend, formed beside the value and not after it."""


@dataclass(frozen=True)
class _Whole:
    m: Module
    value: Value

    def plus(self, addend: Value) -> Value:
        return wire(self.m, (self.value + addend)[: len(self.value)], "sum")


@dataclass(frozen=True)
class _Halves:
    m: Module
    low: Value
    borrow: Value
    high: Value
    high_less_one: Value

    @property
    def value(self) -> Value:
        return Cat(self.low, Mux(self.borrow, self.high_less_one, self.high))

    def plus(self, addend: Value) -> Value:
        m, split, bits = self.m, len(self.low), len(self.high)
        low, upper = wire(m, self.low + addend[:split], "sum_low"), addend[split:]
        # The low half passes on its carry less its borrow: 1, 0 or -1.
        more = wire(m, (Cat(1, self.high) + Cat(1, upper))[1 : bits + 1], "sum_high_more")
        same = wire(m, (self.high + upper)[:bits], "sum_high")
        less = wire(m, (self.high_less_one + upper)[:bits], "sum_high_less")
        high = Mux(low[-1] == self.borrow, same, Mux(self.borrow, less, more))
        return wire(m, Cat(low[:-1], high), "sum")


def widened(value: Value, width: int) -> Value:
    """Pad a value with zeros to a width."""
    return Cat(value, Const(0, width - len(value)))


def plain(m: Module, x: Value, carry_select: bool) -> Sum:
    """x, with nothing subtracted."""
    if not carry_select:
        return _Whole(m, x)
    split = len(x) // 2
    return _Halves(m, x[:split], Const(0), x[split:], x[split:])


def differences(m: Module, x: Value, y: Value, carry_select: bool) -> tuple[Sum, Sum]:
    """x - y and y - x."""
    pairs = ((x, y), (y, x))
    if not carry_select:
        first, second = (_Whole(m, wire(m, (a - b)[: len(x)], "difference")) for a, b in pairs)
        return first, second
    split = len(x) // 2
    lows = [wire(m, a[:split] - b[:split], "difference_low") for a, b in pairs]
    highs = [wire(m, (a[split:] - b[split:])[:-1], "difference_high") for a, b in pairs]
    # a - b - 1 is the complement of b - a, so a borrow needs no adder of its own.
    forward, backward = (
        _Halves(m, lows[side][:-1], lows[side][-1], highs[side], ~highs[1 - side])
        for side in range(2)
    )
    return forward, backward
