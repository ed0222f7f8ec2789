"""What a device holds of a core, and must wipe and give back however the device ends."""

import threading
import weakref
from contextlib import suppress

import numpy as np

from hw.spec.core import Core
from pynq_driver.engine.backends.bus import Buffer, Bus
from pynq_driver.engine.supervisor.loader import Loader
from pynq_driver.engine.supervisor.port import Port
from pynq_driver.errors import HardwareError

_EXIT_WAIT_SECONDS = 1.0
"""How long an exiting interpreter waits for a daemon thread's call."""


class Lease:
    """A core's port, resident programs and transfer buffers, until they are given back.

    It does not refer to its `owner`, so it can end once that is dropped, or at exit.
    """

    def __init__(self, owner: object, lock: threading.RLock, bus: Bus, core: Core) -> None:
        self.port = Port(bus, core)
        self.loader = Loader(self.port, core)
        self.buffers: list[Buffer] = []
        self._bus, self._core = bus, core
        self._ended = False
        # Only a board needs wiping at exit: a simulation's memories end with the process.
        self._at_exit = weakref.finalize(owner, self._end_unclosed, lock) if bus.shared else None

    def buffers_of(self, words: int) -> list[Buffer]:
        """Give a buffer for jobs and one for results, each of at least so many words."""
        if any(len(buffer.array) < words for buffer in self.buffers):
            self.free_buffers()
        while len(self.buffers) < 2:
            self.buffers.append(self._bus.allocate(words))
            self.wipe_buffers()
        return self.buffers

    def wipe_buffers(self, words: int | None = None) -> None:
        """Zero the buffers, or the first `words` of each."""
        # Zero all of them first, as a flush can fail.
        for buffer in self.buffers:
            buffer.array[:words].view(np.uint8).fill(0)
        # The flush also leaves no dirty cache line to land on top of the core's next results.
        for buffer in self.buffers:
            buffer.flush()

    def free_buffers(self) -> None:
        """Give the buffers back to the system."""
        while self.buffers:
            self.buffers.pop().free()

    def end(self, in_use: bool = False) -> None:
        """Wipe the core and the buffers, and give them back.

        If another thread still has them `in_use`, the buffers are leaked and not freed. Must be
        idempotent: it is repeated after Ctrl-C.
        """
        if self._ended:
            return
        self.port.revoke("the device is closed")
        stopped = False
        with suppress(HardwareError):
            port = Port(self._bus, self._core)
            port.reset()
            stopped = True
            self.loader.erase(port)
        with suppress(HardwareError):
            self.wipe_buffers()
            if stopped and not in_use:
                self.free_buffers()
        self._leak_buffers()
        self._bus.close()
        self._mark_ended()

    def disown(self, reason: str) -> None:
        """End without touching the core or the buffers."""
        self.port.revoke(reason)
        self._leak_buffers()
        self._mark_ended()

    def _leak_buffers(self) -> None:
        while self.buffers:
            self.buffers.pop().leak()

    def _mark_ended(self) -> None:
        self._ended = True
        if self._at_exit:
            self._at_exit.detach()

    def _end_unclosed(self, lock: threading.RLock) -> None:
        free = lock.acquire(timeout=_EXIT_WAIT_SECONDS)
        try:
            self.end(in_use=not free)
        finally:
            if free:
                lock.release()
