"""The memory behind the model's AXI master."""

import numpy as np

from pynq_driver.engine.backends.bus import Buffer, Words

_PAGE_BYTES = 4096


class Memory:
    """The memory behind the model's AXI master.

    Only what is allocated exists: the master gets an error anywhere else.
    """

    def __init__(self, latency: int) -> None:
        self.latency = latency
        self._buffers: list[ModelBuffer] = []

    def allocate(self, words: int) -> Buffer:
        end = max((each.address + each.array.nbytes for each in self._buffers), default=0)
        return ModelBuffer(self._buffers, (end // _PAGE_BYTES + 1) * _PAGE_BYTES, words)

    def view(self, address: int, words: int) -> "Words | None":
        if words == 0:
            return np.zeros(0, np.uint32)
        for buffer in self._buffers:
            start = (address - buffer.address) // 4
            if 0 <= start <= len(buffer.array) - words:
                return buffer.array[start : start + words]
        return None


class ModelBuffer(Buffer):
    """A buffer in the model's memory. There is no cache between it and the model."""

    def __init__(self, allocated: list["ModelBuffer"], address: int, words: int) -> None:
        self.address, self.array = address, np.zeros(words, np.uint32)
        self._allocated = allocated
        allocated.append(self)

    def flush(self) -> None:
        pass

    def invalidate(self) -> None:
        pass

    def free(self) -> None:
        if self in self._allocated:
            self._allocated.remove(self)
