"""The pipelined modular multipliers."""

from dataclasses import InitVar, dataclass
from enum import IntEnum
from functools import cache
from typing import Any

from hw.spec.core import Core
from hw.spec.isa import DIGIT_BITS, Op
from hw.spec.unit import READ_CYCLES, Behaviour, Modulus, Setup, Unit
from hw.spec.units import fold

RING_STAGES = 6
P256_PRIME = 2**256 - 2**224 + 2**192 + 2**96 - 1
_SLACK_BITS = 4
"""Operands below 4p give a product below 2p if the radix is above 16p."""
_LEAST_SLACK_BITS = 2
"""Operands below 2p need a radix above 4p."""


class Mode(IntEnum):
    """How the multiplier reduces a product."""

    NARROW = 0
    """Montgomery on half a register."""
    WIDE = 1
    """Montgomery on both halves."""
    SPARSE = 2
    """Plain residues, reduced by additions. In a setup, further primes count on from here."""


class Entry(IntEnum):
    """The multiplier's setup."""

    MODULUS_LOW = 0
    """p modulo 2^h, where h is half of a register's bits."""
    MODULUS_HIGH = 1
    """p divided by 2^h, rounded down."""
    NEGATED_INVERSE = 2
    """-1/p modulo 2^h."""
    MODE = 3
    """0 for Montgomery form with a radix R of 2^h, which needs p below 2^(h - 4) and inputs below
    2^h. 1 for an R of 2^2h. 2 + i for plain residues, with an R of 1, modulo the multiplier's
    special prime number i. The program and its table must have been compiled for this R.
    """


MODE_BITS = 7
PASSES = {Mode.NARROW: 3, Mode.WIDE: 10, Mode.SPARSE: 1}


@dataclass(frozen=True)
class Ring(Unit):
    """One product of half a register by half a register each cycle, in a ring of six stages.

    An operation keeps its place in the ring for as many passes as its modulus needs, so six are
    in flight at once. Results are below 2p. With an addend, which must be below 2p, a Montgomery
    modulus gives a result below 4p.
    """

    role = "multiplier"

    def _wired_folds(self, core: Core) -> list[fold.Fold]:
        """The reductions by additions that follow the ring, one for each special prime."""
        return []

    def mode(self, core: Core, modulus: Modulus) -> Mode:
        """How it multiplies for this modulus."""
        if self._fold_index(core, modulus) is not None:
            return Mode.SPARSE
        needed = max(modulus.value.bit_length() + _SLACK_BITS, modulus.plain_bits)
        return Mode.NARROW if needed <= core.width // 2 else Mode.WIDE

    def _fold_index(self, core: Core, modulus: Modulus) -> int | None:
        for index, each in enumerate(self._wired_folds(core)):
            # A plain value times a residue must stay within the fold's input.
            if each.prime == modulus.value and modulus.plain_bits <= each.bits + 1:
                return index
        return None

    def radix(self, core: Core, modulus: Modulus) -> int:
        return 1 << _radix_bits(core, self.mode(core, modulus))

    def setup(self, core: Core, modulus: Modulus) -> Setup:
        bits = modulus.value.bit_length()
        needed = max(bits + _LEAST_SLACK_BITS, modulus.plain_bits)
        if needed > _radix_bits(core, Mode.WIDE):
            raise ValueError(
                f"the {core.name} core's multiplier needs registers of {needed + needed % 2} bits "
                f"for a modulus of {bits} bits and values of {modulus.plain_bits}, "
                f"and they have {core.width}"
            )
        half = 1 << core.width // 2
        high, low = divmod(modulus.value, half)
        mode = self.mode(core, modulus) + (self._fold_index(core, modulus) or 0)
        return low, high, -pow(low, -1, half) % half, mode

    def behaviour(self, core: Core, op: Op, setup: Setup) -> Behaviour | None:
        half = core.width // 2
        code = setup[Entry.MODE] & (1 << MODE_BITS) - 1
        mode = Mode(min(code, Mode.SPARSE))
        p = setup[Entry.MODULUS_LOW] | setup[Entry.MODULUS_HIGH] << half
        addend_bits = min(half, max(core.addend_bits, DIGIT_BITS))
        if op is not Op.MUL and (mode is Mode.WIDE or p.bit_length() >= addend_bits):
            return None
        cycles = RING_STAGES * PASSES[mode]
        half_mask, addend_mask = (1 << half) - 1, (1 << addend_bits) - 1
        # Subtracting c is adding 2p - c.
        base, sign = (2 * p, -1) if op is Op.MSUB else (0, 1)

        if mode is Mode.SPARSE:
            folds, index = self._wired_folds(core), code - Mode.SPARSE
            if index >= len(folds):
                raise ValueError(f"the multiplier has no mode {code}")
            reduce = folds[index].reduce

            def folded(a: int, b: int, c: int = 0) -> int:
                addend = base + sign * (c & addend_mask) & half_mask
                return reduce((a & half_mask) * (b & half_mask) + addend)

            latency = READ_CYCLES + cycles + fold.STAGES
            return Behaviour(latency, folded, limit=2 * p, bound=2 * p)

        bits = _radix_bits(core, mode)
        mask, register_mask = (1 << bits) - 1, (1 << core.width) - 1
        negated_inverse = -pow(p, -1, mask + 1) & mask

        def montgomery(a: int, b: int, c: int = 0) -> int:
            product = (a & mask) * (b & mask)
            quotient = (product & mask) * negated_inverse & mask
            addend = base + sign * (c & addend_mask) & half_mask
            return (product + quotient * p >> bits) + addend & register_mask

        return Behaviour(
            READ_CYCLES + cycles,
            montgomery,
            limit=4 * p if p.bit_length() + _SLACK_BITS <= bits else 2 * p,
            bound=2 * p if op is Op.MUL else 4 * p,
            occupies=tuple(range(0, cycles, RING_STAGES)),
        )

    def build(self, core: Core) -> Any:
        """Make the hardware."""
        from hw.units.multiplier import Multiplier

        return Multiplier(core, self.ops, self._wired_folds(core))


