"""Registers that withstand a flipped bit: in pairs that are compared, or in threes that vote.

Both classes stand in for a `Module`, and repeat each synchronous assignment for further
flip-flops. The logic before the flip-flops is shared, so it is neither larger nor slower.
"""

from collections.abc import Callable, Iterable
from types import SimpleNamespace
from typing import Any

from amaranth import Cat, Module, Signal, Value
from amaranth.hdl._ast import Concat, Slice, Statement

from hw.logic.comparator import equal_parts


class _Domain:
    def __init__(self, add: Callable[[Any], None]) -> None:
        self._add = add

    def __iadd__(self, statements: Any) -> "_Domain":
        self._add(statements)
        return self


class _Redundant:
    def __init__(self, m: Module) -> None:
        self._m = m
        self.If, self.Elif, self.Else = m.If, m.Elif, m.Else
        self.d = SimpleNamespace(comb=_Domain(self._add_comb), sync=_Domain(self._add_sync))
        self.registers: dict[int, tuple[Signal, list[Signal]]] = {}
        """By its `id`, each signal that was assigned, and the flip-flops that hold it."""

    def _add_comb(self, statements: Any) -> None:
        self._m.d.comb += statements

    def _add_sync(self, statements: Any) -> None:
        for statement in Statement.cast(statements):
            self._m.d.sync += [each.eq(statement.rhs) for each in self.holders(statement.lhs)]

    def holders(self, target: Value) -> list[Value]:
        """Each set of flip-flops that holds a signal, a slice or a concatenation."""
        if isinstance(target, Slice):
            return [each[target.start : target.stop] for each in self.holders(target.value)]
        if isinstance(target, Concat):
            return [Cat(parts) for parts in zip(*map(self.holders, target.parts), strict=True)]
        if id(target) not in self.registers:
            self.registers[id(target)] = target, self._flip_flops(target)
            for each in self.registers[id(target)][1]:
                each.attrs["keep"] = "true"  # or synthesis would merge them again
        return self.registers[id(target)][1]

    def _flip_flops(self, signal: Signal) -> list[Signal]:
        raise NotImplementedError


class Twinned(_Redundant):
    """Gives each register a twin, which shows a flip. That costs a third of a LUT a bit.

    A pair differs until it is next written, so a reset must write every such register.
    """

    def _flip_flops(self, signal: Signal) -> list[Signal]:
        return [signal, Signal.like(signal, name=f"{signal.name}_twin")]

    def mismatch(self) -> Value:
        """Say whether any register differed from its twin a cycle earlier. Call this last."""
        pairs: Iterable[list[Signal]] = (pair for _, pair in self.registers.values())
        first, second = map(Cat, zip(*pairs, strict=True))
        parts = equal_parts(first, second)
        same = Signal(len(parts), init=(1 << len(parts)) - 1, reset_less=True, name="same")
        self._m.d.sync += same.eq(parts)
        return ~same.all()


class Voted(_Redundant):
    """Holds each register three times and takes the majority, so that a flip changes nothing.

    That costs a LUT a bit, and a LUT's delay. It is for what must not be wrong even for a cycle.
    """

    def __init__(self, m: Module) -> None:
        super().__init__(m)
        self._voters = m.submodules.voters = Module()

    def _flip_flops(self, signal: Signal) -> list[Signal]:
        a, b, c = votes = [Signal.like(signal, name=f"{signal.name}_{vote}") for vote in "abc"]
        self._voters.d.comb += signal.eq(a & b | b & c | c & a)
        return votes
