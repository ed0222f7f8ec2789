"""The units for GF(2^m) of Nguyen and others. The polynomial is set at run time."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from hw.spec.core import Core
from hw.spec.fields import Layout
from hw.spec.isa import Op
from hw.spec.polynomials import Polynomial
from hw.spec.unit import READ_CYCLES, Behaviour, Modulus, Setup, Unit

WIDEST_DIGIT = 32
PLAN = Layout(degree=10, top_digit=10, top_mask=WIDEST_DIGIT)
"""How the multiplier walks its serial operand, whose top digit may be short."""

_CLOSING_CYCLES = 2
"""To test that Y is 1 or 0, and to act on it."""


class Entry(IntEnum):
    """What each entry of a unit's setup holds."""

    POLYNOMIAL = 0
    PLAN = 1


@dataclass(frozen=True)
class _BinaryUnit(Unit):
    binary = True

    def setup(self, core: Core, modulus: Modulus) -> Setup:
        if core.contexts != 1:
            raise ValueError(f"the {self.role} for binary fields serves one context")
        return (int(modulus.value),)


@dataclass(frozen=True)
class XorAdder(_BinaryUnit):
    """Adds, which is also to subtract. One operation a cycle."""

    role = "adder"
    ops = frozenset({Op.ADD, Op.SUB})

    def behaviour(self, core: Core, op: Op, setup: Setup) -> Behaviour:
        size = 1 << Polynomial(setup[Entry.POLYNOMIAL]).degree
        return Behaviour(READ_CYCLES + 1, lambda a, b: a ^ b, limit=size, bound=size)

    def build(self, core: Core) -> Any:
        from hw.units.binary.adder import Adder

        return Adder(core)


@dataclass(frozen=True)
class SerialMultiplier(_BinaryUnit):
    """Shift and add from the top, reducing at each step, `digit_bits` bits of a in a cycle.

    With one cycle to load, the bit-serial form takes m + 1. Bits of a from m up are not read.
    """

    digit_bits: int = 1
    role = "multiplier"
    ops = frozenset({Op.MUL})

    def __post_init__(self) -> None:
        if not 1 <= self.digit_bits <= WIDEST_DIGIT:
            raise ValueError(f"a digit has 1 to {WIDEST_DIGIT} bits, not {self.digit_bits}")

    def setup(self, core: Core, modulus: Modulus) -> Setup:
        degree = Polynomial(modulus.value).degree
        top_digit, top_bit = divmod(degree - 1, self.digit_bits)
        plan = PLAN.pack(degree=degree, top_digit=top_digit, top_mask=(2 << top_bit) - 1)
        return *super().setup(core, modulus), plan

    def behaviour(self, core: Core, op: Op, setup: Setup) -> Behaviour:
        polynomial = Polynomial(setup[Entry.POLYNOMIAL])
        cycles = 1 + -(-polynomial.degree // self.digit_bits)
        return Behaviour(
            READ_CYCLES + cycles,
            lambda a, b: polynomial.multiply(polynomial.truncate(a), b),
            limit=1 << polynomial.degree,
            bound=1 << polynomial.degree,
            occupies=tuple(range(cycles)),
        )

    def build(self, core: Core) -> Any:
        from hw.units.binary.multiplier import Multiplier

        return Multiplier(core, self.digit_bits)


@dataclass(frozen=True)
class AlmostInverter(_BinaryUnit):
    """The modified almost inverse: a cycle to halve, and two to compare and add."""

    role = "inverter"
    ops = frozenset({Op.INVERT, Op.TAKE})
    constant_time = False

    def behaviour(self, core: Core, op: Op, setup: Setup) -> Behaviour:
        polynomial = Polynomial(setup[Entry.POLYNOMIAL])
        size = 1 << polynomial.degree
        if op is Op.TAKE:
            return Behaviour(READ_CYCLES + 1, bound=size)
        return Behaviour(
            READ_CYCLES + 2,
            polynomial.invert,
            limit=size,
            duration=lambda a: _inversion_cycles(a, int(polynomial)),
            # Each halving takes one from the two degrees' sum, and follows at most one addition.
            longest=3 * 2 * polynomial.degree + _CLOSING_CYCLES,
        )

    def build(self, core: Core) -> Any:
        from hw.units.binary.inverter import Inverter

        return Inverter(core)


def _inversion_cycles(y: int, d: int) -> int:
    cycles = _CLOSING_CYCLES
    while y:
        halvings = (y & -y).bit_length() - 1
        y >>= halvings
        cycles += halvings
        if y == 1:
            break
        y, d = y ^ d, min(y, d)
        cycles += 2
    return cycles
