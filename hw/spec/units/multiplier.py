"""The pipelined modular multiplier."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from hw.spec.core import Core
from hw.spec.isa import Op
from hw.spec.unit import READ_CYCLES, Behaviour, Modulus, Setup, Unit
from hw.spec.units import sparse

RING_STAGES = 6
_SLACK_BITS = 4
"""Operands below 4p give a product below 2p if the radix is above 16p."""


class Mode(IntEnum):
    NARROW = 0
    """Montgomery on half a register."""
    WIDE = 1
    """Montgomery on both halves."""
    SPARSE = 2
    """Plain residues, reduced by additions."""


class Entry(IntEnum):
    """The multiplier's setup."""

    MODULUS_LOW = 0
    MODULUS_HIGH = 1
    NEGATED_INVERSE = 2
    MODE = 3


PASSES = {Mode.NARROW: 3, Mode.WIDE: 10, Mode.SPARSE: 1}


@dataclass(frozen=True)
class RingMultiplier(Unit):
    """One product of half a register by half a register each cycle, in a ring of six stages.

    An operation keeps its place in the ring for as many passes as its modulus needs, so six are
    in flight at once. Results are below 2p; MADD on a Montgomery modulus gives one below 4p.
    """

    sparse_prime: int
    role = "multiplier"
    ops = frozenset({Op.MUL, Op.MADD})

    def mode(self, core: Core, modulus: Modulus) -> Mode:
        bits = modulus.value.bit_length()
        if modulus.value == self.sparse_prime and modulus.plain_bits <= bits:
            return Mode.SPARSE
        fits = max(bits + _SLACK_BITS, modulus.plain_bits) <= core.width // 2
        return Mode.NARROW if fits else Mode.WIDE

    def radix(self, core: Core, modulus: Modulus) -> int:
        return 1 << _radix_bits(core, self.mode(core, modulus))

    def setup(self, core: Core, modulus: Modulus) -> Setup:
        half = 1 << core.width // 2
        high, low = divmod(modulus.value, half)
        return low, high, -pow(low, -1, half) % half, self.mode(core, modulus)

    def behaviour(self, core: Core, op: Op, setup: Setup) -> Behaviour | None:
        mode = Mode(setup[Entry.MODE])
        p = setup[Entry.MODULUS_LOW] | setup[Entry.MODULUS_HIGH] << core.width // 2
        cycles = RING_STAGES * PASSES[mode]
        half_mask = (1 << core.width // 2) - 1

        if mode is Mode.SPARSE:
            reduce = sparse.SparseFold(self.sparse_prime).reduce

            def fold(a: int, b: int, c: int = 0) -> int:
                return reduce((a & half_mask) * (b & half_mask) + (c & half_mask))

            return Behaviour(READ_CYCLES + cycles + sparse.STAGES, fold, limit=2 * p, bound=2 * p)

        if op is Op.MADD and mode is Mode.WIDE:
            return None
        bits = _radix_bits(core, mode)
        mask, register_mask = (1 << bits) - 1, (1 << core.width) - 1
        negated_inverse = -pow(p, -1, mask + 1) & mask

        def montgomery(a: int, b: int, c: int = 0) -> int:
            product = (a & mask) * (b & mask)
            quotient = (product & mask) * negated_inverse & mask
            return ((product + quotient * p >> bits) + (c & half_mask)) & register_mask

        return Behaviour(
            READ_CYCLES + cycles,
            montgomery,
            limit=4 * p,
            bound=4 * p if op is Op.MADD else 2 * p,
            occupies=tuple(range(0, cycles, RING_STAGES)),
        )

    def build(self, core: Core) -> Any:
        from hw.units.multiplier import Multiplier

        return Multiplier(core, sparse.SparseFold(self.sparse_prime))


def _radix_bits(core: Core, mode: Mode) -> int:
    return {Mode.NARROW: core.width // 2, Mode.WIDE: core.width, Mode.SPARSE: 0}[mode]
