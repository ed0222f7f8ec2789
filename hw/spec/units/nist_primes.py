"""The five NIST primes, and Solinas's fast reduction for each."""

from dataclasses import dataclass

WORD_BITS = 32

Field = tuple[int | None, int]
"""Some bits of the product: the lowest one's position, or None for zeros, and how many."""
Term = tuple[Field, ...]
"""An integer pieced together from the product, lowest field first."""


@dataclass(frozen=True)
class NistPrime:
    """A product is congruent to the sum of `added` less the sum of `subtracted`."""

    value: int
    added: tuple[Term, ...]
    subtracted: tuple[Term, ...] = ()

    @property
    def bits(self) -> int:
        return self.value.bit_length()

    @property
    def factor_bits(self) -> int:
        """The longest factor that is multiplied exactly: any value of the prime's bytes."""
        return -(-self.bits // 16) * 16


def _terms(*rows: str) -> tuple[Term, ...]:
    """Rows of word numbers as the standard prints them, highest first, with a dot for zero."""
    return tuple(
        tuple(
            (None if word == "." else WORD_BITS * int(word), WORD_BITS)
            for word in reversed(row.split())
        )
        for row in rows
    )


PRIMES = (
    NistPrime(
        2**192 - 2**64 - 1,
        _terms("5 4 3 2 1 0", ". . 7 6 7 6", "9 8 9 8 . .", "11 10 11 10 11 10"),
    ),
    NistPrime(
        2**224 - 2**96 + 1,
        _terms("6 5 4 3 2 1 0", "10 9 8 7 . . .", ". 13 12 11 . . ."),
        _terms("13 12 11 10 9 8 7", ". . . . 13 12 11"),
    ),
    NistPrime(
        2**256 - 2**224 + 2**192 + 2**96 - 1,
        _terms(
            "7 6 5 4 3 2 1 0",
            *2 * ["15 14 13 12 11 . . ."],
            *2 * [". 15 14 13 12 . . ."],
            "15 14 . . . 10 9 8",
            "8 13 15 14 13 11 10 9",
        ),
        _terms(
            "10 8 . . . 13 12 11",
            "11 9 . . 15 14 13 12",
            "12 . 10 9 8 15 14 13",
            "13 . 11 10 9 . 15 14",
        ),
    ),
    NistPrime(
        2**384 - 2**128 - 2**96 + 2**32 - 1,
        _terms(
            "11 10 9 8 7 6 5 4 3 2 1 0",
            *2 * [". . . . . 23 22 21 . . . ."],
            "23 22 21 20 19 18 17 16 15 14 13 12",
            "20 19 18 17 16 15 14 13 12 23 22 21",
            "19 18 17 16 15 14 13 12 20 . 23 .",
            ". . . . 23 22 21 20 . . . .",
            ". . . . . . 23 22 21 . . 20",
        ),
        _terms(
            "22 21 20 19 18 17 16 15 14 13 12 23",
            ". . . . . . . 23 22 21 20 .",
            ". . . . . . . 23 23 . . .",
        ),
    ),
    # The third term is zero unless a factor is longer than the prime.
    NistPrime(2**521 - 1, (((0, 521),), ((521, 521),), ((1042, 14),))),
)
"""In the order of the 3-bit code that selects one."""
