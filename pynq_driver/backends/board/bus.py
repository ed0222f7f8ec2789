"""The bus over PYNQ's `MMIO` and `allocate`."""

from contextlib import ExitStack
from typing import Any

import numpy as np

from hw.spec.registers import Register, Status
from pynq_driver.backends.board.host import Host
from pynq_driver.backends.board.interrupt import Interrupt
from pynq_driver.backends.board.pynq_device import hardware_errors
from pynq_driver.backends.bus import Buffer, Bus, Words
from pynq_driver.errors import HardwareError


class BoardBuffer(Buffer):
    def __init__(self, device: Any, words: int) -> None:
        from pynq import allocate

        with hardware_errors(f"allocate {4 * words} bytes of contiguous memory"):
            self._buffer = allocate((words,), np.uint32, target=device)
        self.address = self._buffer.device_address
        # A PynqBuffer runs Python code for each slice taken of it.
        self.array = self._buffer.view(np.ndarray)

    def flush(self) -> None:
        with hardware_errors("flush a buffer"):
            self._buffer.flush()

    def invalidate(self) -> None:
        with hardware_errors("invalidate a buffer"):
            self._buffer.invalidate()

    def free(self) -> None:
        self.array = np.empty(0, np.uint32)  # the memory is about to be unmapped
        self._buffer.freebuffer()


class BoardBus(Bus):
    """A block's driver, as PYNQ made it. `close` releases `resources`."""

    def __init__(
        self,
        ip: Any,
        host: Host,
        clock_mhz: float,
        interrupt: Interrupt | None,
        resources: ExitStack,
    ) -> None:
        self.name = host.name
        self.clock_mhz = clock_mhz
        self.uses_interrupt = interrupt is not None
        self.device = ip.device
        self.resources = resources
        self._words = ip.mmio.array
        self._host = host
        self._interrupt = interrupt
        self._last_access = host.now()
        self._download = self._latest_download()

    @property
    def replaced(self) -> bool:
        """Whether this process has loaded an overlay since. The block may then be gone."""
        return self._latest_download() != self._download

    # Indexing by an array makes numpy move one aligned word at a time, in order. A slice would go
    # through memcpy, whose byte-wide and overlapping accesses are not safe on device memory.

    def read(self, offset: int, count: int) -> Words:
        indices = self._indices(offset, count)
        try:
            words = self._words[indices]
        except OSError as error:
            raise HardwareError(f"cannot read the coprocessor: {error}") from error
        self._last_access = self._host.now()
        return words

    def write(self, offset: int, words: Words) -> None:
        indices = self._indices(offset, len(words))
        try:
            self._words[indices] = words
        except OSError as error:
            raise HardwareError(f"cannot write to the coprocessor: {error}") from error
        self._last_access = self._host.now()

    def pause(self, cycles: int) -> None:
        self._check_reachable()
        deadline = self._last_access + cycles / (self.clock_mhz * 1e6)
        with hardware_errors("wait for the coprocessor"):
            if (remaining := deadline - self._host.now()) <= 0:
                return
            if self._interrupt is None:
                self._host.sleep(remaining)
            else:
                self._interrupt.wait(self._done, deadline)

    def allocate(self, words: int) -> Buffer:
        return BoardBuffer(self.device, words)

    def close(self) -> None:
        # Without the lock, the block may be someone else's, or gone.
        self._words = None
        self.resources.close()

    def _latest_download(self) -> str | None:
        return getattr(self.device, "timestamp", None)

    def _check_reachable(self) -> None:
        if self.replaced:
            raise HardwareError("an overlay was loaded over this device: connect again")
        if self._words is None:
            raise HardwareError("the device is closed")

    def _indices(self, offset: int, count: int) -> Any:
        self._check_reachable()
        return np.arange(offset // 4, offset // 4 + count)

    def _done(self) -> bool:
        return bool(int(self._words[Register.STATUS // 4]) & Status.DONE)
