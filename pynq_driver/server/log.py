"""The service's messages to its operator."""

import logging
import time

log = logging.getLogger("pynq_driver.server")

_REPEAT_SECONDS = 10


class Warnings:
    """Logs each kind of warning at most once in a while, so that clients cannot flood the log."""

    def __init__(self) -> None:
        self._quiet_until: dict[object, float] = {}

    def warn(self, kind: object, message: str) -> None:
        """Log the message, unless one of its `kind` was logged a moment ago."""
        if (now := time.monotonic()) >= self._quiet_until.get(kind, 0):
            self._quiet_until[kind] = now + _REPEAT_SECONDS
            log.warning("%s", message)
