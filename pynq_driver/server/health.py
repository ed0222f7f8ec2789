"""The counters that `pynq-ecc status` shows."""

from __future__ import annotations

import time

from pynq_driver.server.log import Warnings

RECENT_SECONDS = 600
"""A fault counts against the service's health for this long."""


class Health:
    """What the service has done since it started."""

    def __init__(self) -> None:
        self.started = time.monotonic()
        self.jobs = self.faults = self.refusals = 0
        self._last_fault: float | None = None
        self._warnings = Warnings()

    def note_fault(self, message: str) -> None:
        """Count and log a run that the core spoiled."""
        self.faults += 1
        self._last_fault = time.monotonic()
        self._warnings.warn("fault", f"a fault: {message}")

    def faulted_recently(self) -> bool:
        """Whether there was a fault within `RECENT_SECONDS`."""
        return self._last_fault is not None and time.monotonic() - self._last_fault < RECENT_SECONDS
