"""What goes into a user's program, and what comes out of it."""

from collections.abc import Iterable, Sequence
from enum import IntFlag
from typing import Any

from hw.spec import isa
from pynq_driver.common.arguments import as_integer
from pynq_driver.engine.compiler.routine import CORRUPT
from pynq_driver.engine.supervisor import Outcome
from pynq_driver.errors import DivisionByZero, HardwareError, InvalidArgument, ProgramFault

ZERO_DIVISOR = 1 << isa.FAULT_BITS - 1
"""The fault bit that an inversion of zero raises. The lower ones are the program's own."""
CYCLE_LIMIT = 1_000_000


class Check(IntFlag):
    """The fault bits of the built-in formulas, in a user's program that leaves them free."""

    CORRUPT = CORRUPT
    """A result failed its check. This means nothing beside BAD_INPUT."""
    BAD_INPUT = 32
    INFINITY = 64


CHECK_BITS = sum(Check)


class _FailedCheck(ProgramFault):
    def __str__(self) -> str:
        if self.bits & Check.BAD_INPUT:
            return "a point of the program is not on its curve, or an index is past its table"
        return "the program read the coordinates of the point at infinity"


Result = int | tuple[int, ...] | None


def default_bits(moduli: Iterable[int]) -> int:
    """Whole bytes that hold every modulus, and at least a bus word."""
    return max([32, *(-(-modulus.bit_length() // 8) * 8 for modulus in moduli)])


def check_count(names: Sequence[str], values: Sequence[Any]) -> None:
    """Check that a program is given as many inputs as it takes."""
    if len(values) != len(names):
        wanted = f"the inputs {', '.join(names)}" if names else "no inputs"
        raise InvalidArgument(f"the program takes {wanted}, and got {len(values)}")


def checked_inputs(names: Sequence[str], values: Sequence[Any], bits: int) -> list[int]:
    """Check a program's inputs in number and range.

    No message shows a value, which may be a secret.
    """
    check_count(names, values)
    if all([type(value) is int and not value >> bits for value in values]):  # as in most rows
        return list(values)
    inputs = [as_integer(name, value) for name, value in zip(names, values, strict=True)]
    for name, value in zip(names, inputs, strict=True):
        if value < 0 or value >> bits:
            raise InvalidArgument(f"{name} must be from 0 to 2^{bits} - 1")
    return inputs


def checked_limit(cycle_limit: Any) -> int:
    """Check a cycle limit that a user gave."""
    if (limit := as_integer("the cycle limit", cycle_limit)) < 1:
        raise InvalidArgument("the cycle limit must be at least 1")
    return limit


def check_sound(faults: int) -> None:
    """Raise if a program's checks show that the core itself went wrong."""
    if faults & (Check.CORRUPT | Check.BAD_INPUT) == Check.CORRUPT:
        raise HardwareError("the core's result failed its check and was withheld")


def result_of(outcome: Outcome, has_checks: bool) -> Result:
    """Give a job's outputs, or raise its fault. One output stands alone, as in Python."""
    if outcome.faults & ZERO_DIVISOR:
        raise DivisionByZero("the program inverted zero, which has no inverse")
    if has_checks and outcome.faults & (Check.BAD_INPUT | Check.INFINITY):
        raise _FailedCheck(outcome.faults & ~Check.CORRUPT.value)
    if outcome.faults:
        raise ProgramFault(outcome.faults)
    return outcome.values[0] if len(outcome.values) == 1 else outcome.values or None
