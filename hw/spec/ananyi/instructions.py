"""The main memory and the 32-bit instructions in it: the thesis's sections 4.3.2 and 4.3.3."""

from collections.abc import Sequence
from enum import IntEnum

from hw.spec.fields import Layout
from hw.spec.units.nist_primes import PRIMES, WORD_BITS, NistPrime

WORDS = 512
REGISTER = 0
"""As an address, register A, which holds the last instruction's result."""
INSTRUCTION = Layout(result=9, operand2=9, operand1=9, prime=3, operation=2)
"""Tables 4 and 5. `operation` and `prime` together are the opcode."""
PRIME_CODES = {prime.value: code for code, prime in enumerate(PRIMES)}


class Mnemonic(IntEnum):
    """An instruction's `operation`."""

    ADD = 0
    MULT = 1
    INV = 2
    SUB = 3


JUMP = INSTRUCTION.pack(operation=0b11, prime=0b110)
"""Its target goes in `operand1`."""
STOP = INSTRUCTION.pack(operation=0b11, prime=0b111)
OPCODE_MASK = INSTRUCTION.pack(operation=0b11, prime=0b111)


class Halt(IntEnum):
    """Why the machine stands still. The thesis has only STOP."""

    UNFINISHED = 0
    """It runs, has not run, or was cut short. So a register of zeros never reads as success."""
    RESERVED_ADDRESS = 1
    """The program counter reached address 0, by a jump or from the memory's end."""
    UNDEFINED_OPCODE = 2
    PAST_THE_END = 3
    """An operand or the result does not end within the memory."""
    UNREDUCED_OPERAND = 4
    """An operand is not below the prime."""
    ZERO_INVERSE = 5
    STOP = 6


def value_words(prime: NistPrime) -> int:
    """The words that a value takes in the memory."""
    return -(-prime.bits // WORD_BITS)


def read_value(words: Sequence[int], address: int, count: int) -> int:
    """The value in `count` words, lowest first."""
    return sum(word << WORD_BITS * at for at, word in enumerate(words[address : address + count]))


def write_value(words: list[int], address: int, count: int, value: int) -> None:
    """Store a value in `count` words, lowest first."""
    words[address : address + count] = [
        (value >> WORD_BITS * at) % (1 << WORD_BITS) for at in range(count)
    ]
