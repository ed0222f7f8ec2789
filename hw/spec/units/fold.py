"""Reduction by additions and an estimated quotient, for a prime close below a power of two."""

from dataclasses import dataclass
from functools import cached_property

STAGES = 4
WORD_BITS = 32
_WORD = (1 << WORD_BITS) - 1
_MOST_QUOTIENT_BITS = 13
_MOST_ROWS = 24
"""Beyond this height, a tree of adders is no match for Montgomery's method."""


@dataclass(frozen=True)
class Share:
    """Some bits of the input, and the place where the fold adds them or their complement."""

    source: int
    bits: int
    place: int
    negative: bool = False

    @property
    def largest(self) -> int:
        return (1 << self.bits) - 1 << self.place


@dataclass(frozen=True)
class Fold:
    """Takes a * b + c, with a and b below 2p and c at most 2p, to a residue below 2p.

    A word above the prime's length is worth a few shifted copies of itself, modulo p. Their sum
    is a small multiple of p too large. The top bits of the copies tell how many times p to take
    away, at most once too few, so no carry has to cross the whole sum first.
    """

    prime: int

    @cached_property
    def bits(self) -> int:
        return self.prime.bit_length()

    @property
    def input_bits(self) -> int:
        return 2 * self.bits + 2

    @cached_property
    def excess(self) -> int:
        """What 2^bits is worth."""
        return (1 << self.bits) - self.prime

    @cached_property
    def shares(self) -> tuple[Share, ...]:
        """The low part of the input, and every copy of a high word."""
        shares = [Share(0, self.bits, 0)]
        for source, worth in self._worths.items():
            bits = min(WORD_BITS, self.input_bits - source)
            shares += [Share(source, bits, *digit) for digit in signed_digits(worth)]
        return tuple(shares)

    @cached_property
    def constant(self) -> int:
        """What makes up, modulo p, for adding complements in place of subtracting."""
        return -self._complements % self.prime

    @cached_property
    def cut(self) -> int:
        """The lowest place that the estimate looks at. What it leaves out stays under p."""
        room = 2 * self.prime - (1 << self.bits) - (self.excess << self.quotient_bits)
        largest = [self.constant, *(share.largest for share in self.shares)]
        cuts = range(self.bits, 0, -1)
        return next((cut for cut in cuts if sum(x % (1 << cut) for x in largest) < room), 0)

    @cached_property
    def tops(self) -> tuple[Share, ...]:
        """What the shares have from the cut up, with their places counted from there."""
        tops = []
        for share in self.shares:
            lost = max(0, self.cut - share.place)
            if lost < share.bits:
                place = share.place + lost - self.cut
                tops.append(Share(share.source + lost, share.bits - lost, place, share.negative))
        return tuple(tops)

    @cached_property
    def quotient_bits(self) -> int:
        largest = self.constant + sum(share.largest for share in self.shares)
        return (largest >> self.bits).bit_length()

    @property
    def works(self) -> bool:
        """Whether the prime has the form that this needs."""
        return (
            self.bits >= WORD_BITS
            and self.quotient_bits <= _MOST_QUOTIENT_BITS
            and sum(share.bits for share in self.shares) <= _MOST_ROWS * self.bits
            and self.cut > 0
        )

    def reduce(self, value: int) -> int:
        """The residue that the hardware gives."""
        value &= (1 << self.input_bits) - 1
        total = (value & (1 << self.bits) - 1) + self.constant + self._complements
        for source, worth in self._worths.items():
            total += (value >> source & _WORD) * worth
        estimate = self.constant >> self.cut
        for source, mask, flip, place in self._quick_tops:
            estimate += (value >> source & mask ^ flip) << place
        return total - (estimate >> self.bits - self.cut) * self.prime

    @cached_property
    def _worths(self) -> dict[int, int]:
        """For the position of each high word, the residue of that power of two nearest to zero."""
        p, sources = self.prime, range(self.bits, self.input_bits, WORD_BITS)
        return {source: (pow(2, source, p) + p // 2) % p - p // 2 for source in sources}

    @cached_property
    def _quick_tops(self) -> list[tuple[int, int, int, int]]:
        """The tops as shifts and masks, since the model reduces every product."""
        return [
            (top.source, (1 << top.bits) - 1, (top.negative << top.bits) - top.negative, top.place)
            for top in self.tops
        ]

    @cached_property
    def _complements(self) -> int:
        return sum(share.largest for share in self.shares if share.negative)


def signed_digits(value: int) -> list[tuple[int, bool]]:
    """The fewest powers of two that add up to a value: each one's place, and if it is negative."""
    digits, place = [], 0
    while value:
        if value & 1:
            negative = value & 2 != 0
            digits.append((place, negative))
            value += 1 if negative else -1
        value >>= 1
        place += 1
    return digits
