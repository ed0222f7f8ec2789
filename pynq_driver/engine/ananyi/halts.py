"""The error for each reason that the thesis's machine can have to stop short of STOP."""

from collections.abc import Sequence

from hw.spec.ananyi.instructions import INSTRUCTION, WORDS, Halt, value_words
from hw.spec.units.nist_primes import PRIMES
from pynq_driver.errors import DivisionByZero, InvalidArgument, InvalidProgram


def halt_error(halt: Halt, pc: int, words: Sequence[int]) -> InvalidArgument:
    """Say why the machine stopped, from its program counter and its memory."""
    if halt is Halt.RESERVED_ADDRESS:
        return InvalidProgram(
            f"the program reaches address 0, by a jump or by running past address {WORDS - 1}: "
            f"instructions lie in 1..{WORDS - 1}, and the last is STOP"
        )
    address = (pc - 1) % WORDS
    fields, where = INSTRUCTION.unpack(words[address]), f"at address {address}"
    if halt is Halt.UNDEFINED_OPCODE:
        opcode = f"{fields['operation']:02b}{fields['prime']:03b}"
        return InvalidProgram(f"{where}, the opcode {opcode} names no prime, and is undefined")
    if halt is Halt.ZERO_INVERSE:
        return DivisionByZero(f"{where}, INV has an operand of zero")
    prime = PRIMES[fields["prime"]]
    if halt is Halt.PAST_THE_END:
        return InvalidProgram(
            f"{where}, a value of {value_words(prime)} words runs past the end of the memory"
        )
    return InvalidProgram(f"{where}, an operand is not below the prime of P-{prime.bits}")
