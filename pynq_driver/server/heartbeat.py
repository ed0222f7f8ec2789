"""The sign of life for which clients keep waiting: a busy service touches its socket's file."""

from __future__ import annotations

import os
import threading
from contextlib import suppress

from pynq_driver.server.log import log
from pynq_driver.server.loop import Loop

BEAT_SECONDS = 1.0
START_SECONDS = 900.0
"""The longest normal start, which may have to build a simulator."""


class Heartbeat:
    """A thread that beats while the service starts or works, but not once a step is overdue."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._loop: Loop | None = None
        self._longest_step = START_SECONDS
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._beat, name="heartbeat", daemon=True)
        self._thread.start()

    def follow(self, loop: Loop, longest_step: float) -> None:
        """Watch this loop from now on. No normal step of it takes more than so many seconds."""
        self._loop, self._longest_step = loop, longest_step

    def close(self) -> None:
        """End the thread."""
        self._ended.set()
        self._thread.join()

    def _beat(self) -> None:
        seen, stuck = None, 0.0
        while not self._ended.wait(BEAT_SECONDS):
            loop = self._loop
            if loop and loop.steps != seen:
                seen, stuck = loop.steps, 0.0
            elif (loop and loop.idle) or stuck > self._longest_step:
                continue
            elif (stuck := stuck + BEAT_SECONDS) > self._longest_step:
                log.error("stuck for %d seconds, so the clients will stop waiting", stuck)
            with suppress(OSError):
                os.utime(self._path)
