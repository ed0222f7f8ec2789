"""The command's exit statuses."""

from enum import IntEnum


class Status(IntEnum):
    DONE = 0
    INVALID_SIGNATURE = 1
    BAD_INPUT = 2
    FAULT = 3
    # As a shell reports these two signals.
    INTERRUPTED = 130
    BROKEN_PIPE = 141
