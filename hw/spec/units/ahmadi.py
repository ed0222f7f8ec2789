"""The arithmetic of Ahmadi's low-power processor."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from hw.spec.core import Core
from hw.spec.fields import Layout
from hw.spec.isa import Op
from hw.spec.jobs import ASYNC_LAG
from hw.spec.unit import READ_CYCLES, Behaviour, Modulus, Setup, Unit

SLACK_BITS = 2
"""With a radix above 4p, factors below 2p give a product below 2p, and nothing is subtracted."""
INVERSES = ("montgomery", "fermat")


class Entry(IntEnum):
    """What each entry of the unit's setup holds."""

    MODULUS = 0
    PLAN = 1
    EXPONENT = 2


PLAN = Layout(rounds=11, exponent_top=10)


@dataclass(frozen=True)
class SerialArithmetic(Unit):
    """A bit-serial Montgomery multiplier and a modular adder, which between them also invert.

    It does one thing at a time, for any odd modulus, on values below 2p.
    """

    inverse: str = "montgomery"
    """Kaliski's algorithm, or "fermat" for the power p - 2."""
    digit_bits: int = 1
    """Rounds of the multiplication in a cycle: 2 is radix 4."""
    enables: bool = True
    """Without them, an idle register takes whatever its input shows."""

    role = "arithmetic"
    ops = frozenset({Op.ADD, Op.SUB, Op.REDUCE, Op.MUL, Op.INVERT, Op.TAKE})
    constant_time = False

    def __post_init__(self) -> None:
        if self.inverse not in INVERSES:
            raise ValueError(f"inverse is {self.inverse!r}, not one of {', '.join(INVERSES)}")
        if self.digit_bits not in (1, 2):
            raise ValueError(f"digit_bits is {self.digit_bits!r}, not 1 (radix 2) or 2 (radix 4)")

    def _rounds(self, modulus: Modulus) -> int:
        rounds = max(modulus.value.bit_length(), modulus.plain_bits) + SLACK_BITS
        return rounds + -rounds % self.digit_bits

    def radix(self, core: Core, modulus: Modulus) -> int:
        return 1 << self._rounds(modulus)

    def setup(self, core: Core, modulus: Modulus) -> Setup:
        if modulus.plain_bits > core.modulus_bits:
            raise ValueError(
                f"values of {modulus.plain_bits} bits are wider "
                f"than the {core.name} core's {core.modulus_bits}"
            )
        # The sum in a round stays below twice the radix.
        needed = max(modulus.value.bit_length(), modulus.plain_bits) + SLACK_BITS + 1
        if needed > core.width:
            raise ValueError(
                f"the {core.name} core's {self.role} needs registers of {needed} bits "
                f"for this modulus, and they have {core.width}"
            )
        p = modulus.value
        plan = PLAN.pack(rounds=self._rounds(modulus), exponent_top=(p - 2).bit_length() - 1)
        return (p, plan, p - 2) if self.inverse == "fermat" else (p, plan)

    def behaviour(self, core: Core, op: Op, setup: Setup) -> Behaviour:
        p, rounds = setup[Entry.MODULUS], PLAN.unpack(setup[Entry.PLAN])["rounds"]
        radix = 1 << rounds
        negated_inverse = pow(-p, -1, radix)
        product_cycles = 1 + rounds // self.digit_bits  # the first loads the factors

        def multiply(a: int, b: int) -> int:
            return a * b + a * b * negated_inverse % radix * p >> rounds

        def kaliski_cycles(a: int) -> int:
            steps = _kaliski_steps(p, multiply(a, 1))
            # One cycle each sees v reach zero, reduces r, and negates it.
            return product_cycles + steps + abs(steps - rounds) + 3

        def fermat_cycles(a: int) -> int:
            products = (p - 2).bit_length() + (p - 2).bit_count() - 2
            return products * product_cycles + 2

        match op:
            case Op.MUL:
                occupies = tuple(range(product_cycles))
                latency = READ_CYCLES + product_cycles
                return Behaviour(latency, multiply, 2 * p, 2 * p, occupies, replaces_result=True)
            case Op.ADD:
                return Behaviour(READ_CYCLES, lambda a, b: (a + b) % (2 * p), 2 * p, 2 * p)
            case Op.SUB:
                return Behaviour(READ_CYCLES, lambda a, b: (a - b) % (2 * p), 2 * p, 2 * p)
            case Op.REDUCE:
                return Behaviour(READ_CYCLES, lambda a: a % p, 2 * p, p)
            case Op.TAKE:
                return Behaviour(READ_CYCLES, bound=p)
        fermat = self.inverse == "fermat"
        return Behaviour(
            ASYNC_LAG,
            lambda a: radix * radix * pow(a, -1, p) % p if a else 0,
            limit=p,
            duration=fermat_cycles if fermat else kaliski_cycles,
            longest=fermat_cycles(1) if fermat else product_cycles + 3 * rounds,
        )

    def build(self, core: Core) -> Any:
        from hw.units.ahmadi import FermatArithmetic, KaliskiArithmetic

        return (FermatArithmetic if self.inverse == "fermat" else KaliskiArithmetic)(core, self)


def _kaliski_steps(u: int, v: int) -> int:
    steps = 0
    while v:
        if not u & 1:
            u >>= 1
        elif not v & 1:
            v >>= 1
        elif u > v:
            u = u - v >> 1
        else:
            v = v - u >> 1
        steps += 1
    return steps
