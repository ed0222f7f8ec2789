"""The functional unit of Ananyi's processor: three blocks that serve the five NIST primes.

Their datapath is 265 bits wide. A prime of up to 256 bits takes one pass through it, and a longer
one takes two: the low 256 bits, then the rest.
"""

from dataclasses import dataclass
from typing import Any

from hw.spec.core import Core
from hw.spec.isa import Op
from hw.spec.unit import READ_CYCLES, Behaviour, Modulus, Setup, Unit
from hw.spec.units.nist_primes import PRIMES, WORD_BITS, NistPrime

PART_BITS = 256
PRODUCT_CYCLES = 2 * PART_BITS // WORD_BITS
"""The 256-bit multiplier gives one word of its product each cycle."""
INVERTER_STEP_CYCLES = 2
"""Its 521-bit adders take the low part, then the high part."""
_WIDEST = PRIMES[-1]


def passes(prime: NistPrime) -> int:
    """Count the parts in which a value modulo this prime is handled."""
    return 1 if prime.bits <= PART_BITS else 2


def parts(prime: NistPrime) -> int:
    """The pieces that divide and conquer cuts a factor into."""
    return -(-prime.bits // PART_BITS)


def adder_stages(prime: NistPrime) -> int:
    """Count the adder's stages for a prime."""
    return 3 + passes(prime)


def product_stages(prime: NistPrime) -> int:
    """Every pair of parts, a pipeline of four, and a carry out of each middle column."""
    return PRODUCT_CYCLES * parts(prime) ** 2 + 4 + 2 * (parts(prime) - 1)


def reducer_stages(prime: NistPrime) -> int:
    """The terms, three levels of the tree, the subtraction, and three corrections of three."""
    return 14 + passes(prime)


def longest_inversion(prime: NistPrime) -> int:
    """Under 2m halvings, each after at most a subtraction and its correction."""
    return 3 * 2 * prime.bits * INVERTER_STEP_CYCLES


def invert(a: int, p: int) -> tuple[int, int]:
    """The inverse by the thesis's Algorithm 17, and the cycles that it takes. Zero gives zero."""
    u, v, of_u, of_v, steps = a, p, 1, 0, 0
    while u:
        # A subtraction leaves one of them even, so the two are never even at once.
        if not u & 1:
            u, of_u = u >> 1, (of_u + p if of_u & 1 else of_u) >> 1
        elif not v & 1:
            v, of_v = v >> 1, (of_v + p if of_v & 1 else of_v) >> 1
        elif u >= v:
            u, of_u = u - v, of_u - of_v
            if of_u < 0:
                of_u, steps = of_u + p, steps + 1
        else:
            v, of_v = v - u, of_v - of_u
            if of_v < 0:
                of_v, steps = of_v + p, steps + 1
        steps += 1
    return of_v, INVERTER_STEP_CYCLES * steps + 1


@dataclass(frozen=True)
class _NistUnit(Unit):
    """Its setup is the prime's 3-bit code. The primes themselves are wired in."""

    def setup(self, core: Core, modulus: Modulus) -> Setup:
        if core.contexts != 1 or core.width < _WIDEST.factor_bits:
            raise ValueError(
                f"the NIST {self.role} needs one context and {_WIDEST.factor_bits}-bit registers"
            )
        for code, prime in enumerate(PRIMES):
            if prime.value == modulus.value:
                return (code,)
        raise ValueError(
            f"the {core.name} core's {self.role} serves only the primes of "
            + ", ".join(f"P-{prime.bits}" for prime in PRIMES)
        )


@dataclass(frozen=True)
class NistAdder(_NistUnit):
    """The combined modular adder and subtractor, Algorithm 10."""

    role = "adder"
    ops = frozenset({Op.ADD, Op.SUB})

    def behaviour(self, core: Core, op: Op, setup: Setup) -> Behaviour:
        prime = PRIMES[setup[0]]
        p, stages = prime.value, adder_stages(prime)
        return Behaviour(
            READ_CYCLES + stages,
            (lambda a, b: (a + b) % p) if op is Op.ADD else (lambda a, b: (a - b) % p),
            limit=p,
            bound=p,
            occupies=tuple(range(stages)),
        )

    def build(self, core: Core) -> Any:
        from hw.units.ananyi.adder import AdderComponent

        return AdderComponent(core)


@dataclass(frozen=True)
class NistMultiplier(_NistUnit):
    """A semisystolic 256-bit multiplier under divide and conquer, then one reduction tree."""

    role = "multiplier"
    ops = frozenset({Op.MUL})

    def setup(self, core: Core, modulus: Modulus) -> Setup:
        setup = super().setup(core, modulus)
        prime = PRIMES[setup[0]]
        if modulus.plain_bits > prime.factor_bits:
            raise ValueError(
                f"the {core.name} core's reducer takes values of at most {prime.factor_bits} bits "
                f"for P-{prime.bits}, not {modulus.plain_bits}"
            )
        return setup

    def behaviour(self, core: Core, op: Op, setup: Setup) -> Behaviour:
        prime = PRIMES[setup[0]]
        p, mask = prime.value, (1 << prime.factor_bits) - 1
        stages = product_stages(prime) + reducer_stages(prime)
        return Behaviour(
            READ_CYCLES + stages,
            lambda a, b: (a & mask) * (b & mask) % p,
            limit=p,
            bound=p,
            occupies=tuple(range(stages)),
        )

    def build(self, core: Core) -> Any:
        from hw.units.ananyi.multiplier import MultiplierComponent

        return MultiplierComponent(core)


@dataclass(frozen=True)
class NistInverter(_NistUnit):
    """The binary extended Euclidean algorithm on unsigned integers, Algorithm 17."""

    role = "inverter"
    ops = frozenset({Op.INVERT, Op.TAKE})
    constant_time = False

    def setup(self, core: Core, modulus: Modulus) -> Setup:
        setup = super().setup(core, modulus)
        if core.radix(modulus) != 1:
            raise ValueError("the NIST inverter needs a multiplier that works on plain residues")
        return setup

    def behaviour(self, core: Core, op: Op, setup: Setup) -> Behaviour:
        prime = PRIMES[setup[0]]
        p = prime.value
        if op is Op.TAKE:
            return Behaviour(READ_CYCLES + 1, bound=p)
        return Behaviour(
            READ_CYCLES + 2,
            lambda a: invert(a, p)[0],
            limit=p,
            duration=lambda a: invert(a, p)[1],
            longest=longest_inversion(prime),
        )

    def build(self, core: Core) -> Any:
        from hw.units.ananyi.inverter import InverterComponent

        return InverterComponent(core)
