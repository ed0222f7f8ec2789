"""Drives a core that executes memory images: the supervisor of the thesis's section 4.3.1."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from hw.spec.ananyi.bus import HALTED, HALTED_WORD, MEMORY
from hw.spec.ananyi.instructions import WORDS, Halt, value_words
from hw.spec.core import Core
from hw.spec.registers import Command, Register
from pynq_driver.engine.ananyi.halts import halt_error
from pynq_driver.engine.ananyi.job import image_job
from pynq_driver.engine.ananyi.program import ENTRY, WATCH, ImageProgram
from pynq_driver.engine.backends.words import from_words, to_words
from pynq_driver.engine.compiler.routine import Routine
from pynq_driver.engine.supervisor.account import Tally, host_clock
from pynq_driver.engine.supervisor.core_driver import CoreDriver
from pynq_driver.engine.supervisor.jobs import (
    Block,
    Executable,
    Outcome,
    pack_result,
    pieces,
    unpack_values,
)
from pynq_driver.errors import DivisionByZero, HardwareError

INPUT_REDUCTION = "reduction of inputs"
ZERO_TESTS = "tests for zero"
_INVERTING_PER_BIT = 4
"""Cycles to wait for an inverse before the first look. It takes about 5, and at most 12."""
_Result = TypeVar("_Result")


class ImageExecutable(Executable):
    """A routine in the machine's instructions. It has no `program` of bundles."""

    needs_wipe = False  # as the machine is reset after every job

    def __init__(self, routine: Routine) -> None:
        self.name, self.job = routine.name, image_job(routine)
        self.inputs, self.outputs = routine.inputs, routine.outputs
        self.words, self.bits = routine.words, routine.bits
        self.has_spare_bits, self.job_bytes = bool(self.bits % 32), 4 * self.inputs * self.words


class ImageDriver(CoreDriver):
    """Runs images, and the programs that are compiled for the machine.

    Each piece of work ends in a reset, which clears the machine. So nothing stays resident, and no
    program that spells a scalar outlives its call.
    """

    reset_keeps_programs = False

    @staticmethod
    def compile(routine: Routine, core: Core, contexts: int) -> Executable:
        """Compile a routine to the machine's instructions."""
        return ImageExecutable(routine)

    def run_image(self, words: Sequence[int], entry: int, limit: int, tally: Tally) -> list[int]:
        """Run a whole memory, and return it as it is at STOP."""

        def work() -> list[int]:
            self.port.write(MEMORY.offset, words)
            self.port.write_word(Register.PROGRAM, entry)
            self.port.command(Command.RUN, 1)
            self.port.finish(0, limit)
            halt, pc = self._halted()
            after: list[int] = self.port.read(MEMORY.offset, WORDS).tolist()
            if halt is not Halt.STOP:
                raise halt_error(halt, pc, after)
            return after

        return self._then_reset(work, tally)

    def run_images(self, programs: Iterable[ImageProgram], tally: Tally) -> dict[str, int] | None:
        """Run each program while the next is taken from `programs`, and return what they saved.

        The result is None if one of them met a zero that it inverts or watches for.
        """
        return self._then_reset(lambda: self._run_in_turn(programs, tally), tally)

    def run(self, executable: Executable, job: bytes, tally: Tally) -> bytes:
        """Run one job of a routine, and give its result."""
        assert isinstance(executable, ImageExecutable)
        compiled, words = executable.job, executable.words
        inputs = unpack_values(job, words)
        residues = tuple(value % compiled.formula.prime.value for value in inputs)
        if residues != inputs:
            tally.in_software |= {INPUT_REDUCTION}
        saved = self.run_images(compiled.programs(residues), tally)
        if saved is not None:
            return pack_result(Outcome(0, tuple(map(saved.__getitem__, compiled.results))), words)
        if not compiled.formula.faults:
            raise DivisionByZero(f"{executable.name} inverts zero, which stops the machine")
        return pack_result(Outcome(compiled.formula.faults, (0,) * executable.outputs), words)

    def start(self, executable: Executable, block: Block, capacity: int) -> None:
        """Run a block's jobs now, one after the other: the machine fetches nothing by itself."""
        jobs = pieces(block.jobs, executable.job_bytes) if block.jobs else [b""]
        block.results = b"".join([self.run(executable, job, block.tally) for job in jobs])

    def _then_reset(self, work: Callable[[], _Result], tally: Tally) -> _Result:
        try:
            # An access to another design can freeze the board.
            self.port.bus.check_overlay()
            self.port.charge(tally)
            if self.unfinished:
                self._reset()
            self.unfinished = True
            result = work()
            self._reset()  # which also makes sure that it was our core that did the work
            return result
        except BaseException as error:
            self._fail(error)
            raise

    def _run_in_turn(self, programs: Iterable[ImageProgram], tally: Tally) -> dict[str, int] | None:
        port, programs, saved = self.port, iter(programs), dict[str, int]()
        port.write_word(Register.PROGRAM, ENTRY)
        program = next(programs, None)
        while program:
            size = value_words(program.prime)
            self._load(program.loads, saved, size)
            port.write(MEMORY.offset + 4 * ENTRY, program.instructions)
            port.command(Command.RUN, 1)

            began = host_clock()
            expected = program.cycles(_INVERTING_PER_BIT * program.prime.bits)
            following = next(programs, None)
            tally.overlapped += min(host_clock() - began, expected / self.clock_mhz / 1e6)

            port.finish(expected)
            halt, _ = self._halted()
            if halt is Halt.ZERO_INVERSE:
                return None
            if halt is not Halt.STOP:
                raise HardwareError(f"the machine stopped in a sound program, with {halt.name}")
            for name, address in program.saves.items():
                (saved[name],) = from_words(port.read(MEMORY.offset + 4 * address, size), size)
            program = following
        if WATCH in saved:
            tally.in_software |= {ZERO_TESTS}
        return None if saved.get(WATCH) == 0 else saved

    def _load(self, loads: Mapping[int, int | str], saved: Mapping[str, int], size: int) -> None:
        """Neighbours go in one write."""
        run: list[int] = []
        for address, value in sorted(loads.items()):
            run.append(saved[value] if isinstance(value, str) else value)
            if address + size not in loads:
                first = address - size * (len(run) - 1)
                self.port.write(MEMORY.offset + 4 * first, to_words(run, size))
                run = []

    def _halted(self) -> tuple[Halt, int]:
        halted = HALTED_WORD.unpack(int(self.port.read(HALTED.offset, 1)[0]))
        if not Halt.UNFINISHED < halted["halt"] < len(Halt):
            raise HardwareError(f"the machine stopped for an unknown reason, {halted['halt']}")
        return Halt(halted["halt"]), halted["pc"]
