"""The account of one call: tallied while it runs, and made a `Run` when somebody reads it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from pynq_driver import display
from pynq_driver.supervisor.breakdown import Breakdown, BusCost


@dataclass(frozen=True)
class Run:
    """What one call cost."""

    backend: str
    """What computed it."""
    cycles: int | None
    """From the core's own counter; None in software."""
    bus_calls: int
    """Reads and writes made from Python. A block transfer is one."""
    seconds: float | None
    """The cycles at the core's clock, which off the board is an estimate, and any loading."""
    breakdown: Breakdown = field(compare=False, repr=False)
    in_software: tuple[str, ...] = ()
    """The parts that the core lacks, and that the host did for it."""
    by_openssl: bool = False
    """Whether, in software, OpenSSL did all the work on private keys."""
    loaded_words: int = 0
    """Words of programs, tables and moduli that had to be written to the core first."""
    loading_seconds: float = field(default=0.0, repr=False)
    """The part of `seconds` that writing those words took, priced by the device's `bus_cost`."""
    shared_by: int = field(default=1, repr=False)
    """How many calls shared a block with this one, itself included. It has its share of cycles."""

    def _repr_html_(self) -> str:
        spent, on_core = self.breakdown, self.cycles is not None
        times = {"Compute": spent.compute}
        if on_core:
            bus = spent.transfer_in + spent.transfer_out
            times |= {
                "Transfers": bus,
                "Host": spent.host - spent.overlapped,
                "In all": spent.total,
            }
        rows = {
            "Cycles": self.cycles,
            "Bus calls": self.bus_calls or None,
            "Words loaded first": self.loaded_words or None,
            **{name: display.duration(seconds) for name, seconds in times.items()},
            "Left to the host": ", ".join(self.in_software) or None,
            "By OpenSSL": self.by_openssl or None,
        }
        simulated = on_core and self.backend != "board"
        remark = "The clock is estimated, and transfers are priced." if simulated else ""
        return display.facts(f"Run on {self.backend}", rows) + display.note(remark)


class Rates(NamedTuple):
    """What turns a tally's counts into times."""

    backend: str
    clock_mhz: float | None
    bus_cost: BusCost


class Tally:
    """What a call has spent so far. The defaults stand in the class, so that making one is free."""

    cycles = 0
    reads = writes = words_read = words_written = 0
    loads = loaded_words = 0
    """Those of the writes that loaded programs, tables and moduli."""
    shared_by = 1

    began = ended = 0.0
    """On the host's clock, if that was read."""
    timed = False
    """Whether the host's time on the bus is measured, in the next three."""
    reading = writing = pausing = 0.0
    overlapped = 0.0

    used_software = used_openssl = evaluated_secrets = False
    gave_secret = False
    in_software: frozenset[str] = frozenset()
    fault: str | None = None
    """The last fault for which work was done again in software."""
    redoing = False
    """Whether that is going on now."""

    rates: Rates
    """Set when the call ends."""
    _run: Run | None = None

    @property
    def bus_calls(self) -> int:
        """The reads and the writes."""
        return self.reads + self.writes

    def as_run(self) -> Run:
        """Work out the times of a call that has ended."""
        self._run = self._run or self._worked_out(*self.rates)
        return self._run

    def _worked_out(self, backend: str, clock_mhz: float | None, price: BusCost) -> Run:
        inward = self.writes * price.call + self.words_written * price.word
        outward = self.reads * price.call + self.words_read * price.word
        on_bus = self.reading + self.writing + self.pausing if self.timed else inward + outward
        host = max(self.ended - self.began - on_bus, 0.0)
        if backend == "board" and self.timed:
            inward, outward = self.writing, self.reading
        if clock_mhz is None or self.used_software:
            by_openssl = self.used_openssl and not self.evaluated_secrets
            spent = Breakdown(inward, host, outward, 0.0)
            return Run("software", None, self.bus_calls, None, spent, by_openssl=by_openssl)
        compute = self.cycles / clock_mhz / 1e6
        loading = self.loads * price.call + self.loaded_words * price.word
        return Run(
            backend,
            self.cycles,
            self.bus_calls,
            compute + loading,
            Breakdown(inward, compute, outward, host, min(self.overlapped, host)),
            in_software=tuple(sorted(self.in_software)),
            loaded_words=self.loaded_words,
            loading_seconds=loading,
            shared_by=self.shared_by,
        )
