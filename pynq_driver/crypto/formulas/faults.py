"""The fault bits of the built-in routines, and what the host makes of them."""

from collections.abc import Sequence
from enum import IntFlag

from pynq_driver.engine.compiler.routine import CORRUPT
from pynq_driver.errors import HardwareError


class Fault(IntFlag):
    """Why a job has no outputs. With BAD_POINT, the other bits mean nothing."""

    BAD_POINT = 1
    """The point (x, y) is not on the curve."""
    BAD_SIGNATURE = 2
    """The signature is not valid."""
    INFINITY = 4
    """The result is the point at infinity."""
    ZERO_SIGNATURE = 8
    """r or s came out as zero, so signing needs another nonce."""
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
