"""Noticing that a job went wrong."""

from collections.abc import Callable
from typing import TypeVar

from pynq_driver.backends.bus import Words
from pynq_driver.errors import HardwareError
from pynq_driver.programs import Fault
from pynq_driver.supervisor.base import Outcome, Supervisor

_Result = TypeVar("_Result")
Faults = dict[int, HardwareError]
"""By row."""


def fault_error(status: int) -> HardwareError:
    """For a status that the operation has no use for. The host has checked every input."""
    return HardwareError(
        f"the core's result failed its check and was withheld (status {status:#x})"
    )


def check_status(status: int) -> None:
    if status:
        raise fault_error(status)


def values_below(limit: int, outcome: Outcome) -> tuple[int, ...]:
    """A bit can still flip once the core has checked its result."""
    check_status(outcome.faults)
    if max(outcome.values) >= limit:
        raise fault_error(Fault.CORRUPT)
    return outcome.values


def flagged(status: Words) -> Faults:
    return {row: fault_error(int(status[row])) for row in status.nonzero()[0].tolist()}


def disagreement() -> HardwareError:
    return HardwareError("the same job gave two different results, and both were withheld")


def checked(supervisor: Supervisor, work: Callable[[], _Result], *, twice: bool = False) -> _Result:
    """Guarded work. With `verify_results` it is always done `twice`, and must give the same."""

    def compared() -> _Result:
        result = work()
        if twice or supervisor.verify_results:
            # A flipped bit in a resident program would spoil both results alike.
            supervisor.reload()
            if work() != result:
                raise disagreement()
        return result

    return supervisor.guarded(compared)
