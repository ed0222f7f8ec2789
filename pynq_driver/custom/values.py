"""What goes into a user's program, and what comes out of it."""

from collections.abc import Iterable, Sequence
from typing import Any

from hw.spec import isa
from pynq_driver.common.arguments import as_integer
from pynq_driver.engine.supervisor import Outcome
from pynq_driver.errors import DivisionByZero, InvalidArgument, ProgramFault

ZERO_DIVISOR = 1 << isa.FAULT_BITS - 1
"""The fault bit that an inversion of zero raises. The lower ones are the program's own."""
CYCLE_LIMIT = 1_000_000

Result = int | tuple[int, ...] | None


def default_bits(moduli: Iterable[int]) -> int:
    """Whole bytes that hold every modulus, and at least a bus word."""
    return max([32, *(-(-modulus.bit_length() // 8) * 8 for modulus in moduli)])


def checked_inputs(names: Sequence[str], values: Sequence[Any], bits: int) -> list[int]:
    """Check a program's inputs in number and range.

    No message shows a value, which may be a secret.
    """
    if len(values) != len(names):
        wanted = f"the inputs {', '.join(names)}" if names else "no inputs"
        raise InvalidArgument(f"the program takes {wanted}, and got {len(values)}")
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


def result_of(outcome: Outcome) -> Result:
    """One output stands alone, as a Python function's would."""
    if outcome.faults & ZERO_DIVISOR:
        raise DivisionByZero("the program inverted zero, which has no inverse")
    if outcome.faults:
        raise ProgramFault(outcome.faults)
    return outcome.values[0] if len(outcome.values) == 1 else outcome.values or None
