"""The cost of one call, as it is counted while the call runs."""

from __future__ import annotations

import math
import sys
import time
from copy import copy
from dataclasses import dataclass
from typing import Any, NamedTuple

from pynq_driver.errors import InvalidArgument

STATUS_WORDS = 5
host_clock = time.perf_counter if sys.platform == "win32" else time.thread_time
"""CPU time leaves out what other processes take, but Windows counts it too coarsely."""
_COUNTS = (
    *("cycles", "reads", "word_reads", "polls", "words_read"),
    *("writes", "word_writes", "words_written", "loads", "loaded_words"),
)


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


class Rates(NamedTuple):
    """What turns a tally's counts into times."""

    backend: str
    clock_mhz: float | None
    bus_cost: BusCost
    served_from: str | None = None
    """For a client of the service, the service's own back end."""


class Tally:
    """What a call has cost so far. The defaults are class attributes, to make a new one cheap."""

    cycles = 0
    reads = writes = words_read = words_written = 0
    """Transfers of any length, and their words."""
    word_reads = word_writes = polls = 0
    """Further accesses: to one register, and polls of the status and the cycle counter."""
    loads = loaded_words = 0
    """Those of the `writes` that loaded programs, tables and moduli."""
    shared_by = 1
    """The most calls that shared a block with this one, itself included."""

    began = ended = 0.0
    """The call's start and end on `host_clock`, or zero if that was not read."""
    timed = False
    """Whether the host's time on the bus is measured, in `reading`, `writing` and `pausing`."""
    reading = writing = pausing = 0.0
    overlapped = 0.0

    used_software = used_openssl = evaluated_secrets = False
    gave_secret = False
    """Whether a job has returned a secret, which later jobs of the call may take as an input."""
    in_software: frozenset[str] = frozenset()
    """The parts of the work that the core lacks, and that the host did for it."""
    in_fabric: frozenset[str] = frozenset()
    """The parts that the core did in the host's place: "hash" and "nonce"."""
    fault: str | None = None
    """The last fault for which work was done again in software."""
    redoing = False
    """Whether work is being done again in software now."""

    rates: Rates
    """Set when the call ends."""
    run: Any = None
    """The `Run` that was made from it, if one has been."""

    @property
    def bus_calls(self) -> int:
        """The reads and the writes."""
        return self.reads + self.word_reads + self.polls + self.writes + self.word_writes

    def share(self, jobs: int, total: int, calls: int) -> Tally:
        """Give the cost of `jobs` of the `total` jobs in a block that so many `calls` shared."""
        share = copy(self)
        for name in _COUNTS:
            setattr(share, name, getattr(self, name) * jobs // total)
        share.shared_by = calls
        return share

    def add(self, share: Tally) -> None:
        """Count a `share` of a block as a part of this call."""
        for name in _COUNTS:
            setattr(self, name, getattr(self, name) + getattr(share, name))
        self.in_fabric |= share.in_fabric
        self.shared_by = max(self.shared_by, share.shared_by)
