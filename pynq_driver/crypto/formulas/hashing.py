"""SHA-256 inside a job, on a core that hashes. Messages come padded, in halves of a block."""

from collections.abc import Sequence

from hw.spec.isa import DIGIT_BITS, HASH_BITS
from pynq_driver.engine.compiler.language import Element, Field, Word, compress, repeat, select

MOST_BLOCKS = 3
"""Six verifications on P-521 then still fit the job window."""
HALF_BLOCK_BYTES = HASH_BITS // 8
INITIAL_VALUE = 0x6A09E667_BB67AE85_3C6EF372_A54FF53A_510E527F_9B05688C_1F83D9AB_5BE0CD19


def absorbed(chaining: Word, halves: Sequence[Word]) -> Word:
    """Give the chaining value after some whole blocks."""
    for high, low in zip(halves[::2], halves[1::2], strict=True):
        chaining = compress(chaining, high, low)
    return chaining


def message_digest(halves: Sequence[Word]) -> Word:
    """Hash a padded message that blocks of zeros may follow, in the same time for any length.

    A message's last block ends in its length, so it is the last whose low half is not zero.
    """
    chaining = digest = compress(Word.constant(INITIAL_VALUE), *halves[:2])
    for high, low in zip(halves[2::2], halves[3::2], strict=True):
        chaining = compress(chaining, high, low)
        digest = select(low.equals(0), digest, chaining)
    return digest


def padding(rest: bytes, length: int) -> int:
    """Give the last half block of a message of `length` bytes, whose end is `rest`."""
    return int.from_bytes((rest + b"\x80").ljust(HALF_BLOCK_BYTES, b"\0"), "big") | 8 * length


def joined(field: Field, pieces: Sequence[Word]) -> Element:
    """Take a number into a field from its pieces of 256 bits, the highest first."""
    total = field(0)
    for piece in pieces:
        total = total * (1 << HASH_BITS) + field(piece)
    return total


def bits_of(field: Field, word: Word, offset: int, count: int) -> Element:
    """Take `count` bits of a word into a field, from bit `offset` up."""
    digits, rest = divmod(count, DIGIT_BITS)

    def step(total: Element) -> tuple[Element]:
        digit = word.digit(DIGIT_BITS, step=DIGIT_BITS, offset=offset)
        return (total * (1 << DIGIT_BITS) + field(digit),)

    return repeat(digits, step, field(word.digit(rest, offset=offset + count - rest)))[0]


def leftmost_bits(scalars: Field, digest: Word) -> Word:
    """Give the number that ECDSA signs: as many of the digest's first bits as the order has."""
    if (dropped := HASH_BITS - scalars.modulus.bit_length()) <= 0:
        return digest
    # The core has no shifter, so the low bits are taken off and the rest is divided.
    kept = scalars(digest) - bits_of(scalars, digest, 0, dropped)
    return (kept * pow(2, -dropped, scalars.modulus)).residue()
