"""Where the time of one call went."""

import math
import sys
import time
from dataclasses import dataclass, field

from pynq_driver.errors import InvalidArgument

host_clock = time.perf_counter if sys.platform == "win32" else time.thread_time
"""CPU time leaves out what other processes take, but Windows counts it too coarsely."""


@dataclass(frozen=True, kw_only=True)
class BusCost:
    """The price of transfers off the board, in seconds."""

    call: float = 30e-6
    """For each read or write from Python: a user's measurement of `MMIO.write` on a PYNQ-Z1."""
    word: float = 0.2e-6
    """For each 32-bit word in it: an assumption, of about 30 cycles through the Zynq's GP port."""

    def __post_init__(self) -> None:
        for name, seconds in vars(self).items():
            if not isinstance(seconds, int | float) or not 0 <= seconds < math.inf:
                raise InvalidArgument(
                    f"the bus cost `{name}` must be a number of seconds from 0 up"
                )


@dataclass(frozen=True)
class Breakdown:
    """In seconds. Transfers are measured on the board, and elsewhere priced by a `BusCost`."""

    transfer_in: float
    """Programs, tables, operands and commands."""
    compute: float
    """The core's cycles at its clock, or in software the whole call."""
    transfer_out: float
    """Status and results."""
    host: float
    """The CPU time of all else in the call, without any simulator's time."""
    overlapped: float = 0.0
    """The part of `host` that prepared a piece of a program while the core ran the one before."""

    @property
    def total(self) -> float:
        return self.transfer_in + self.compute + self.transfer_out + self.host - self.overlapped


@dataclass
class _Direction:
    calls: int = 0
    words: int = 0
    seconds: float = 0.0

    def count(self, words: int, seconds: float) -> None:
        self.calls += 1
        self.words += words
        self.seconds += seconds

    def cost(self, price: BusCost | None) -> float:
        return self.seconds if price is None else self.calls * price.call + self.words * price.word


@dataclass
class Traffic:
    """What one call has done on the bus, and the host's seconds that it spent there."""

    writes: _Direction = field(default_factory=_Direction)
    reads: _Direction = field(default_factory=_Direction)
    paused: float = 0.0
    overlapped: float = 0.0

    def breakdown(self, elapsed: float, compute: float | None, price: BusCost | None) -> Breakdown:
        """Without `compute`, the host did the computing. Without a price, the bus was real."""
        host = max(elapsed - self.writes.seconds - self.reads.seconds - self.paused, 0.0)
        if compute is None:
            compute, host = host, 0.0
        inward, outward = self.writes.cost(price), self.reads.cost(price)
        return Breakdown(inward, compute, outward, host, min(self.overlapped, host))
