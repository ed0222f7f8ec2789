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
    def free(self) -> None:
        """Give it back to the system."""

    def leak(self) -> None:
        """Never give it back to the system: a stuck master may write it, or it is a parent's."""
        _leaked.append(self)


_leaked: list[Buffer] = []


class Bus(ABC):
    """A coprocessor's AXI slave, the memory behind its master, and its time."""

    name: str
    """The back end's name, as `last_run.backend` reports it."""

    shared = False
    """Whether the core lies outside this process, where it outlives it and others can reload it."""

    polled_cycles = 0
    """A wait of at most so many cycles is better spent polling than in `pause`."""

    def check_overlay(self) -> None:  # noqa: B027
        """Raise if another overlay is known to have been loaded. This makes no access."""

    def lose_overlay(self) -> None:  # noqa: B027
        """The core has shown that it was loaded anew, so refuse every further access."""

    def check_clock(self) -> None:  # noqa: B027
        """Raise if the core's clock has been raised above its limit."""

    @abstractmethod
    def read(self, offset: int, count: int) -> Words:
        """Read consecutive words, from a byte offset in the slave's map."""

    @abstractmethod
    def write(self, offset: int, words: Words) -> None:
        """Write consecutive words. They arrive in order, and all before the next call."""

    def read_word(self, offset: int) -> int:
        """Read one word."""
        return int(self.read(offset, 1)[0])

    def write_word(self, offset: int, word: int) -> None:
        """Write one word."""
        self.write(offset, np.array([word], np.uint32))

    @abstractmethod
    def pause(self, cycles: int) -> None:
        """Let `cycles` pass after a read or a write. It may return sooner if the core is done."""

    @abstractmethod
    def allocate(self, words: int) -> Buffer:
        """Get a buffer of at least so many words."""

    @abstractmethod
    def close(self) -> None:
        """Let go of the core."""
