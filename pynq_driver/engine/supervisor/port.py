"""The coprocessor's control registers: commands, waiting with a time-out, and results."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NoReturn

import numpy as np

from hw.spec import registers
from hw.spec.core import Core
from hw.spec.jobs import full_wipe_cycles
from hw.spec.registers import Command, Register, Status
from pynq_driver.engine.backends.bus import REPLACED, Bus, Words
from pynq_driver.engine.supervisor.account import STATUS_WORDS, Tally, host_clock
from pynq_driver.engine.supervisor.identity import identify
from pynq_driver.errors import CycleLimitReached, HardwareError

# An enumeration's members cost many times what integers do, and every job would pay for that.
_BUSY, _DONE = int(Status.BUSY), int(Status.DONE)
_STATUS, _COMMAND, _OWNED = map(int, (Register.STATUS, Register.COMMAND, Register.INTERRUPT_ENABLE))
_JOBS, _RESULTS = registers.JOBS.offset, registers.RESULTS.offset
_RUN_ONE = registers.COMMAND.pack(command=Command.RUN, jobs=1)
_CLEAR = registers.COMMAND.pack(command=Command.CLEAR)
_WORD = np.dtype(np.uint32)

_FAILURES = {
    Status.CORRUPT: "a program, table or modulus in the core failed its parity check",
    Status.MEMORY_ERROR: "the coprocessor got an error from memory while moving a block",
    Status.REFUSED: "the coprocessor refused an access: is something else using it?",
}
_TELLING = _DONE | sum(_FAILURES)
_HANDSHAKE_CYCLES = 16
"""For a command to reach the engine, and its end to reach the status."""
_GRACE_CYCLES = 100_000


def time_out_cycles(expected: int) -> int:
    """Say when to give up on a run. That is late, as real memory can stall."""
    return 4 * expected + _GRACE_CYCLES


class _Revoked:
    """In place of a bus that must no longer be touched."""

    def __init__(self, reason: str) -> None:
        self._reason = reason

    def __getattr__(self, name: str) -> NoReturn:
        raise HardwareError(self._reason)


class _Timed:
    """A bus that adds the host's time in each access to a tally."""

    def __init__(self, bus: Bus, tally: Tally) -> None:
        self._bus, self._tally = bus, tally

    def __getattr__(self, name: str) -> Any:
        return getattr(self._bus, name)

    def _time(self, account: str, access: Any, *arguments: Any) -> Any:
        began = host_clock()
        result = access(*arguments)
        setattr(self._tally, account, getattr(self._tally, account) + host_clock() - began)
        return result

    def read(self, offset: int, count: int) -> Words:
        return self._time("reading", self._bus.read, offset, count)

    def read_word(self, offset: int) -> int:
        return self._time("reading", self._bus.read_word, offset)

    def write(self, offset: int, words: Words) -> None:
        self._time("writing", self._bus.write, offset, words)

    def write_word(self, offset: int, word: int) -> None:
        self._time("writing", self._bus.write_word, offset, word)

    def pause(self, cycles: int) -> None:
        self._time("pausing", self._bus.pause, cycles)


