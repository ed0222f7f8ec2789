"""The constant-time inverter."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from hw.spec.core import Core
from hw.spec.fields import Layout
from hw.spec.isa import Op
from hw.spec.unit import READ_CYCLES, SETUP_ENTRY_WORDS, Behaviour, Modulus, Setup, Unit

LIMB_BITS = 17
"""A DSP's unsigned short operand, and so the number of division steps in a round."""
FIRST_LIMB_PHASE = 6
"""The cycle of a round in which the lowest limbs come out of the matrix product."""
LAST_STEP_PHASE = FIRST_LIMB_PHASE + LIMB_BITS
TAKE_STAGES = 2
_COFACTOR_EXTRA_BITS = 2
"""The cofactors lie in (-2p, p)."""
WIDEST_MODULUS_BITS = LIMB_BITS * SETUP_ENTRY_WORDS - _COFACTOR_EXTRA_BITS
_EXTRA_ROUNDS = 3
"""One loads the operands, and two bring the result into 0..p-1."""


class Entry(IntEnum):
    """The inverter's setup. The two numbers hold a limb in each bus word."""

    MODULUS = 0
    """p, with 17 bits (a *limb*) in each word."""
    NUMERATOR = 1
    """R^2 modulo p, in the same limbs. R is the multiplier's radix."""
    PLAN = 2
    """For a p of n bits: -1/p modulo 2^17; l - 1 for l = ceil((n + 2) / 17) limbs; the last round,
    ceil(floor((45907 n + 30179) / 19929) / 17) + 2; and its last phase, max(24, l + 5).
    """


PLAN = Layout(negated_inverse=LIMB_BITS, last_limb=5, last_round=7, last_phase=6)


def limbs_needed(bits: int) -> int:
    """The limbs of each number, for a modulus of this length."""
    return -(-(bits + _COFACTOR_EXTRA_BITS) // LIMB_BITS)


def steps_needed(bits: int) -> int:
    """The proven bound for half-delta steps on f, g < 2^bits (sipa/safegcd-bounds)."""
    return (45907 * bits + 30179) // 19929


@dataclass(frozen=True)
class DivstepInverter(Unit):
    """Bernstein and Yang's division steps, a fixed number for each length of modulus.

    A round takes 17 steps on the lowest limbs, and DSPs then apply their matrix to the whole
    numbers, a limb each cycle. The contexts queue, and are served one after another.
    """

    role = "inverter"
    ops = frozenset({Op.INVERT, Op.TAKE})

    def setup(self, core: Core, modulus: Modulus) -> Setup:
        """Give the modulus and the numerator as limbs, and the count of steps."""
        p = modulus.value
        if p.bit_length() > WIDEST_MODULUS_BITS:
            raise ValueError(
                f"a modulus of {p.bit_length()} bits is wider "
                f"than the {WIDEST_MODULUS_BITS} of the {core.name} core's inverter"
            )
        limbs = limbs_needed(p.bit_length())
        plan = PLAN.pack(
            negated_inverse=pow(-p, -1, 1 << LIMB_BITS),
            last_limb=limbs - 1,
            last_round=-(-steps_needed(p.bit_length()) // LIMB_BITS) + _EXTRA_ROUNDS - 1,
            last_phase=max(LAST_STEP_PHASE + 1, FIRST_LIMB_PHASE + limbs - 1),
        )
        # radix^2 / (x * radix) is the inverse in the multiplier's own domain.
        numerator = pow(core.radix(modulus), 2, p)
        return _restride(p, LIMB_BITS, 32), _restride(numerator, LIMB_BITS, 32), plan

    def behaviour(self, core: Core, op: Op, setup: Setup) -> Behaviour:
        """Give an operation's result and timing."""
        p = _restride(setup[Entry.MODULUS], 32, LIMB_BITS)
        latency = READ_CYCLES + TAKE_STAGES
        if op is Op.TAKE:
            return Behaviour(latency, bound=p)
        numerator = _restride(setup[Entry.NUMERATOR], 32, LIMB_BITS)
        plan = PLAN.unpack(setup[Entry.PLAN])
        cycles = (plan["last_round"] + 1) * (plan["last_phase"] + 1)
        return Behaviour(
            latency,
            lambda a: numerator * pow(a, -1, p) % p if a else 0,
            limit=p,
            duration=lambda a: cycles,
        )

    def build(self, core: Core) -> Any:
        """Make the hardware."""
        from hw.units.inverter import Inverter

        return Inverter(core)


def _restride(value: int, old: int, new: int) -> int:
    mask = (1 << LIMB_BITS) - 1
    return sum((value >> old * limb & mask) << new * limb for limb in range(SETUP_ENTRY_WORDS))
