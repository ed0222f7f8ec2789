"""Drives a core that executes memory images: the supervisor of the thesis's section 4.3.1."""

from collections.abc import Iterable, Mapping, Sequence

from hw.spec.ananyi.bus import HALTED, HALTED_WORD, MEMORY
from hw.spec.ananyi.instructions import WORDS, Halt, value_words
from hw.spec.registers import Command, Register
from pynq_driver.backends.words import from_words, to_words
from pynq_driver.compiler.images.halts import halt_error
from pynq_driver.compiler.images.job import image_job
from pynq_driver.compiler.images.program import ENTRY, WATCH, ImageProgram
from pynq_driver.compiler.routine import Routine
from pynq_driver.errors import DivisionByZero, HardwareError
from pynq_driver.supervisor.account import Tally
from pynq_driver.supervisor.breakdown import host_clock
from pynq_driver.supervisor.jobs import Outcome
from pynq_driver.supervisor.port import Port

INPUT_REDUCTION = "reduction of inputs"
ZERO_TESTS = "tests for zero"
_INVERTING_PER_BIT = 4
"""Cycles to wait for an inverse before the first look. It takes about 5, and at most 12."""


class ImageRunner:
    """Runs programs on a machine that has just been reset, and must be reset afterwards."""

    def __init__(self, port: Port, tally: Tally, clock_mhz: float) -> None:
        self._port, self._tally, self._clock_mhz = port, tally, clock_mhz

    def run_image(self, words: Sequence[int], entry: int, cycle_limit: int) -> list[int]:
        """Run a whole memory, and return it as it is at STOP."""
        self._port.write(MEMORY.offset, words)
        self._port.write(Register.PROGRAM, [entry])
        self._port.command(Command.RUN, 1)
        halt, pc = self._finish(0, cycle_limit)
        after: list[int] = self._port.read(MEMORY.offset, WORDS).tolist()
        self._port.check_claim()
        if halt is not Halt.STOP:
            raise halt_error(halt, pc, after)
        return after

    def run_programs(self, programs: Iterable[ImageProgram]) -> dict[str, int] | None:
        """Run each while the next is taken from `programs`, and return what they saved.

        The result is None if one of them met a zero that it inverts or watches for.
        """
        programs, saved = iter(programs), dict[str, int]()
        self._port.write(Register.PROGRAM, [ENTRY])
        program = next(programs, None)
        while program:
            size = value_words(program.prime)
            self._load(program.loads, saved, size)
            self._port.write(MEMORY.offset + 4 * ENTRY, program.instructions)
            self._port.command(Command.RUN, 1)

            began = host_clock()
            expected = program.cycles(_INVERTING_PER_BIT * program.prime.bits)
            following = next(programs, None)
            running = expected / self._clock_mhz / 1e6
            self._tally.overlapped += min(host_clock() - began, running)

            halt, _ = self._finish(expected)
            if halt is Halt.ZERO_INVERSE:
                return None
            if halt is not Halt.STOP:
                raise HardwareError(f"the machine stopped in a sound program, with {halt.name}")
            for name, address in program.saves.items():
                words = self._port.read(MEMORY.offset + 4 * address, size)
                (saved[name],) = from_words(words, size)
            program = following
        self._port.check_claim()
        if WATCH in saved:
            self._tally.in_software |= {ZERO_TESTS}
        return None if saved.get(WATCH) == 0 else saved

    def run_routine(self, routine: Routine, inputs: Sequence[int]) -> Outcome:
        """Run one job of a routine that needs only the machine's four operations."""
        job = image_job(routine)
        residues = [value % job.formula.prime.value for value in inputs]
        if residues != list(inputs):
            self._tally.in_software |= {INPUT_REDUCTION}
        saved = self.run_programs(job.programs(residues))
        if saved is not None:
            return Outcome(0, tuple(saved[name] for name in job.result_names))
        if not job.formula.faults:
            raise DivisionByZero(f"{routine.name} inverts zero, which stops the machine")
        return Outcome(job.formula.faults, (0,) * routine.outputs)

    def _load(self, loads: Mapping[int, int | str], saved: Mapping[str, int], size: int) -> None:
        """Neighbours go in one write."""
        run: list[int] = []
        for address, value in sorted(loads.items()):
            run.append(saved[value] if isinstance(value, str) else value)
            if address + size not in loads:
                first = address - size * (len(run) - 1)
                self._port.write(MEMORY.offset + 4 * first, to_words(run, size))
                run = []

    def _finish(self, expected_cycles: int, cycle_limit: int | None = None) -> tuple[Halt, int]:
        self._port.finish(expected_cycles, cycle_limit)
        halted = HALTED_WORD.unpack(int(self._port.read(HALTED.offset, 1)[0]))
        return Halt(halted["halt"]), halted["pc"]
