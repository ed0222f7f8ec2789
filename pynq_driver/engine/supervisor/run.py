"""What a call cost, as users read it. This is imported only when `last_run` is read."""

from __future__ import annotations

from dataclasses import dataclass, field

from pynq_driver.common import display
from pynq_driver.engine.supervisor.account import STATUS_WORDS, Tally


@dataclass(frozen=True)
class Breakdown:
    """The parts of one call's time, in seconds.

    Transfers are priced by a `BusCost`, and on the board measured. Reading the clock is slow there,
    so a key's call does so only after the device's `last_run` has first been read. Until then its
    `host` is zero and its transfers are priced. Those of a key's single call are always priced.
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
    served_from: str | None = field(default=None, repr=False)
    """On "service", the back end of the service's own device."""
    in_fabric: frozenset[str] = field(default=frozenset(), repr=False)
    """Has "hash" if the core hashed messages, and "nonce" if it made the nonces."""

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
            "Also done by the core": ", ".join(sorted(self.in_fabric)) or None,
            "By OpenSSL": self.by_openssl or None,
        }
        simulated = on_core and (self.served_from or self.backend) != "board"
        remark = "The clock is estimated, and transfers are priced." if simulated else ""
        return display.facts(f"Run on {self.backend}", rows) + display.note(remark)


def run_from(tally: Tally) -> Run:
    """Work out the times of a call that has ended."""
    backend, clock_mhz, price, served_from = tally.rates
    one_word = price.call + price.word
    inward = tally.writes * price.call + tally.words_written * price.word
    inward += tally.word_writes * one_word
    outward = tally.reads * price.call + tally.words_read * price.word
    outward += tally.word_reads * one_word + tally.polls * (price.call + STATUS_WORDS * price.word)
    on_bus = tally.reading + tally.writing + tally.pausing if tally.timed else inward + outward
    host = max(tally.ended - tally.began - on_bus, 0.0)
    if backend == "board" and tally.timed:
        inward, outward = tally.writing, tally.reading
    if clock_mhz is None or tally.used_software:
        by_openssl = tally.used_openssl and not tally.evaluated_secrets
        spent = Breakdown(inward, host, outward, 0.0)
        return Run("software", None, tally.bus_calls, None, spent, by_openssl=by_openssl)
    compute = tally.cycles / clock_mhz / 1e6
    loading = tally.loads * price.call + tally.loaded_words * price.word
    return Run(
        backend,
        tally.cycles,
        tally.bus_calls,
        compute + loading,
        Breakdown(inward, compute, outward, host, min(tally.overlapped, host)),
        in_software=tuple(sorted(tally.in_software)),
        loaded_words=tally.loaded_words,
        loading_seconds=loading,
        shared_by=tally.shared_by,
        served_from=served_from,
        in_fabric=tally.in_fabric,
    )
