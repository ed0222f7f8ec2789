"""The command's exit statuses."""

from enum import IntEnum


class Status(IntEnum):
    DONE = 0
    INVALID_SIGNATURE = MAY_LEAK = 1
    """A verdict of "no", from `verify` or `check`, as against input that could not be judged."""
    BAD_INPUT = 2
    FAULT = 3
    # As a shell reports these two signals.
    INTERRUPTED = 130
    BROKEN_PIPE = 141