class Port:
    """Every access goes through here, and is counted in the tally that was last `charge`d.

    The accesses of a single job are written out, as each call costs the board 1% of a signature.
    """

    def __init__(self, bus: Bus, core: Core) -> None:
        self._untimed: Any = bus
        self._core, self._shared, self._longest_poll = core, bus.shared, bus.polled_cycles
        self.charge(Tally())

    def charge(self, tally: Tally) -> None:
        """Count the accesses from now on in this tally."""
        self.tally = tally
        self.bus: Any = _Timed(self._untimed, tally) if tally.timed else self._untimed

    def revoke(self, reason: str) -> None:
        """Refuse every further access."""
        self.bus = self._untimed = _Revoked(reason)

    def read(self, offset: int, count: int) -> Words:
        """Read consecutive words."""
        self.tally.reads += 1
        self.tally.words_read += count
        return self.bus.read(offset, count)

    def write(self, offset: int, words: Words | Sequence[int]) -> None:
        """Write consecutive words."""
        flat = np.ascontiguousarray(words, _WORD).ravel()
        self.tally.writes += 1
        self.tally.words_written += len(flat)
        self.bus.write(offset, flat)

    def write_word(self, offset: int, word: int) -> None:
        """Write one register."""
        self.tally.word_writes += 1
        self.bus.write_word(offset, word)

    def command(self, command: Command, jobs: int = 0) -> None:
        """Give a command, and do not wait for it."""
        self.write_word(_COMMAND, registers.COMMAND.pack(command=command, jobs=jobs))

    def start_job(self, job: bytes) -> None:
        """Put one job in the job window, and run the selected program on it."""
        bus, tally = self.bus, self.tally
        if job:
            bus.write(_JOBS, np.frombuffer(job, _WORD))
            tally.writes += 1
            tally.words_written += len(job) >> 2
        bus.write_word(_COMMAND, _RUN_ONE)
        tally.word_writes += 1

    def result(self, words: int) -> bytes:
        """Read the result window, and then make sure that it was our core that filled it."""
        tally = self.tally
        tally.reads += 1
        tally.words_read += words
        result = self.bus.read(_RESULTS, words).tobytes()
        if self._shared:
            tally.word_reads += 1
            if not self.bus.read_word(_OWNED):
                self._give_up_claim()
        return result

    def claim(self) -> None:
        """Set a bit that loading an overlay clears, so that `check_claim` can notice a load.

        It is the interrupt's enable. When the driver polls, the line is masked further on.
        """
        self.write_word(_OWNED, 1)

    def check_claim(self) -> None:
        """Raise if the core was loaded anew. Such a core reads as a job without a fault."""
        if self._shared:
            self.tally.word_reads += 1
            if not self.bus.read_word(_OWNED):
                self._give_up_claim()

    def _give_up_claim(self) -> NoReturn:
        # The new core is not in secret mode, and may have been given a key.
        with suppress(HardwareError):
            identify(self.bus, self._core)
            self.reset()
        self.bus.lose_overlay()
        raise HardwareError(REPLACED)

    def finish(
        self, expected_cycles: int, limit: int | None = None, fresh: bool = True, run: bool = True
    ) -> None:
        """Wait until the core is idle. After a `run`, raise if it failed, and count its cycles.

        A command that is not `fresh` may have been going for a while. Past a `limit`, it is the
        program that is at fault.
        """
        bus, tally, waited, first_count = self.bus, self.tally, 0, None
        pause = expected_cycles + _HANDSHAKE_CYCLES if fresh else 0
        while True:
            if pause > self._longest_poll:
                bus.pause(pause)
                waited += pause
            status, low, high = bus.read(_STATUS, STATUS_WORDS).tolist()
            tally.polls += 1
            cycles = high << 32 | low if high else low
            if limit is not None and cycles > limit:
                raise CycleLimitReached(
                    f"the program had not stopped after {limit:,} cycles: "
                    "mend its endless loop, or raise the cycle limit"
                )
            if not status & _BUSY:
                break
            # While it polls, the driver reads no clock but the core's, which a reset lets run on.
            first_count = cycles if first_count is None else first_count
            waited = max(waited + 1, cycles - first_count)
            if waited >= time_out_cycles(max(expected_cycles, limit or 0)):
                raise HardwareError(
                    f"the coprocessor timed out: it was still busy after {waited:,} cycles, "
                    f"where {expected_cycles:,} were expected"
                )
            pause = max(expected_cycles - cycles, waited // 8) + _HANDSHAKE_CYCLES
        bus.write_word(_COMMAND, _CLEAR)
        tally.word_writes += 1
        if run:
            if status & _TELLING != _DONE:
                raise _failure(status)
            tally.cycles += cycles

    def reset(self) -> None:
        """Stop and wipe the core. Once this returns, its AXI master is idle."""
        self.bus.check_overlay()
        self.command(Command.RESET)
        self.finish(full_wipe_cycles(self._core), run=False)


def _failure(status: int) -> HardwareError:
    lost = "the coprocessor lost its job: was it reset or its overlay replaced?"
    return HardwareError(next((cause for flag, cause in _FAILURES.items() if status & flag), lost))
