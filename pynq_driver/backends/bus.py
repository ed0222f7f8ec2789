"""What the driver needs of a back end. The board and every simulation implement it."""

from abc import ABC, abstractmethod
from typing import TypeAlias

import numpy as np

Words: TypeAlias = "np.ndarray[tuple[int, ...], np.dtype[np.uint32]]"

REPLACED = "an overlay was loaded over this device: connect again"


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

    def strand(self) -> None:
        """Never give it back to the system: a stuck master may write it, or it is a parent's."""
        _stranded.append(self)


_stranded: list[Buffer] = []


class Bus(ABC):
    """A coprocessor's AXI slave, the memory behind its master, and its time."""

    name: str
    """The back end's name, as `last_run.backend` reports it."""

    shared = False
    """Whether the core lies outside this process, where it outlives it and others can reload it."""

    def check_overlay(self) -> None:  # noqa: B027
        """Raise if another overlay is known to have been loaded. This makes no access."""

    def lose_overlay(self) -> None:  # noqa: B027
        """The core has shown that it was loaded anew, so refuse every further access."""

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
