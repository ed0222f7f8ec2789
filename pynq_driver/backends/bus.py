"""What the driver needs of a back end. The board and every simulation implement it."""

from abc import ABC, abstractmethod
from typing import TypeAlias

import numpy as np

Words: TypeAlias = "np.ndarray[tuple[int, ...], np.dtype[np.uint32]]"


class Buffer(ABC):
    """Page-aligned memory that the core's AXI master can reach."""

    array: Words
    address: int

    @abstractmethod
    def flush(self) -> None:
        """Make the host's writes visible to the core."""

    @abstractmethod
    def invalidate(self) -> None:
        """Make the core's writes visible to the host."""

    @abstractmethod
    def free(self) -> None: ...


class Bus(ABC):
    """A coprocessor's AXI slave, the memory behind its master, and its time."""

    name: str
    """The back end's name, as `last_run.backend` reports it."""

    @abstractmethod
    def read(self, offset: int, count: int) -> Words:
        """Read consecutive words, from a byte offset in the slave's map."""

    @abstractmethod
    def write(self, offset: int, words: Words) -> None:
        """Write consecutive words. They may arrive in any order, but all before the next call."""

    @abstractmethod
    def pause(self, cycles: int) -> None:
        """Return once `cycles` have passed since the last read or write, or the interrupt rises."""

    @abstractmethod
    def allocate(self, words: int) -> Buffer: ...

    @abstractmethod
    def close(self) -> None: ...
