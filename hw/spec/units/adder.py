"""The modular adder."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from hw.spec.core import Core
from hw.spec.isa import Op
from hw.spec.unit import READ_CYCLES, Behaviour, Modulus, Setup, Unit

STAGES = 2


class Entry(IntEnum):
    """The adder's setup."""

    MODULUS = 0
    """p."""
    DOUBLE = 1
    """2p."""


@dataclass(frozen=True)
class LazyAdder(Unit):
    """Adds and subtracts modulo 2p, which is the range that the multiplier gives.

    REDUCE takes the last p off. One operation a cycle, for any modulus.
    """

    role = "adder"
    ops = frozenset({Op.ADD, Op.SUB, Op.REDUCE})

    def setup(self, core: Core, modulus: Modulus) -> Setup:
        """Give the modulus and its double."""
        if (bits := modulus.value.bit_length()) >= core.width:
            raise ValueError(
                f"the {core.name} core's adder needs registers of {bits + 1} bits "
                f"for a modulus of {bits} bits, and they have {core.width}"
            )
        return modulus.value, 2 * modulus.value

    def behaviour(self, core: Core, op: Op, setup: Setup) -> Behaviour:
        """Give an operation's result and timing."""
        p, twice = setup[Entry.MODULUS], setup[Entry.DOUBLE]
        mask = (1 << core.width) - 1

        def add(a: int, b: int) -> int:
            total = a + b
            return (total - twice if total >= twice else total) & mask

        def subtract(a: int, b: int) -> int:
            return a - b if a >= b else (a - b + twice) & mask

        def reduce(a: int) -> int:
            return a - p if a >= p else a

        latency = READ_CYCLES + STAGES
        if op is Op.REDUCE:
            return Behaviour(latency, reduce, limit=twice, bound=p)
        return Behaviour(latency, add if op is Op.ADD else subtract, limit=twice, bound=twice)

    def build(self, core: Core) -> Any:
        """Make the hardware."""
        from hw.units.adder import Adder

        return Adder(core)
