"""Runs an image, or the scheduler's programs, on the model an instruction at a time."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from hw.spec.ananyi.instructions import WORDS, Halt, read_value, value_words
from hw.spec.ananyi.microprogram import cycles_of
from hw.spec.image_core import CYCLE_LIMIT
from pynq_driver.engine.ananyi.halts import halt_error
from pynq_driver.engine.ananyi.model import ImageMachine
from pynq_driver.engine.ananyi.program import ENTRY, ImageProgram, instruction_text
from pynq_driver.errors import CycleLimitReached
from pynq_driver.papers.ananyi.image import (
    Assembly,
    checked_cycle_limit,
    checked_entry,
    named_image,
)


@dataclass(frozen=True)
class Executed:
    """One instruction, and the machine just after it."""

    address: int
    text: str
    """The instruction, as a listing shows it."""
    phases: Mapping[str, int]
    """The microinstructions that it went through, in order, each with its cycles."""
    cycle: int
    """The cycles that had passed when its fetch began."""
    cycles: int
    a: int = field(repr=False)
    """Register A, which holds the result."""
    b: int = field(repr=False)
    words: tuple[int, ...] = field(repr=False)
    """The main memory."""

    def __str__(self) -> str:
        return f"cycle {self.cycle:6,}  at {self.address:3}  {self.text:24} {self.cycles:5,} cycles"


def step_image(
    image: Assembly | Iterable[int], *, entry: int = 1, cycle_limit: int = CYCLE_LIMIT
) -> Iterator[Executed]:
    """Yield each instruction of an image as it is executed, up to STOP.

    Where the machine would stop short of that, this raises what `Device.run_image` does.
    """
    machine = ImageMachine()
    machine.words, names = named_image(image)
    machine.start(checked_entry(entry))
    return _steps(machine, dict.fromkeys(range(WORDS), names), 0, checked_cycle_limit(cycle_limit))


def step_programs(programs: Iterable[ImageProgram]) -> Iterator[Executed]:
    """Yield each instruction of a schedule's `images()`, with the supervisor's part between."""
    machine, saved, cycle = ImageMachine(), dict[str, int](), 0
    for program in programs:
        size = value_words(program.prime)
        program.place(machine.words, saved)
        machine.start(ENTRY)
        names = (passage.names for passage in program.passages for _ in passage.words)
        for executed in _steps(machine, dict(enumerate(names, ENTRY)), cycle, None):
            yield executed
        cycle = executed.cycle + executed.cycles
        saved |= {name: read_value(machine.words, at, size) for name, at in program.saves.items()}


def _steps(
    machine: ImageMachine, names: Mapping[int, Mapping[int, str]], cycle: int, limit: int | None
) -> Iterator[Executed]:
    while machine.halt is None:
        address = machine.pc
        text = instruction_text(machine.words[address], names.get(address, {}))
        phases = machine.step()
        if machine.halt not in (None, Halt.STOP):
            raise halt_error(machine.halt, machine.pc, machine.words)
        if limit and cycle + cycles_of(phases) > limit:
            raise CycleLimitReached(
                f"the program had not stopped after {limit:,} cycles: "
                "fix its endless loop, or raise the cycle limit"
            )
        named = {phase.name: cycles for phase, cycles in phases}
        state = machine.a, machine.b, tuple(machine.words)
        yield Executed(address, text, named, cycle, cycles_of(phases), *state)
        cycle += cycles_of(phases)
