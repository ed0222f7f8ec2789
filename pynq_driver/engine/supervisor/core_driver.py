"""The one driver of a core, for the board and every simulation of it."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from hw.spec.core import Core
from pynq_driver.engine.backends.bus import Bus
from pynq_driver.engine.supervisor.account import Tally, host_clock
from pynq_driver.engine.supervisor.estimate import block_cycles, program_cycles
from pynq_driver.engine.supervisor.identity import identify
from pynq_driver.engine.supervisor.jobs import Block, Executable, pieces
from pynq_driver.engine.supervisor.key_slots import HANDLE, KeySlots, handles_in, slot_of
from pynq_driver.engine.supervisor.lease import Lease
from pynq_driver.engine.supervisor.routes import executable_of
from pynq_driver.errors import Error, HardwareError

if TYPE_CHECKING:
    from pynq_driver.engine.compiler.link import Piece
    from pynq_driver.engine.compiler.program import CompiledProgram

_FORKED = "this device belongs to the process that this one was forked from"


class CoreDriver:
    """Runs compiled programs over a bus: a job through the job window, a block by the AXI master.

    Its caller holds `lock`. After any failure or interruption the core is reset and wiped, and
    everything is loaded anew.
    """

    reset_keeps_programs = True
    compile = staticmethod(executable_of)

    def __init__(self, bus: Bus, core: Core, lock: threading.RLock | None = None) -> None:
        self.bus, self.name = bus, bus.name
        self.core = core = identify(bus, core)
        self.clock_mhz: float = getattr(bus, "clock_mhz", core.clock_mhz)
        self.lock = lock or threading.RLock()
        self.lease = Lease(self, self.lock, bus, core)
        self.port, self.loader = self.lease.port, self.lease.loader
        self.key_slots = KeySlots(self.port)
        self.in_flight: Block | None = None
        self.holds_secret = False
        """Whether a program has left a secret in open registers, for `clean_up` to wipe."""
        self.unfinished = True
        """Whether a step has begun and not ended, so that the core cannot be trusted."""
        # The last owner may have been killed.
        outlasts = bus.shared and self.reset_keeps_programs
        self.loader.holds_scalar = outlasts and core.scalar_method is not None
        self.port.reset()
        self.loader.erase(self.port)
        self.port.claim()
        self.unfinished = False

    def run(self, executable: Executable, job: bytes, tally: Tally) -> bytes:
        """Run one job, and give its result."""
        port = self.port
        try:
            self._begin(executable.program, tally)
            if executable.keyed and job[HANDLE] not in self.key_slots.resident:
                self.key_slots.load(job[HANDLE])
            port.start_job(job)
            cycles = port.finish(executable.cycles, executable.limit)
            if executable.known_cycles not in (cycles, None):
                raise _mistimed(cycles, executable.known_cycles)
            result = port.result(executable.result_words)
            if executable.needs_wipe:
                self.loader.wipe()
            self.unfinished = False
            return result
        except BaseException as error:
            self._fail(error)
            raise

    def run_pieces(self, first: Piece, rest: Iterable[Piece], job: bytes, tally: Tally) -> bytes:
        """Run one job whose program comes in pieces, until one of them faults.

        Each of the `rest` is taken while the one before it runs.
        """
        piece, later, port = first, iter(rest), self.port
        try:
            while True:
                shape = piece.program.shape
                self._begin(piece.program, tally)
                self.loader.holds_scalar = self.core.scalar_method is not None
                self.holds_secret |= bool(shape.secret)
                port.start_job(job if shape.inputs else b"")
                following = self._stage_next(later, piece.cycles, tally)
                port.finish(shape.group_cycles(1) + piece.cycles, fresh=following is None)
                result = port.result(shape.result_words)
                self.unfinished = False
                if following is None or any(result[:4]):
                    return result
                piece = following
        except BaseException as error:
            self._fail(error)
            raise

    def _stage_next(self, later: Iterator[Piece], cycles: int, tally: Tally) -> Piece | None:
        began = host_clock()
        if piece := next(later, None):
            self.loader.stage(piece.program)
            tally.overlapped += min(host_clock() - began, cycles / self.clock_mhz / 1e6)
        return piece

    def start(self, executable: Executable, block: Block, capacity: int) -> None:
        """Start a block, once the one in flight has ended. Buffers are made for `capacity` jobs."""
        program, result_words = executable.program, executable.result_words
        jobs = np.frombuffer(block.jobs, np.uint32)
        handles = handles_in(block.jobs, block.count) if executable.keyed else set()
        if len(set(map(slot_of, handles))) < len(handles):
            # Two of its keys share a slot. Only single calls that were merged can meet so.
            singles = pieces(block.jobs, executable.job_bytes)
            block.results = b"".join([self.run(executable, job, block.tally) for job in singles])
            return
        try:
            self._begin(program, block.tally)
            for handle in handles - self.key_slots.resident.keys():
                self.key_slots.load(handle)
            widest = max(executable.job_bytes // 4, result_words)
            source, target = self.lease.buffers_of(max(capacity, block.count) * widest)
            source.array[: len(jobs)] = jobs
            source.flush()
            self._running = executable
            self.in_flight = block
            self.port.start_block(block.jobs, block.count, source.address, target.address)
            self.unfinished = False
        except BaseException as error:
            self._fail(error)
            raise

    def collect(self) -> None:
        """Wait for the block in flight, if any. Its results, or its failure, go to the block."""
        if self.unfinished:
            self._abandon()
        if (block := self.in_flight) is None:
            return
        executable, limit = self._running, self._running.limit
        try:
            self.unfinished = True
            self.port.charge(block.tally)
            self.port.bus.check_overlay()
            if limit is None:
                expected = block_cycles(executable.program, self.core, block.count)
                cycles = self.port.finish(expected, fresh=False)
                if executable.known_cycles is not None:
                    known = program_cycles(executable.program, self.core, block.count)
                    if cycles != known:
                        raise _mistimed(cycles, known)
            else:
                self.port.finish(executable.cycles, limit * block.count, fresh=False)
            target, size = self.lease.buffers[1], block.count * executable.result_words
            target.invalidate()
            results = self.port.checked(target.array[:size].tobytes())
            self.lease.wipe_buffers(max(size, len(block.jobs) // 4))
            block.results, self.in_flight = results, None
            self.unfinished = False
        except BaseException as error:
            try:
                self._fail(error)
                raise
            except Error as failure:
                block.error = failure

    def _begin(self, program: CompiledProgram, tally: Tally) -> None:
        """Wait for the core, reset it if a step was left `unfinished`, and select the program."""
        # An access to another design can freeze the board.
        self.port.bus.check_overlay()
        if self.in_flight:
            self.collect()
        self.port.charge(tally)
        if self.unfinished:
            self._reset()
        self.unfinished = True
        if self.key_slots.dropped:
            self.key_slots.erase_dropped()
        if program is not self.loader.selected:
            self.loader.select(program)

    def reload(self, tally: Tally) -> None:
        """Reset the core and forget what it holds. A block in flight keeps its results."""
        try:
            self.collect()
            self.port.charge(tally)
            self._reset()
        except BaseException as error:
            self._fail(error)
            raise

    def check_clock(self) -> None:
        """Raise if the core's clock has been raised above its limit."""
        self.port.bus.check_clock()

    def give_up(self, tally: Tally) -> None:
        """Stop and wipe the block in flight, if it belongs to this tally's call."""
        if self.in_flight and self.in_flight.tally is tally:
            self._abandon()

    def clean_up(self) -> None:
        """Between calls, leave no secret in the core and nothing half done."""
        if self.holds_secret and not self.unfinished:
            self.collect()
            with suppress(HardwareError):
                self.unfinished = True
                self.key_slots.resident.clear()
                if not self.port.reset():
                    self.loader.forget()
                self.loader.erase(self.port)
                self.holds_secret = self.unfinished = False
        if self.unfinished:
            self._abandon()

    def _fail(self, error: BaseException) -> None:
        self._abandon()
        if isinstance(error, Error):
            # If the core was taken away, that is the cause to name.
            self.port.bus.check_overlay()

    def _abandon(self) -> None:
        """Give up what runs. If the core will not even reset, the next call tries again."""
        self.unfinished = True
        with suppress(HardwareError):
            self._reset()

    def _reset(self) -> None:
        self.unfinished, self.in_flight = True, None
        self.loader.forget()
        self.key_slots.resident.clear()
        try:
            self.port.reset()
            self.port.check_claim()
            self.loader.erase(self.port)
            self.port.claim()
        finally:
            self.lease.wipe_buffers()
        self.holds_secret = self.unfinished = False

    def after_fork(self, in_use: bool) -> None:
        """Make a forked child's copy safe. It is `in_use` if another thread held it."""
        if self.bus.shared:
            self.lease.disown(f"{_FORKED}: connect here, once that one has closed it")
        elif in_use and self.name != "model":
            # A simulator may have been copied in the middle of a cycle. The model can be reset.
            self.lease.disown(f"{_FORKED}, where a thread was using it: connect again")
        if self.in_flight:
            # The parent goes on with that block, and with its nonces.
            self.in_flight.error = HardwareError("a block was left to the parent of this process")
        if in_use or self.in_flight:
            self.in_flight, self.unfinished = None, True

    def close(self) -> None:
        """Wipe the core and give it back. Closing again finishes a close that was interrupted."""
        self.in_flight = None
        self.lease.end()


def _mistimed(cycles: int, known: int) -> HardwareError:
    return HardwareError(f"a program took {cycles:,} cycles where it always takes {known:,}")