@dataclass(frozen=True)
class RingMultiplier(Ring):
    """The ring with MADD and MSUB, and with `primes` reduced by additions, in four more cycles.

    Each must lie close below a power of two, as 2^255 - 19 and the primes of P-256 and SM2 do.
    """

    primes: tuple[int, ...] = ()
    sparse_prime: InitVar[int | None] = None
    """A single prime, which joins `primes` if it has that form. It may stand in their place."""
    ops = frozenset({Op.MUL, Op.MADD, Op.MSUB})

    def __post_init__(self, sparse_prime: int | None) -> None:
        given: Any = self.primes
        primes, single = ((), given) if type(given) is int else (tuple(given), sparse_prime)
        for prime in primes:
            if type(prime) is not int or not _fold(prime).works:
                raise ValueError(
                    f"{prime!r} cannot be reduced by a few additions: "
                    "leave it out of primes, and it takes Montgomery's method"
                )
        joins = single is not None and _fold(single).works
        object.__setattr__(self, "primes", (*primes, single) if joins else primes)
        # It shapes no hardware, but the build hash in a program file of version 1 covers it.
        object.__setattr__(self, "_sparse_prime", single)

    def _wired_folds(self, core: Core) -> list[fold.Fold]:
        """Those whose operands, up to 2p, fit one pass. The other primes take Montgomery's way."""
        return [each for each in map(_fold, self.primes) if each.bits < core.width // 2]


@dataclass(frozen=True)
class MontgomeryMultiplier(Ring):
    """The ring alone: it has no prime of its own and no addend, and so takes the least area."""

    ops = frozenset({Op.MUL})


_fold = cache(fold.Fold)


def _radix_bits(core: Core, mode: Mode) -> int:
    return core.width // 2 * {Mode.NARROW: 1, Mode.WIDE: 2, Mode.SPARSE: 0}[mode]
