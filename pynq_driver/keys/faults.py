"""From a job's status word to the error that a user sees."""

from pynq_driver.errors import Error, HardwareError, InvalidKey
from pynq_driver.programs import Fault


def fault_error(status: int) -> Error:
    """The error for a status that the operation has no use for itself."""
    if status & Fault.BAD_POINT:
        return InvalidKey("the core found that the point is not on the curve")
    return HardwareError(
        f"the core's result failed its check and was withheld (status {status:#x})"
    )


def check_status(status: int) -> None:
    if status:
        raise fault_error(status)
