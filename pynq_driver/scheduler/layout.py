"""A plan on one core: registers for its places, and a compiled fragment for each step."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from hw.spec import isa
from hw.spec.core import Core
from hw.spec.isa import Op, Slot
from hw.spec.jobs import FINISH_CYCLES, RunShape
from hw.spec.unit import Modulus
from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.curves.checks import Point
from pynq_driver.engine.compiler.link import Fragment, Piece, check_room, link
from pynq_driver.engine.compiler.loops import LOOP_REGISTERS, bit_loop, built_in
from pynq_driver.engine.compiler.lower import load_format
from pynq_driver.engine.compiler.profile import timeline
from pynq_driver.engine.compiler.program import CompiledProgram, Segment
from pynq_driver.engine.compiler.subroutine import bind, compile_subroutine
from pynq_driver.errors import InvalidProgram
from pynq_driver.scheduler.operations import PointOperation, as_subroutine
from pynq_driver.scheduler.steps import Action, Place, Step

SHAPES = ("calls", "unrolled", "loop", "loop-calls")
LOOPS = SHAPES[2:]
_RECALL_CYCLES = 1 + isa.BUILT_IN_LATENCY
_LARGEST_PAGE = 64
"""Stored points go to the core in pages, so that a table of any length can be streamed."""


class Layout:
    """A schedule's steps, placed in one core's registers.

    Raises InvalidProgram if the core cannot hold or run the steps.
    """

    def __init__(
        self, steps: Sequence[Step], curve: Curve, inversion: str, shape: str, core: Core
    ) -> None:
        self._steps, self._curve, self._form, self._core = steps, curve, shape, core
        self._uses = Counter(steps)
        inputs = [step.target for step in self._uses if step.action is Action.ENTER]
        places = dict.fromkeys([*inputs, *(step.target for step in self._uses)])
        # A job's inputs arrive in the first registers, and its outputs leave from neighbours.
        self.registers: dict[Place, tuple[int, ...]] = {}
        used = 2 * len(places)
        for index, place in enumerate(places):
            others = range(used, used + place.system.size - 2)
            self.registers[place] = (2 * index, 2 * index + 1, *others)
            used += len(others)
        self._loop_registers = used
        used += LOOP_REGISTERS if shape in LOOPS else 0
        self._fragments = {
            step: _fragment(
                PointOperation.of(step, curve, inversion), core, used, *self._operands(step)
            )
            for step in self._uses
            if step.action is not Action.RECALL
        }
        leaves = bool(steps) and steps[-1].action is Action.LEAVE
        self._shape = RunShape(
            entry=0,
            contexts=1,
            secret=0,
            inputs=2 * len(inputs),
            outputs=2 * leaves,
            first_output=self.registers[steps[-1].target][0] if leaves else 0,
            words=-(-curve.p.bit_length() // 32),
        )

    def _operands(self, step: Step) -> tuple[tuple[int, ...], bool]:
        in_place = step.sources[:1] == (step.target,)
        places = step.sources if in_place else (step.target, *step.sources)
        return sum((self.registers[place] for place in places), ()), in_place

    def cycles_of(self, step: Step) -> int:
        return _RECALL_CYCLES if step.action is Action.RECALL else self._fragments[step].cycles

    @property
    def cycles(self) -> int:
        """For the whole job, if it is one piece."""
        if self._form in LOOPS:
            steps = sum(fragment.cycles for fragment in self._looped())
        else:
            steps = sum(uses * self.cycles_of(step) for step, uses in self._uses.items())
        return self._shape.group_cycles(1) + steps + 1 + FINISH_CYCLES

    def pieces(self, stored: Sequence[Point] = ()) -> Iterator[Piece]:
        """Each is made only when it is asked for."""
        fragments = self._looped() if self._form in LOOPS else self._with_recalls(stored)
        return link(fragments, self._core, self._shape, call=self._form == "calls")

    def _looped(self) -> Iterator[Fragment]:
        """After its first copy, a binary method doubles for each bit, and adds if it is set."""
        steps, core = self._steps, self._core
        start = next((at + 1 for at, step in enumerate(steps) if step.action is Action.COPY), 0)
        middle = steps[start:-1] if start else ()
        if len(kinds := [self._fragments[step] for step in dict.fromkeys(middle)]) == 0:
            yield from (self._fragments[step] for step in steps)
            return
        following = [*middle[1:], middle[0]]
        bits = [
            int(after != step)
            for step, after in zip(middle, following, strict=True)
            if step == middle[0]
        ]
        yield from (self._fragments[step] for step in steps[:start])
        size, call = min(core.width, 32 * self._shape.words), self._form == "loop-calls"
        for at in range(0, len(bits), size):
            yield bit_loop(
                kinds[0], kinds[-1], bits[at : at + size], self._loop_registers, core, call
            )
        yield self._fragments[steps[-1]]

    def _with_recalls(self, stored: Sequence[Point]) -> Iterator[Fragment]:
        core, p = self._core, self._curve.p
        size = max(1, min(_LARGEST_PAGE, core.table_entries // 8))
        pages = [
            _page(tuple(stored[at : at + size]), p, core) for at in range(0, len(stored), size)
        ]
        for step in self._steps:
            if step.action is Action.RECALL:
                page, index = divmod(step.power, size)
                yield self._recall(pages[page], index, self.registers[step.target])
            else:
                yield self._fragments[step]

    def _recall(self, page: Segment, index: int, registers: tuple[int, ...]) -> Fragment:
        size, _ = load_format(self._shape.words, self._core)
        x, y = (
            built_in(Slot(Op.LOAD, register), isa.LOAD_IMMEDIATE.pack(base=base, size=size))
            for base, register in enumerate(registers, 2 * index)
        )
        program = CompiledProgram(self._shape, (replace(x, delay=0), y), (), (page,), {0: 0, 1: 0})
        return Fragment(program, _RECALL_CYCLES)


@lru_cache(maxsize=64)
def _page(points: tuple[Point, ...], p: int, core: Core) -> Segment:
    radix = core.radix(Modulus(p, p.bit_length()))
    _, words = load_format(-(-p.bit_length() // 32), core)
    return Segment(tuple(value * radix % p for point in points for value in point), words)


@lru_cache(maxsize=2048)
def _fragment(
    operation: PointOperation, core: Core, used: int, registers: tuple[int, ...], in_place: bool
) -> Fragment:
    routine, targets = as_subroutine(operation, in_place)
    for frugal in (False, True):
        subroutine = compile_subroutine(routine, targets, core, frugal)
        if used + subroutine.scratch <= core.registers:
            program = bind(subroutine, (*registers, *range(used, used + subroutine.scratch)))
            fragment = Fragment(program, timeline(subroutine.program, core, 1).cycles)
            check_room(fragment, core)
            return fragment
    raise InvalidProgram(
        f"the method needs {used} registers for its points and {subroutine.scratch} more for one "
        f"{routine.name}; the {core.name} core has {core.registers}"
    )
