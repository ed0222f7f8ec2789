"""Contiguous memory behind a cache that never writes back or refills by itself."""

from typing import Any

import numpy as np
from pynq.buffer import PynqBuffer

from overlay.simulator import Simulator


class Allocation:
    """The CPU sees `cached` and the fabric sees the simulator's memory.

    Only `flush` and `invalidate` copy between them, so leaving one out always shows.
    """

    def __init__(self, simulator: Simulator, size: int) -> None:
        words = max(1, -(-size // 4))
        self.address = simulator.allocate(words)
        self._simulator: Simulator | None = simulator
        self._memory = simulator.view(self.address, words).view(np.uint8)
        self._memory[:] = 0
        self.cached = self._memory.copy()

    def flush(self, offset: int, size: int) -> None:
        self._check_live()
        self._memory[offset : offset + size] = self.cached[offset : offset + size]

    def invalidate(self, offset: int, size: int) -> None:
        self._check_live()
        self.cached[offset : offset + size] = self._memory[offset : offset + size]

    def free(self) -> None:
        if self._simulator is not None:
            self._simulator.free(self.address)
            self._simulator = None

    def _check_live(self) -> None:
        if self._simulator is None:
            raise RuntimeError("the buffer has been freed")


class VirtualBuffer(PynqBuffer):
    """A `PynqBuffer` in the simulated memory."""

    def freebuffer(self) -> None:
        # PYNQ calls this for each view that is dropped too, and only the buffer itself has `freed`.
        if hasattr(self, "freed"):
            self.bo.free()


def allocate(device: Any, simulator: Simulator, shape: Any, dtype: Any) -> VirtualBuffer:
    """Stand in for PYNQ's `allocate`."""
    allocation = Allocation(simulator, int(np.prod(shape)) * np.dtype(dtype).itemsize)
    return VirtualBuffer(
        shape,
        dtype,
        buffer=allocation.cached,
        device=device,
        device_address=allocation.address,
        bo=allocation,
    )
