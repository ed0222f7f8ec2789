"""The coprocessor's control registers: who it is, commands, and waiting with a time-out."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NoReturn, cast

import numpy as np

from hw.spec import isa, registers
from hw.spec.core import Core
from hw.spec.cores import CORES
from hw.spec.jobs import full_wipe_cycles
from hw.spec.registers import Command, Register, Status
from pynq_driver.backends.bus import REPLACED, Bus, Words
from pynq_driver.errors import CycleLimitReached, HardwareError
from pynq_driver.supervisor.base import Tally
from pynq_driver.supervisor.breakdown import host_clock

# Arithmetic on flags costs many times that on integers, and every call pays for it.
_BUSY, _DONE, _REFUSED, _MEMORY_ERROR = map(
    int, (Status.BUSY, Status.DONE, Status.REFUSED, Status.MEMORY_ERROR)
)
_CORRUPT = int(Status.CORRUPT)
_REBUILD = "build it again with `pynq-ecc build`"
_HANDSHAKE_CYCLES = 16
"""For a command to reach the engine, and its end to reach the status."""
_GRACE_CYCLES = 100_000
"""A time-out comes this long after four times the cycles expected: real memory can stall."""


def identify(bus: Bus, expected: Core | None = None) -> Core:
    """The core behind a bus, by its own identity registers."""
    magic, version, low, high, build_hash = map(int, bus.read(Register.MAGIC, 5))
    if magic != registers.MAGIC:
        raise HardwareError("no pynq-ecc coprocessor answers here: load its overlay first")
    name = (high << 32 | low).to_bytes(8, "little").rstrip(b"\0").decode("ascii", "replace")
    if version != isa.ISA_VERSION:
        raise HardwareError(
            f"the overlay has instruction set {version}, "
            f"and this driver needs {isa.ISA_VERSION}: {_REBUILD}"
        )
    core = expected or CORES.get(name)
    if core is None or core.name != name:
        wanted = f"{core.name}: load that core's overlay" if core else "one that this driver knows"
        raise HardwareError(f"the loaded overlay holds the {name} core, not {wanted}")
    if build_hash != core.build_hash:
        raise HardwareError(
            f"the overlay is stale: its {name} core is build {build_hash:08x}, "
            f"and this driver needs {core.build_hash:08x}: {_REBUILD}"
        )
    return core


@lru_cache(maxsize=1024)
def _command_word(command: Command, jobs: int) -> Words:
    return np.array([registers.COMMAND.pack(command=command, jobs=jobs)], np.uint32)


class _Revoked:
    """In place of a bus that must no longer be touched."""

    def __init__(self, reason: str) -> None:
        self._reason = reason

    def __getattr__(self, name: str) -> NoReturn:
        raise HardwareError(self._reason)


class Port:
    """Every access goes through here, and is counted."""

    def __init__(self, bus: Bus, core: Core, tally: Tally) -> None:
        self._bus, self._core, self._tally = bus, core, tally

    def read(self, offset: int, count: int) -> Words:
        self._tally.bus_calls += 1
        began = host_clock()
        words = self._bus.read(offset, count)
        self._tally.traffic.reads.count(count, host_clock() - began)
        return words

    def write(self, offset: int, words: "Words | Sequence[int]") -> None:
        self._tally.bus_calls += 1
        flat, began = np.ascontiguousarray(words, dtype=np.uint32).ravel(), host_clock()
        self._bus.write(offset, flat)
        self._tally.traffic.writes.count(len(flat), host_clock() - began)

    def command(self, command: Command, jobs: int = 0) -> None:
        self.write(Register.COMMAND, _command_word(command, jobs))

    def revoke(self, reason: str) -> None:
        self._bus = cast(Bus, _Revoked(reason))

    def check_overlay(self) -> None:
        """Before a job, since an access to another design can freeze the board."""
        self._bus.check_overlay()

    def mark(self) -> None:
        """Loading an overlay clears this. When the driver polls, the line is masked further on."""
        self.write(Register.INTERRUPT_ENABLE, [1])

    def check_mark(self) -> None:
        """After a result is read. A core that was just loaded reads as a job without a fault."""
        if self._bus.shared and not self.read(Register.INTERRUPT_ENABLE, 1)[0]:
            # It is not in secret mode, and may have been given a key.
            with suppress(HardwareError):
                identify(self._bus, self._core)
                self.reset()
            self._bus.lose_overlay()
            raise HardwareError(REPLACED)

    def finish(self, expected_cycles: int, cycle_limit: int | None = None) -> int:
        """Wait for a run, and return the cycles that the core counted."""
        status, cycles = self._wait(expected_cycles, cycle_limit)
        if status & _MEMORY_ERROR:
            raise HardwareError("the coprocessor got an error from memory while moving a block")
        if status & _CORRUPT:
            raise HardwareError("a program, table or modulus in the core failed its parity check")
        if status & _REFUSED:
            raise HardwareError("the coprocessor refused an access: is something else using it?")
        if not status & _DONE:
            raise HardwareError(
                "the coprocessor lost its job: was it reset or its overlay replaced?"
            )
        return cycles

    def reset(self) -> None:
        """Stop and wipe the core. Once this returns, its AXI master is idle."""
        self.check_overlay()
        self.command(Command.RESET)
        self._wait(full_wipe_cycles(self._core))

    def _wait(self, expected_cycles: int, cycle_limit: int | None = None) -> tuple[int, int]:
        """With a `cycle_limit`, it is the program that is at fault if it runs longer."""
        limit = 4 * max(expected_cycles, cycle_limit or 0) + _GRACE_CYCLES
        pause, waited = expected_cycles + _HANDSHAKE_CYCLES, 0
        while waited < limit:
            began = host_clock()
            self._bus.pause(pause)
            self._tally.traffic.paused += host_clock() - began
            waited += pause
            status, low, high = self.read(Register.STATUS, 3).tolist()
            if cycle_limit is not None and high << 32 | low > cycle_limit:
                raise CycleLimitReached(
                    f"the program had not stopped after {cycle_limit:,} cycles: "
                    "mend its endless loop, or raise the cycle limit"
                )
            if not status & _BUSY:
                self.command(Command.CLEAR)
                return status, high << 32 | low
            pause = waited // 8 + _HANDSHAKE_CYCLES
        raise HardwareError(
            f"the coprocessor timed out: it was still busy after {waited:,} cycles, "
            f"where {expected_cycles:,} were expected"
        )
