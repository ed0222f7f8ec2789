"""Where the time of one call went."""

import math
import sys
import time
from dataclasses import dataclass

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
    """The parts of one call's time, in seconds.

    Transfers are priced by a `BusCost`, and on the board measured. A key's single call on the board
    is the exception, as reading the clock there is slow: its transfers are priced, and its `host`
    is zero until the device's `last_run` has been read once.
    """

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
        """The whole call."""
        return self.transfer_in + self.compute + self.transfer_out + self.host - self.overlapped
