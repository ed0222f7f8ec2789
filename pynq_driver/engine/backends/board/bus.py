"""The bus over PYNQ's `MMIO` and `allocate`."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import lru_cache
from typing import Any

import numpy as np

from hw.spec.registers import Register, Status
from pynq_driver.engine.backends.board.guard import Guard
from pynq_driver.engine.backends.board.host import Host
from pynq_driver.engine.backends.board.interrupt import Interrupt
from pynq_driver.engine.backends.board.pynq_device import hardware_errors
from pynq_driver.engine.backends.bus import REPLACED, Buffer, Bus, Words
from pynq_driver.errors import HardwareError

_MASTER_REACH = range(1 << 32)
_SMALLEST_BUFFER_WORDS = 2048
"""PYNQ 3.1.0 gives a buffer of less than a page an address beyond 32 bits."""


class BoardBuffer(Buffer):
    """Contiguous memory from PYNQ, all of it at the addresses in `reach`, which `guard` keeps."""

    def __init__(
        self, device: Any, words: int, reach: range = _MASTER_REACH, guard: Guard | None = None
    ) -> None:
        from pynq import allocate

        self._guard = guard
        words = max(words, _SMALLEST_BUFFER_WORDS)
        with hardware_errors(f"allocate {4 * words} bytes of contiguous memory"):
            self._buffer = allocate((words,), np.uint32, target=device)
        self.address = address = int(self._buffer.device_address)
        first, end = reach.start, min(reach.stop, _MASTER_REACH.stop)
        if not first <= address <= end - 4 * words:
            self.free()
            raise HardwareError(
                f"PYNQ gave a buffer at {address:#x}, outside the memory that the core can reach "
                f"({first:#x} to {end - 1:#x}): keep the CMA region within that range"
            )
        # A PynqBuffer runs Python code for each slice taken of it.
        self.array = self._buffer.view(np.ndarray)
        if guard:
            with hardware_errors("guard a buffer"):
                guard.hold(address, self.array.ctypes.data)

    def flush(self) -> None:
        _maintain(self._buffer.flush, "flush a buffer")

    def invalidate(self) -> None:
        _maintain(self._buffer.invalidate, "invalidate a buffer")

    def free(self) -> None:
        self.array = np.empty(0, np.uint32)  # the memory is about to be unmapped
        if self._guard:
            self._guard.forget(self.address)
        self._buffer.freebuffer()

    def leak(self) -> None:
        import ctypes

        # PYNQ would free it as the interpreter exits, through a handle that a parent may share.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._buffer))


def _maintain(step: Callable[[], None], action: str) -> None:
    """As under `hardware_errors`, whose cost is paid only if the step fails."""
    try:
        step()
    except Exception:
        with hardware_errors(action):
            raise


class _Unreachable:
    """In place of the mapped words, once they are no longer ours."""

    def __init__(self, reason: str) -> None:
        self.reason = reason

    def __getitem__(self, *_: object) -> Any:
        raise HardwareError(self.reason)

    __setitem__ = __getitem__


@lru_cache(maxsize=32)
def _indices(offset: int, count: int) -> Any:
    """Index the mapped words by this, so that numpy moves one aligned word at a time, in order.

    A slice would go through memcpy, whose byte-wide and overlapping accesses are not safe on device
    memory.
    """
    return np.arange(offset // 4, offset // 4 + count)


class BoardBus(Bus):
    """A block's driver, as PYNQ made it. `close` releases `resources`.

    `memory` holds the addresses that the design maps for the core's master, and `check_clock`
    raises if the block's clock is above its limit.
    """

    shared = True

    def __init__(
        self,
        ip: Any,
        host: Host,
        clock_mhz: float,
        interrupt: Interrupt | None,
        resources: ExitStack,
        *,
        guard: Guard | None = None,
        memory: range = _MASTER_REACH,
        check_clock: Callable[[], None] = lambda: None,
    ) -> None:
        self.name = host.name
        self.clock_mhz = clock_mhz
        self.device = ip.device
        self.resources = resources
        self._words = ip.mmio.array
        self._host: Any = host
        self._interrupt, self._guard = interrupt, guard
        self._memory, self._check_clock = memory, check_clock
        self.polled_cycles = int(host.shortest_sleep * clock_mhz * 1e6)
        self._download = getattr(self.device, "timestamp", None)
        self._stamp, self._digest = host.download_stamp(), host.recorded_digest()
        self._lost = False

    @property
    def replaced(self) -> bool:
        """Whether an overlay is known to have been loaded since. The block may then be gone."""
        return self._lost or getattr(self.device, "timestamp", None) != self._download

    def check_overlay(self) -> None:
        if self._host and (stamp := self._host.download_stamp()) != self._stamp:
            # A record that is being written cannot be read yet, and its stamp will change again.
            with suppress(OSError):
                if digest := self._host.recorded_digest():
                    self._lost |= digest != self._digest
                self._stamp = stamp
        if self._lost or getattr(self.device, "timestamp", None) != self._download:
            self.lose_overlay()
        if type(self._words) is _Unreachable:
            raise HardwareError(self._words.reason)

    def lose_overlay(self) -> None:
        self._lost, self._words = True, _Unreachable(REPLACED)

    def check_clock(self) -> None:
        self._check_clock()

    def read(self, offset: int, count: int) -> Words:
        try:
            return self._words[_indices(offset, count)]
        except OSError as error:
            raise _failed("read", error) from error

    def read_word(self, offset: int) -> int:
        try:
            return int(self._words[offset >> 2])
        except OSError as error:
            raise _failed("read", error) from error

    def write(self, offset: int, words: Words) -> None:
        try:
            self._words[_indices(offset, len(words))] = words
        except OSError as error:
            raise _failed("write to", error) from error

    def write_word(self, offset: int, word: int) -> None:
        try:
            self._words[offset >> 2] = word
        except OSError as error:
            raise _failed("write to", error) from error

    def pause(self, cycles: int) -> None:
        seconds = cycles / (self.clock_mhz * 1e6)
        with hardware_errors("wait for the coprocessor"):
            if self._interrupt is None:
                self._host.sleep(seconds)
            else:
                self._interrupt.wait(self._done, self._host.now() + seconds, self.check_overlay)
        self.check_overlay()

    def allocate(self, words: int) -> Buffer:
        return BoardBuffer(self.device, words, self._memory, self._guard)

    def close(self) -> None:
        # Without the lock, the block may be someone else's, or gone.
        self._words = _Unreachable(REPLACED if self.replaced else "the device is closed")
        if self._guard and self.replaced:
            self._guard.dismiss()
        self.resources.close()
        # These keep a watch on the record open, and a user may have only so many.
        self._host = self._stamp = self._interrupt = None

    def _done(self) -> bool:
        return bool(self.read_word(Register.STATUS) & Status.DONE)


def _failed(access: str, error: OSError) -> HardwareError:
    return HardwareError(f"cannot {access} the coprocessor: {error}")
