"""The modular divider of Daly, Marnane, Kerins and Popovici, and a multiplier to go with it."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from hw.spec.core import Core
from hw.spec.isa import Op
from hw.spec.unit import READ_CYCLES, Behaviour, Modulus, Setup, Unit

MULTIPLIER_EXTRA_STAGES = 2
"""One cycle loads the operands, and one negates b."""


class DividerEntry(IntEnum):
    """What each entry of the divider's setup holds."""

    MODULUS = 0
    NUMERATOR = 1
    """What INVERT divides, so that the inverse stays in the multiplier's domain."""
    RADIX = 2


class MultiplierEntry(IntEnum):
    """What each entry of the multiplier's setup holds."""

    MODULUS = 0
    NEGATED_MODULUS = 1
    STEPS = 2


def divide(y: int, x: int, modulus: int) -> tuple[int, int]:
    """y / x by Shantz's algorithm, and the cycles that it takes. A zero divisor gives zero."""
    if x == 0:
        return 0, 1

    def halve(value: int) -> int:
        return (value + modulus if value & 1 else value) >> 1

    a, b, u, v, cycles = x, modulus, y, 0, 0
    while a != b:
        if a & 1 == 0:
            a, u = a >> 1, halve(u)
        elif b & 1 == 0:
            b, v = b >> 1, halve(v)
        elif a > b:
            a, u = (a - b) >> 1, halve((u - v) % modulus)
        else:
            b, v = (b - a) >> 1, halve((v - u) % modulus)
        cycles += 1
    return u, cycles


@dataclass(frozen=True)
class Divider(Unit):
    """Divides directly, one step of the binary algorithm each cycle: 2(m - 1) at most.

    Every value that a register could take next is formed at once, and the comparison only chooses.
    With `carry_select`, no carry chain is longer than half the width.
    """

    carry_select: bool = False
    role = "divider"
    ops = frozenset({Op.DIVIDE, Op.INVERT, Op.TAKE})
    constant_time = False

    def setup(self, core: Core, modulus: Modulus) -> Setup:
        if core.contexts != 1:
            raise ValueError("the divider serves a core of one context only")
        p = modulus.value
        radix = core.radix(modulus) % p
        return p, radix * radix % p, radix

    def behaviour(self, core: Core, op: Op, setup: Setup) -> Behaviour | None:
        p, numerator, radix = setup[:3]
        if op is Op.TAKE:
            return Behaviour(READ_CYCLES + 1, bound=p)
        if op is Op.DIVIDE and radix != 1:
            return None  # a quotient would lose the multiplier's factor

        def run(a: int, b: int = 0) -> tuple[int, int]:
            return divide(numerator, a, p) if op is Op.INVERT else divide(a, b, p)

        return Behaviour(
            READ_CYCLES + 2,
            lambda *operands: run(*operands)[0],
            limit=p,
            duration=lambda *operands: run(*operands)[1],
            longest=2 * (p.bit_length() - 1),
        )

    def build(self, core: Core) -> Any:
        from hw.units.daly.divider import DividerComponent

        return DividerComponent(core, self.carry_select)


@dataclass(frozen=True)
class InterleavedMultiplier(Unit):
    """Doubles, adds and reduces for one bit of a each cycle, on the divider's kind of adders.

    It works on plain residues, so a quotient needs no conversion.
    """

    carry_select: bool = False
    role = "multiplier"
    ops = frozenset({Op.MUL})

    def setup(self, core: Core, modulus: Modulus) -> Setup:
        p = modulus.value
        return p, (4 << core.modulus_bits) - p, max(p.bit_length(), modulus.plain_bits)

    def behaviour(self, core: Core, op: Op, setup: Setup) -> Behaviour:
        p, steps = setup[MultiplierEntry.MODULUS], setup[MultiplierEntry.STEPS]
        stages = steps + MULTIPLIER_EXTRA_STAGES
        return Behaviour(
            READ_CYCLES + stages,
            lambda a, b: a % (1 << steps) * b % p,
            limit=p,
            bound=p,
            occupies=tuple(range(stages)),
        )

    def build(self, core: Core) -> Any:
        from hw.units.daly.multiplier import MultiplierComponent

        return MultiplierComponent(core, self.carry_select)
