"""Reduction by additions, for a prime that is a short sum of powers of 2^32."""

from dataclasses import dataclass
from functools import cached_property

STAGES = 5
_WORD = (1 << 32) - 1
_MOST_HIGH_BITS = 12
"""The second fold is a table, with an entry for each value above the prime's length."""


@dataclass(frozen=True)
class SparseFold:
    """Takes a * b + c, each below 2p, to a residue below 2p.

    Every word above the prime's length is added to or taken from a few low words. What then
    stands above that length, under a word, is folded once more.
    """

    prime: int

    @property
    def bits(self) -> int:
        return self.prime.bit_length()

    @property
    def input_bits(self) -> int:
        return 2 * self.bits + 3

    @property
    def excess(self) -> int:
        """What 2^bits is worth."""
        return (1 << self.bits) - self.prime

    @cached_property
    def weights(self) -> dict[int, list[int]]:
        """For the high word at each bit position, its signed multiple in each low word."""
        words = self.bits // 32
        first = _signed_words(self.excess, words)
        weights, row = {}, first
        for position in range(self.bits, self.input_bits, 32):
            weights[position] = row
            row = [low + row[-1] * fold for low, fold in zip([0, *row[:-1]], first, strict=True)]
        return weights

    def word_bits(self, position: int) -> int:
        return min(32, self.input_bits - position)

    def extreme(self, sign: int) -> int:
        """The most that the high words can add (sign 1) or take away (sign -1)."""
        return sum(
            sign * weight * ((1 << self.word_bits(position)) - 1) << 32 * word
            for position, row in self.weights.items()
            for word, weight in enumerate(row)
            if sign * weight > 0
        )

    @cached_property
    def offset(self) -> int:
        """A multiple of p that keeps the folded sum from going negative."""
        return -(-self.extreme(-1) // self.prime) * self.prime

    @property
    def largest_sum(self) -> int:
        """A bound on what the first fold gives."""
        return (1 << self.bits) + self.offset + self.extreme(1)

    @cached_property
    def works(self) -> bool:
        """Whether the prime has the form that this needs."""
        if self.prime < 3 or self.bits % 32:
            return False
        high = self.largest_sum >> self.bits
        return (
            high.bit_length() <= _MOST_HIGH_BITS
            and (1 << self.bits) + high * self.excess <= 2 * self.prime
            and all((factor - (1 << at)) % self.prime == 0 for at, factor in self._factors)
        )

    @cached_property
    def _factors(self) -> list[tuple[int, int]]:
        return [
            (position, sum(weight << 32 * word for word, weight in enumerate(row)))
            for position, row in self.weights.items()
        ]

    def reduce(self, value: int) -> int:
        bits = self.bits
        low = (1 << bits) - 1
        value &= (1 << self.input_bits) - 1
        folded = (value & low) + self.offset
        for position, factor in self._factors:
            folded += (value >> position & _WORD) * factor
        return (folded & low) + (folded >> bits) * self.excess


def _signed_words(value: int, count: int) -> list[int]:
    words = []
    for _ in range(count):
        word = (value + (1 << 31) & _WORD) - (1 << 31)
        words.append(word)
        value = (value - word) >> 32
    return words
