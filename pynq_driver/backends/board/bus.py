"""The bus over PYNQ's `MMIO` and `allocate`."""

import ctypes
from contextlib import ExitStack, suppress
from typing import Any

import numpy as np

from hw.spec.registers import Register, Status
from pynq_driver.backends.board.host import Host, Loaded
from pynq_driver.backends.board.interrupt import Interrupt
from pynq_driver.backends.board.pynq_device import hardware_errors
from pynq_driver.backends.bus import REPLACED, Buffer, Bus, Words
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

    def strand(self) -> None:
        # PYNQ would free it as the interpreter exits, through a handle that a parent may share.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._buffer))


class BoardBus(Bus):
    """A block's driver, as PYNQ made it. `close` releases `resources`."""

    shared = True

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
        self.device = ip.device
        self.resources = resources
        self._words = ip.mmio.array
        self._host = host
        self._interrupt = interrupt
        self._last_access = host.now()
        self._download = self._latest_download()
        self._stamp, self._loaded = host.download_stamp(), Loaded.on(host)
        self._lost = False

    @property
    def replaced(self) -> bool:
        """Whether an overlay is known to have been loaded since. The block may then be gone."""
        return self._lost or self._latest_download() != self._download

    def check_overlay(self) -> None:
        if (stamp := self._host.download_stamp()) != self._stamp:
            # A record that is being written cannot be read yet, and the download comes after it.
            with suppress(OSError, ValueError):
                if loaded := Loaded.on(self._host):
                    self._lost |= self._loaded is None or loaded.digest != self._loaded.digest
                self._stamp = stamp
        self._check_reachable()

    def lose_overlay(self) -> None:
        self._lost = True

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
            if (remaining := deadline - self._host.now()) > 0:
                if self._interrupt is None:
                    self._host.sleep(remaining)
                else:
                    self._interrupt.wait(self._done, deadline, self.check_overlay)
        self.check_overlay()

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
            raise HardwareError(REPLACED)
        if self._words is None:
            raise HardwareError("the device is closed")

    def _indices(self, offset: int, count: int) -> Any:
        self._check_reachable()
        return np.arange(offset // 4, offset // 4 + count)

    def _done(self) -> bool:
        return bool(int(self._words[Register.STATUS // 4]) & Status.DONE)
