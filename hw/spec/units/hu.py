"""The three units of Hu's SM2 processor. Every result is a least residue."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hw.spec.core import Core
from hw.spec.isa import Op
from hw.spec.jobs import ASYNC_LAG
from hw.spec.unit import READ_CYCLES, Behaviour, Modulus, Setup, Unit

FIELD_BITS = 256
SM2_PRIME = 2**256 - 2**224 - 2**96 + 2**64 - 1
PRODUCT_CYCLES = 5
NAF_WIDTH = 4


@dataclass(frozen=True)
class KaratsubaMultiplier(Unit):
    """Three half-word products in five cycles, on one multiplier and one adder.

    The reduction takes a sixth cycle, beside the next product's first, and adds or subtracts c.
    """

    role = "multiplier"
    ops = frozenset({Op.MUL, Op.MADD, Op.MSUB})

    def setup(self, core: Core, modulus: Modulus) -> Setup:
        if modulus.value != SM2_PRIME or modulus.plain_bits > FIELD_BITS:
            raise ValueError(f"the {core.name} core's reducer serves only the SM2 prime")
        return ()

    def behaviour(self, core: Core, op: Op, setup: Setup) -> Behaviour | None:
        if op is not Op.MUL and core.addend_bits < FIELD_BITS:
            return None
        sign = -1 if op is Op.MSUB else 1
        return Behaviour(
            READ_CYCLES + PRODUCT_CYCLES,
            lambda a, b, c=0: (a * b + sign * c) % SM2_PRIME,
            limit=SM2_PRIME,
            bound=SM2_PRIME,
            occupies=tuple(range(PRODUCT_CYCLES)),
        )

    def build(self, core: Core) -> Any:
        from hw.units.hu.multiplier import Multiplier

        return Multiplier(core)


@dataclass(frozen=True)
class AddingInverter(Unit):
    """The binary inverter: one halving or one subtraction a cycle, on a fixed prime.

    Between inversions, its modular adder serves ADD, SUB, HALVE and REDUCE in one cycle each.
    """

    prime: int = SM2_PRIME
    role = "inverter"
    ops = frozenset({Op.ADD, Op.SUB, Op.HALVE, Op.REDUCE, Op.INVERT, Op.TAKE})
    constant_time = False

    def setup(self, core: Core, modulus: Modulus) -> Setup:
        if modulus.value != self.prime:
            raise ValueError(f"the {core.name} core's inverter serves only {self.prime:#x}")
        return ()

    def behaviour(self, core: Core, op: Op, setup: Setup) -> Behaviour:
        p = self.prime
        if op is Op.INVERT:
            return Behaviour(
                ASYNC_LAG,
                lambda a: pow(a, -1, p) if a else 0,
                limit=p,
                duration=self._inversion_cycles,
                # Each halving takes a bit off u or v, and one follows every subtraction.
                longest=4 * p.bit_length(),
            )
        compute: dict[Op, Callable[..., int]] = {
            Op.ADD: lambda a, b: (a + b) % p,
            Op.SUB: lambda a, b: (a - b) % p,
            Op.HALVE: lambda a: (a + p * (a & 1)) // 2,
            Op.REDUCE: lambda a: a % p,
        }
        limit = 2 * p if op is Op.REDUCE else p
        return Behaviour(READ_CYCLES, compute.get(op), limit=limit, bound=p)

    def _inversion_cycles(self, u: int) -> int:
        v, cycles = self.prime, 1
        while u > 1:
            u, v = (abs(u - v), min(u, v)) if u & 1 else (u >> 1, v)
            cycles += 1
        return cycles

    def build(self, core: Core) -> Any:
        from hw.units.hu.inverter import Inverter

        return Inverter(core, self.prime)


@dataclass(frozen=True)
class NafRecoder(Unit):
    """Recodes a scalar of `core.modulus_bits` bits, a zero digit or a whole window each cycle.

    A digit at position i is stored in bits i to i + 3, which the three zero digits above it leave
    free. Its magnitude, halved, takes two bits. Then come its sign and a 1, so that the digits can
    be read from the top.
    """

    role = "recoder"
    ops = frozenset({Op.RECODE, Op.TAKE})
    constant_time = False

    def setup(self, core: Core, modulus: Modulus) -> Setup:
        if (needed := core.modulus_bits + NAF_WIDTH) > core.width:
            raise ValueError(
                f"the {core.name} core's recoder needs registers of {needed} bits, "
                f"and they have {core.width}"
            )
        return ()

    def behaviour(self, core: Core, op: Op, setup: Setup) -> Behaviour:
        positions = core.modulus_bits + NAF_WIDTH
        if op is Op.TAKE:
            return Behaviour(READ_CYCLES, bound=1 << positions)
        return Behaviour(
            ASYNC_LAG,
            lambda k: sum((8 | (d < 0) << 2 | abs(d) >> 1) << i for i, d in naf(k).items()),
            limit=1 << core.modulus_bits,
            duration=lambda k: positions - (NAF_WIDTH - 1) * len(naf(k)),
            longest=positions,
        )

    def build(self, core: Core) -> Any:
        from hw.units.hu.recoder import Recoder

        return Recoder(core)


def naf(k: int) -> dict[int, int]:
    """The non-zero digits of k's NAF of width 4, by position."""
    digits = {}
    for position in range(k.bit_length() + 1):
        if k & 1:
            digits[position] = (k + 8) % 16 - 8
            k -= digits[position]
        k >>= 1
    return digits
