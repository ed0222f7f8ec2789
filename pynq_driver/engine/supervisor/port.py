"""The coprocessor's control registers: commands, waiting with a time-out, and results."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NoReturn
from zlib import crc32

import numpy as np

from hw.spec import registers
from hw.spec.core import Core
from hw.spec.jobs import full_wipe_cycles
from hw.spec.registers import Command, Register, Status
from pynq_driver.engine.backends.bus import REPLACED, Bus, Words
from pynq_driver.engine.backends.words import setup_crc
from pynq_driver.engine.supervisor.account import STATUS_WORDS, Tally
from pynq_driver.engine.supervisor.identity import identify
from pynq_driver.engine.supervisor.proxies import RevokedBus, TimedBus
from pynq_driver.errors import CycleLimitReached, HardwareError

# An enumeration's members cost many times what integers do, and every job would pay for that.
_BUSY, _DONE = int(Status.BUSY), int(Status.DONE)
_STATUS, _COMMAND, _OWNED = map(int, (Register.STATUS, Register.COMMAND, Register.INTERRUPT_ENABLE))
_JOBS_CRC = int(Register.JOBS_CRC)
_JOBS, _RESULTS = registers.JOBS.offset, registers.RESULTS.offset
_RUN_ONE = registers.COMMAND.pack(command=Command.RUN, jobs=1)
_CLEAR = registers.COMMAND.pack(command=Command.CLEAR)
_WORD = np.dtype(np.uint32)

_IF_IT_LASTS = "if this keeps happening, load the overlay again"
_FAILURES = {
    Status.CORRUPT: (
        "the coprocessor failed a check of its own, and withheld its results: a bit flipped, or a "
        f"program named a modulus that was never set up, or lost a result; {_IF_IT_LASTS}"
    ),
    Status.MEMORY_ERROR: "the coprocessor got an error from memory while moving a block",
    Status.REFUSED: "the coprocessor refused an access: is something else using it?",
}
_OUTCOME_FLAGS = _DONE | sum(_FAILURES)
_HANDSHAKE_CYCLES = 16
"""For a command to reach the engine, and its end to reach the status."""
_GRACE_CYCLES = 100_000
_RESET_ATTEMPTS = 3


def time_out_cycles(expected: int) -> int:
    """Say when to give up on a run. That is late, as real memory can stall."""
    return 4 * expected + _GRACE_CYCLES


class Port:
    """Every access goes through here, and is counted in the tally that was last `charge`d.

    A single job's accesses go straight to the bus: each further function call would cost a board 1%
    of a signature.

    A word can be damaged anywhere between the host and the registers. So jobs, results and all
    that is loaded go with a CRC, and settings are read back.
    """

    def __init__(self, bus: Bus, core: Core) -> None:
        self._untimed: Any = bus
        self._core, self._shared, self._longest_poll = core, bus.shared, bus.polled_cycles
        self._results_crc = 0
        self.charge(Tally())

    def charge(self, tally: Tally) -> None:
        """Count the accesses from now on in this tally."""
        self.tally = tally
        self.bus: Any = TimedBus(self._untimed, tally) if tally.timed else self._untimed

    def revoke(self, reason: str) -> None:
        """Refuse every further access."""
        self.bus = self._untimed = RevokedBus(reason)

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

    def load(self, pieces: Iterable[tuple[int, Words]]) -> None:
        """Write programs, tables or moduli, each from its offset up, and check their arrival."""
        self.write_word(_COMMAND, _CLEAR)
        crc = 0
        for offset, words in pieces:
            self.write(offset, words)
            crc = setup_crc(offset, words, crc)
            self.tally.loads += 1
            self.tally.loaded_words += words.size
        if self.read(Register.CRC, 1)[0] != crc:
            raise _damaged("a program, table or modulus")

    def configure(self, first: Register, settings: list[int]) -> None:
        """Write consecutive settings, and check that they arrived."""
        self.write(first, settings)
        if self.read(first, len(settings)).tolist() != settings:
            raise _damaged("a setting")

    def start_job(self, job: bytes) -> None:
        """Put one job in the job window, and run the selected program on it."""
        bus, tally = self.bus, self.tally
        if job:
            bus.write(_JOBS, np.frombuffer(job, _WORD))
            tally.writes += 1
            tally.words_written += len(job) >> 2
        bus.write_word(_JOBS_CRC, crc32(job))
        bus.write_word(_COMMAND, _RUN_ONE)
        tally.word_writes += 2

    def start_block(self, jobs: bytes, count: int, source: int, target: int) -> None:
        """Run the selected program on jobs that lie at `source`, with their results to `target`."""
        self.configure(Register.SOURCE, [source, target])
        self.write_word(_JOBS_CRC, crc32(jobs))
        self.command(Command.RUN_BLOCK, count)

    def result(self, words: int) -> bytes:
        """Read the result window, and check it."""
        tally = self.tally
        tally.reads += 1
        tally.words_read += words
        return self.checked(self.bus.read(_RESULTS, words).tobytes())

    def checked(self, results: bytes) -> bytes:
        """Give these results if they are all and only what the last run wrote, or else raise."""
        if crc32(results) != self._results_crc:
            raise _damaged("a result")
        return results

    def claim(self) -> None:
        """Set a bit that loading an overlay clears, so that `check_claim` can notice a load.

        It is the interrupt's enable. When the driver polls, the line is masked further on.
        """
        self.write_word(_OWNED, 1)

    def check_claim(self) -> None:
        """Raise if an overlay has been loaded since `claim`."""
        if self._shared:
            self.tally.word_reads += 1
            # One flipped bit of an answer must not end the device.
            if not (self.bus.read_word(_OWNED) or self.bus.read_word(_OWNED)):
                self._give_up_claim()

    def _give_up_claim(self) -> NoReturn:
        # The new core is not in secret mode, and may have been given a key.
        with suppress(HardwareError):
            identify(self.bus, self._core)
            self.reset()
        self.bus.lose_overlay()
        raise HardwareError(REPLACED)

    def finish(self, expected_cycles: int, limit: int | None = None, fresh: bool = True) -> int:
        """Wait for a run, raise if it failed, and give the cycles that its program took.

        A run that is not `fresh` may have started long ago, so it is polled at once. One that
        passes its `limit` raises `CycleLimitReached`, and not a `HardwareError`.
        """
        status, cycles, program_cycles = self._wait(expected_cycles, limit, fresh)
        if status & _OUTCOME_FLAGS != _DONE:
            raise _failure(status)
        self.tally.cycles += cycles
        return program_cycles

    def _wait(self, expected_cycles: int, limit: int | None, fresh: bool) -> tuple[int, int, int]:
        """Wait until the core is idle. Give its status, which is cleared, and both cycle counts."""
        bus, tally, waited, first_count = self.bus, self.tally, 0, None
        pause = expected_cycles + _HANDSHAKE_CYCLES if fresh else 0
        while True:
            if pause > self._longest_poll:
                bus.pause(pause)
                waited += pause
            status, low, high, program_cycles, crc = bus.read(_STATUS, STATUS_WORDS).tolist()
            tally.polls += 1
            cycles = high << 32 | low if high else low
            if limit is not None and cycles > limit:
                self._confirm_limit(limit)
            if not status & _BUSY:
                break
            # While it polls, the driver reads no clock but the core's, which a reset lets run on.
            first_count = cycles if first_count is None else first_count
            waited = max(waited + 1, cycles - first_count)
            if waited >= time_out_cycles(max(expected_cycles, limit or 0)):
                raise HardwareError(
                    f"the coprocessor timed out: it was still busy after {waited:,} cycles, "
                    f"where {expected_cycles:,} were expected; {_IF_IT_LASTS}"
                )
            pause = max(expected_cycles - cycles, waited // 8) + _HANDSHAKE_CYCLES
        self._results_crc = crc
        bus.write_word(_COMMAND, _CLEAR)
        tally.word_writes += 1
        return status, cycles, program_cycles

    def _confirm_limit(self, limit: int) -> None:
        """Raise only if a second read agrees, since a bit of the count may have flipped."""
        status, low, high = self.read(_STATUS, 3).tolist()
        if status & Status.CORRUPT:
            raise _failure(status)
        if high << 32 | low > limit:
            raise CycleLimitReached(
                f"the program had not stopped after {limit:,} cycles: "
                "fix its endless loop, or raise the cycle limit"
            )

    def reset(self) -> bool:
        """Stop and wipe the core, and say whether its programs can still be trusted.

        Once this returns, its AXI master is idle.
        """
        self.bus.check_overlay()
        for attempt in range(_RESET_ATTEMPTS):
            self.command(Command.RESET)
            status, *_ = self._wait(full_wipe_cycles(self._core), None, True)
            if status & (Status.DONE | Status.CORRUPT) == Status.DONE:
                return attempt == 0
            # A flipped setting is reported until it is written again.
            self.write(Register.SOURCE, [0] * 4)
            self.command(Command.RECOVER)
        raise HardwareError("the coprocessor fails even after a reset: load the overlay again")


def _damaged(what: str) -> HardwareError:
    return HardwareError(f"{what} was damaged between the host and the coprocessor; {_IF_IT_LASTS}")


def _failure(status: int) -> HardwareError:
    lost = "the coprocessor lost its job: was it reset or its overlay replaced?"
    return HardwareError(next((cause for flag, cause in _FAILURES.items() if status & flag), lost))
