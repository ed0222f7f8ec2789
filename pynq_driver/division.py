"""Modular division as a job for the core."""

from functools import lru_cache

from pynq_driver.compiler.graph import Routine
from pynq_driver.compiler.language import Field, Word, fault_if, trace
from pynq_driver.curves.number_theory import is_odd_prime
from pynq_driver.errors import DivisionByZero, InvalidArgument
from pynq_driver.supervisor import Supervisor


def divide(supervisor: Supervisor, modulus: int, y: int, x: int) -> int:
    routine = _quotient(modulus)
    if not (0 <= y < modulus and 0 <= x < modulus):
        raise InvalidArgument("y and x must lie between 0 and the modulus less one")
    with supervisor.call():
        outcome = supervisor.run(routine, y, x)
    if outcome.faults:
        raise DivisionByZero("the divisor is zero")
    return outcome.values[0]


@lru_cache(maxsize=32)
def _quotient(modulus: int) -> Routine:
    if not is_odd_prime(modulus):
        raise InvalidArgument("the modulus of a division must be an odd prime")

    def formula(*words: Word) -> list[Word]:
        y, x = map(Field(modulus), words)
        fault_if(x.is_zero(), 1)
        return [(y / x).residue()]

    return trace(formula, name="divide", inputs=2, bits=modulus.bit_length(), secret=False)
