"""The command's exit statuses."""

import sys
from enum import IntEnum

PROGRAM = "pynq-ecc"


class Status(IntEnum):
    """The command's exit statuses."""

    DONE = 0
    INVALID_SIGNATURE = MAY_LEAK = 1
    """A verdict of "no", from `verify` or `check`, as against input that could not be judged."""
    BAD_INPUT = 2
    FAULT = 3
    # As a shell reports these two signals.
    INTERRUPTED = 130
    BROKEN_PIPE = 141


def fail(message: str, status: Status) -> Status:
    """Say on standard error why the command ends with this status, and return it."""
    print(f"{PROGRAM}: {message}", file=sys.stderr)
    return status
