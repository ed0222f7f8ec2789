"""The fault bits of the built-in routines, and what the host makes of them."""

from collections.abc import Sequence
from enum import IntFlag

from pynq_driver.engine.compiler.routine import CORRUPT
from pynq_driver.errors import HardwareError


class Fault(IntFlag):
    """Why a job has no outputs. With BAD_POINT, the other bits mean nothing."""

    BAD_POINT = 1
    BAD_SIGNATURE = 2
    INFINITY = 4
    ZERO_SIGNATURE = 8
    CORRUPT = CORRUPT
    """The result failed its check, so the computation itself went wrong."""


def fault_error(status: int) -> HardwareError:
    """Make the error for fault bits that the caller has no use for."""
    return HardwareError(
        f"the core's result failed its check and was withheld (status {status:#x})"
    )


def point_of(faults: int, values: Sequence[int]) -> tuple[int, int] | None:
    """Read a job's result as a point, or as None for infinity. Any other fault raises."""
    if faults not in (0, Fault.INFINITY):
        raise fault_error(faults)
    return None if faults or not values else (values[0], values[1])
