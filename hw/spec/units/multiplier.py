"""The pipelined modular multipliers."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from typing import Any, ClassVar

from hw.spec.core import Core
from hw.spec.fields import Layout
from hw.spec.isa import DIGIT_BITS, Op
from hw.spec.unit import READ_CYCLES, Behaviour, Modulus, Setup, Unit
from hw.spec.units import fold, sparse

RING_STAGES = 6
P256_PRIME = 2**256 - 2**224 + 2**192 + 2**96 - 1
_SLACK_BITS = 4
"""Operands below 4p give a product below 2p if the radix is above 16p."""
_LEAST_SLACK_BITS = 2
"""Operands below 2p need a radix above 4p."""

AnyFold = fold.Fold | sparse.SparseFold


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
    MODULUS_HIGH = 1
    NEGATED_INVERSE = 2
    MODE = 3


MODE = Layout(code=7, late=1)
"""`late` holds a reduced result back for a cycle, as programs for the first release expect."""
PASSES = {Mode.NARROW: 3, Mode.WIDE: 10, Mode.SPARSE: 1}


@dataclass(frozen=True)
class Folding:
    """What follows the ring, for the primes that are reduced by additions."""

    folds: list[AnyFold]
    stages: int
    can_be_late: bool


@dataclass(frozen=True)
class Ring(Unit):
    """One product of half a register by half a register each cycle, in a ring of six stages.

    An operation keeps its place in the ring for as many passes as its modulus needs, so six are
    in flight at once. Results are below 2p. With an addend, which must be below 2p, a Montgomery
    modulus gives a result below 4p.
    """

    role = "multiplier"
    _reduction_stages: ClassVar[int]
    _can_be_late: ClassVar[bool] = False

    def _own_folds(self) -> tuple[AnyFold, ...]:
        """How each of its own primes is reduced by additions."""
        return ()

    def _wired_folds(self, core: Core) -> list[AnyFold]:
        """Those whose operands, up to 2p, fit one pass. The other primes take Montgomery's way."""
        return [each for each in self._own_folds() if each.bits < core.width // 2]

    def _folding(self, core: Core) -> Folding:
        return Folding(self._wired_folds(core), self._reduction_stages, self._can_be_late)

    def mode(self, core: Core, modulus: Modulus) -> Mode:
        """How it multiplies for this modulus."""
        if self._fold_index(core, modulus) is not None:
            return Mode.SPARSE
        needed = max(modulus.value.bit_length() + _SLACK_BITS, modulus.plain_bits)
        return Mode.NARROW if needed <= core.width // 2 else Mode.WIDE

    def _fold_index(self, core: Core, modulus: Modulus) -> int | None:
        for index, each in enumerate(self._wired_folds(core)):
            if each.prime == modulus.value and self._suits(modulus):
                return index
        return None

    def _suits(self, modulus: Modulus) -> bool:
        """Whether a program's use of one of its own primes suits plain residues."""
        return modulus.plain_bits <= modulus.value.bit_length()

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
        index = self._fold_index(core, modulus)
        late = index is not None and modulus.montgomery and self._can_be_late
        mode = MODE.pack(code=self.mode(core, modulus) + (index or 0), late=late)
        return low, high, -pow(low, -1, half) % half, mode

    def behaviour(self, core: Core, op: Op, setup: Setup) -> Behaviour | None:
        half = core.width // 2
        stored = MODE.unpack(setup[Entry.MODE])
        mode = Mode(min(stored["code"], Mode.SPARSE))
        p = setup[Entry.MODULUS_LOW] | setup[Entry.MODULUS_HIGH] << half
        addend_bits = min(half, max(core.addend_bits, DIGIT_BITS))
        if op is not Op.MUL and (mode is Mode.WIDE or p.bit_length() >= addend_bits):
            return None
        cycles = RING_STAGES * PASSES[mode]
        half_mask, addend_mask = (1 << half) - 1, (1 << addend_bits) - 1
        # Subtracting c is adding 2p - c.
        base, sign = (2 * p, -1) if op is Op.MSUB else (0, 1)

        if mode is Mode.SPARSE:
            folds, index = self._wired_folds(core), stored["code"] - Mode.SPARSE
            if index >= len(folds):
                raise ValueError(f"the multiplier has no mode {stored['code']}")
            reduce = folds[index].reduce

            def folded(a: int, b: int, c: int = 0) -> int:
                addend = base + sign * (c & addend_mask) & half_mask
                return reduce((a & half_mask) * (b & half_mask) + addend)

            latency = READ_CYCLES + cycles + self._reduction_stages + stored["late"]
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


@dataclass(frozen=True)
class RingMultiplier(Ring):
    """The ring with MADD, and with one prime that is reduced by additions, in five more cycles.

    That prime must be a short sum of powers of 2^32, and shorter than half a register. Any other
    takes Montgomery's method, as all other moduli do.
    """

    sparse_prime: int
    ops = frozenset({Op.MUL, Op.MADD})
    _reduction_stages = sparse.STAGES

    def _own_folds(self) -> tuple[AnyFold, ...]:
        return (reduction,) if (reduction := _sparse_fold(self.sparse_prime)).works else ()

    def build(self, core: Core) -> Any:
        """Make the hardware."""
        from hw.units.multiplier import Multiplier
        from hw.units.sparse import SparseReducer

        return Multiplier(core, self.ops, self._folding(core), SparseReducer)


@dataclass(frozen=True)
class FoldingMultiplier(Ring):
    """The ring with MADD and MSUB, and with `primes` reduced by additions, in four more cycles.

    Each must lie close below a power of two, as 2^255 - 19 and the primes of P-256 and SM2 do.
    """

    primes: tuple[int, ...] = ()
    ops = frozenset({Op.MUL, Op.MADD, Op.MSUB})
    _reduction_stages = fold.STAGES
    _can_be_late = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "primes", tuple(self.primes))
        for prime in self.primes:
            if type(prime) is not int or not _fold(prime).works:
                raise ValueError(
                    f"{prime!r} cannot be reduced by a few additions: "
                    "leave it out of primes, and it takes Montgomery's method"
                )

    def _own_folds(self) -> tuple[AnyFold, ...]:
        return tuple(map(_fold, self.primes))

    def _suits(self, modulus: Modulus) -> bool:
        bits = modulus.value.bit_length()
        if modulus.montgomery:  # the first release had plain residues for this prime alone
            return modulus.value == P256_PRIME and modulus.plain_bits <= bits
        # A plain value times a residue must stay within the fold's input.
        return modulus.plain_bits <= bits + 1

    def build(self, core: Core) -> Any:
        """Make the hardware."""
        from hw.units.fold import FoldReducer
        from hw.units.multiplier import Multiplier

        return Multiplier(core, self.ops, self._folding(core), FoldReducer)


@dataclass(frozen=True)
class MontgomeryMultiplier(Ring):
    """The ring alone: it has no prime of its own and no addend, and so takes the least area."""

    ops = frozenset({Op.MUL})
    _reduction_stages = 0

    def build(self, core: Core) -> Any:
        """Make the hardware."""
        from hw.units.multiplier import Multiplier

        return Multiplier(core, self.ops, self._folding(core))


_fold, _sparse_fold = cache(fold.Fold), cache(sparse.SparseFold)


def _radix_bits(core: Core, mode: Mode) -> int:
    return core.width // 2 * {Mode.NARROW: 1, Mode.WIDE: 2, Mode.SPARSE: 0}[mode]
