"""The one driver, for the board and every simulation of it."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from hw.spec import registers
from hw.spec.core import Core
from hw.spec.jobs import RunShape
from hw.spec.registers import Command, Register
from pynq_driver.backends.bus import Buffer, Bus, Words
from pynq_driver.backends.words import from_words, to_words
from pynq_driver.compiler.compile import compile_routine
from pynq_driver.compiler.link import Piece
from pynq_driver.compiler.program import Program
from pynq_driver.compiler.routine import Routine
from pynq_driver.errors import Error, HardwareError, InvalidProgram
from pynq_driver.programs import KeyRoutine
from pynq_driver.supervisor.assisted import needs_host, run_assisted
from pynq_driver.supervisor.base import Opener, Outcome, Supervisor
from pynq_driver.supervisor.breakdown import host_clock
from pynq_driver.supervisor.estimate import block_cycles, window_cycles
from pynq_driver.supervisor.known_answer import check_known_answers
from pynq_driver.supervisor.lease import Lease
from pynq_driver.supervisor.port import identify

_UNWRITTEN = 0xFFFF_FFFF


def _gives_public(routine: Routine) -> bool:
    return isinstance(routine, KeyRoutine) and routine.gives_public


@dataclass
class _Block:
    shape: RunShape
    jobs: int
    expected_cycles: int
    results: "Words | None" = None


class _Recovering:
    """Abandons a step that fails. If that is interrupted too, the step stays counted as open."""

    def __init__(self, supervisor: "HardwareSupervisor") -> None:
        self._supervisor = supervisor

    def __enter__(self) -> None:
        self._supervisor._open_steps += 1

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        supervisor = self._supervisor
        if error is not None:
            supervisor._abandon()
        supervisor._open_steps -= 1
        if isinstance(error, Error):
            # If the core was taken away, that is the cause to name.
            supervisor._port.check_overlay()


class HardwareSupervisor(Supervisor):
    """Single jobs go through the job window, and blocks through the AXI master.

    After any failure or interruption the core is reset and wiped, and everything is loaded anew.
    """

    core: Core

    def __init__(self, bus: Bus, core: Core) -> None:
        super().__init__(bus.name, core, None)
        self._tested = False
        self._attach(bus, core)

    def _attach(self, bus: Bus, core: Core) -> None:
        self.core, self.clock_mhz = identify(bus, core), getattr(bus, "clock_mhz", core.clock_mhz)
        self.bus = bus
        self._lease = lease = Lease(self, self._lock, bus, core, self.tally)
        self._port, self._loader, self._buffers = lease.port, lease.loader, lease.buffers
        self._in_flight: _Block | None = None
        self._open_steps = 0
        self._gave_secret = False
        self._needs_reset = True
        # The last owner may have been killed.
        self._loader.holds_scalar = bus.shared and core.scalar_method is not None
        self._port.reset()
        self._loader.erase(self._port)
        self._port.mark()
        self._needs_reset = False

    @property
    def hardware(self) -> "HardwareSupervisor":
        return self

    def replace_bus(self, core: Core, open_bus: Opener, reopen: Opener) -> None:
        present = self.core
        # A board's fabric can be loaded only once nothing holds it.
        self._release()
        try:
            self._open(core, open_bus)
        except BaseException:
            try:
                self._open(present, reopen)
            except BaseException:
                self._closed = True
            raise

    def _open(self, core: Core, open_bus: Opener) -> None:
        bus = open_bus(core)
        try:
            self._attach(bus, core)
            if self._tested:
                self.known_answer_test()
        except BaseException:
            bus.close()
            raise

    def known_answer_test(self) -> None:
        """Check this core, and each that is swapped in later."""
        self._tested = True
        with self.call():
            check_known_answers(self)
        self.last_run = None

    def why_not(self, routine: Routine) -> str | None:
        """Why this core cannot run a routine, if it cannot."""
        try:
            needs_host(routine, self.core)
        except InvalidProgram as error:
            return str(error)
        return None

    def _run(self, routine: Routine, inputs: tuple[int, ...]) -> Outcome:
        if needs_host(routine, self.core):
            return self._run_assisted(routine, inputs)
        program = compile_routine(routine, self.core, 1)
        cycles = window_cycles(program, self.core, 1)
        return self.run_program(program, inputs, cycles, public=_gives_public(routine))

    def _run_assisted(self, routine: Routine, inputs: tuple[int, ...]) -> Outcome:
        with self._recovering():
            outcome = run_assisted(self, routine, *inputs)
            if routine.secret and self.core.scalar_method:
                # A paper's programs need not run in secret mode, which would wipe by itself.
                self._collect()
                self._port.reset()
                self._loader.erase(self._port)
                self._gave_secret |= not _gives_public(routine)
        return outcome

    def run_program(
        self, program: Program, inputs: Sequence[int], expected_cycles: int, *, public: bool = False
    ) -> Outcome:
        """One job of any program. It times out well after the cycles expected."""
        with self._recovering():
            return self._end(self._begin(program, inputs, public), expected_cycles)

    def run_pieces(self, pieces: Iterable[Piece], inputs: Sequence[int]) -> Outcome:
        """Run one job whose program comes in pieces, until one of them faults.

        Each piece is taken from `pieces` while the one before it runs.
        """
        pieces = iter(pieces)
        piece = next(pieces)
        with self._recovering():
            self._loader.holds_scalar = self.core.scalar_method is not None
            while True:
                shape = self._begin(piece.program, inputs)
                following = self._prepare(pieces, piece.cycles)
                outcome = self._end(shape, shape.group_cycles(1) + piece.cycles)
                if following is None or outcome.faults:
                    return outcome
                piece = following

    def _prepare(self, pieces: Iterator[Piece], running_cycles: int) -> Piece | None:
        began = host_clock()
        if piece := next(pieces, None):
            self._loader.stage(piece.program)
            assert self.clock_mhz is not None
            running = running_cycles / self.clock_mhz / 1e6
            self.tally.traffic.overlapped += min(host_clock() - began, running)
        return piece

    def run_within(self, program: Program, inputs: Sequence[int], cycle_limit: int) -> Outcome:
        """Run one job of a program that may never stop."""
        with self._recovering():
            shape = self._begin(program, inputs)
            return self._end(shape, shape.group_cycles(1), cycle_limit)

    def _begin(self, program: Program, inputs: Sequence[int], public: bool = False) -> RunShape:
        shape = self._select(program)
        if shape.secret and not public:
            self._gave_secret = True
        if shape.inputs:
            self._port.write(registers.JOBS.offset, to_words(inputs, shape.words))
        self._port.command(Command.RUN, 1)
        return shape

    def _end(self, shape: RunShape, expected_cycles: int, limit: int | None = None) -> Outcome:
        self.tally.cycles += self._port.finish(expected_cycles, limit)
        result = self._port.read(registers.RESULTS.offset, shape.result_words)
        self._port.check_mark()
        return Outcome(int(result[0]), tuple(from_words(result[1:], shape.words)))

    def run_blocks(self, routine: Routine, blocks: Iterable[Words]) -> Generator[Words, None, None]:
        """The caller makes the next block, and uses the last one's results, while the core runs."""
        # On a variable-time core every job is looked at, as it may hold a private key.
        refuses_keys = not (self.core.constant_time or self.allow_variable_time)
        if needs_host(routine, self.core) or (refuses_keys and routine.secret):
            yield from super().run_blocks(routine, blocks)
            return
        running: _Block | None = None
        try:
            for jobs in blocks:
                finished, running = running, self._start(routine, jobs)
                if finished:
                    yield self._results(finished)
            if running:
                yield self._results(running)
        finally:
            if running is not None and running is self._in_flight:
                self._abandon()

    def _start(self, routine: Routine, jobs: Words) -> _Block:
        program = compile_routine(routine, self.core, min(len(jobs), self.core.contexts))
        with self._recovering():
            shape = self._select(program)
            source, target = self._buffers_for(shape)
            source.array[: jobs.size] = jobs.ravel()
            # A result that never arrives must not read as one without a fault.
            target.array[: len(jobs) * shape.result_words : shape.result_words] = _UNWRITTEN
            source.flush()
            target.flush()
            block = _Block(shape, len(jobs), block_cycles(program, self.core, len(jobs)))
            self._in_flight = block
            self._port.write(Register.SOURCE, [source.address, target.address])
            self._port.command(Command.RUN_BLOCK, block.jobs)
        return block

    def _results(self, block: _Block) -> Words:
        if block is self._in_flight:
            with self._recovering():
                self._collect()
        if block.results is None:
            raise HardwareError("a block was lost when the coprocessor had to be reset")
        return block.results

    def _select(self, program: Program) -> RunShape:
        self._port.check_overlay()
        self._collect()
        if self._needs_reset:
            self._reset()
        return self._loader.select(program)

    def _collect(self) -> None:
        """Wait for the block in flight, if any, and take its results out of the buffers."""
        if (block := self._in_flight) is None:
            return
        self.tally.cycles += self._port.finish(block.expected_cycles)
        self._port.check_mark()
        target = self._buffers[1]
        target.invalidate()
        size = block.jobs * block.shape.result_words
        block.results = np.array(target.array[:size]).reshape(block.jobs, -1)
        self._in_flight = None
        self._lease.wipe_buffers()

    def start_afresh(self) -> None:
        """Reset the core and forget what it holds. A block in flight keeps its results."""
        with self._recovering():
            self._collect()
            self._reset()

    def _buffers_for(self, shape: RunShape) -> list[Buffer]:
        words = self.BLOCK_JOBS * max(shape.job_words, shape.result_words)
        if not self._buffers or min(len(buffer.array) for buffer in self._buffers) < words:
            self._lease.free_buffers()
        while len(self._buffers) < 2:
            self._buffers.append(self.bus.allocate(words))
            self._lease.wipe_buffers()
        return self._buffers

    def tidy(self) -> None:
        """Between calls, leave no secret in the core and nothing half done."""
        with suppress(HardwareError):
            if self._open_steps or self._in_flight:
                self._abandon()
                self._open_steps = 0
            elif self._gave_secret:
                with self._recovering():
                    self._loader.wipe()
                    self._gave_secret = False

    def after_fork(self) -> None:
        forked = "this device belongs to the process that this one was forked from"
        if not hasattr(self, "_in_flight"):
            return  # a lost thread was opening it, so nobody has it
        if self.bus.shared:
            self._lease.disown(f"{forked}: connect here, once that one has closed it")
        elif self._held_elsewhere() and self.bus.name != "model":
            # A simulator may have been copied in the middle of a cycle. The model can be reset.
            self._lease.disown(f"{forked}, where a thread was using it: connect again")
        if self._held_elsewhere() or self._in_flight:
            # The parent goes on with that block, and with its nonces.
            self._in_flight, self._needs_reset = None, True
            self._open_steps += 1
        super().after_fork()

    def _recovering(self) -> _Recovering:
        return _Recovering(self)

    def _abandon(self) -> None:
        """Give up what runs. If the core will not even reset, the next call tries again."""
        self._in_flight, self._needs_reset = None, True
        with suppress(HardwareError):
            self._reset()
        self._lease.wipe_buffers()

    def _reset(self) -> None:
        self._loader.forget()
        self._port.reset()
        self._port.check_mark()
        self._loader.erase(self._port)
        self._port.mark()
        self._needs_reset = self._gave_secret = False

    def _release(self) -> None:
        self._in_flight = None
        self._lease.end()
