"""Each step as a traced routine: a job of its own, or a subroutine on the core's registers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Any

from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.formulas.arithmetic import invert
from pynq_driver.crypto.formulas.coordinates import System, Values, on_binary_curve, unified
from pynq_driver.crypto.formulas.faults import Fault
from pynq_driver.engine.compiler.graph import pruned
from pynq_driver.engine.compiler.language import Element, Field, Word, fault_if, trace
from pynq_driver.engine.compiler.routine import Routine
from pynq_driver.scheduler.steps import Action, Step


@dataclass(frozen=True)
class PointOperation:
    """All that a step's instructions depend on, apart from where its points are."""

    curve: Curve
    inversion: str
    action: Action
    system: System
    sources: tuple[System, ...]
    negated: bool = False
    dummy: bool = False

    @classmethod
    def of(cls, step: Step, curve: Curve, inversion: str) -> "PointOperation":
        sources = tuple(source.system for source in step.sources)
        return cls(
            curve, inversion, step.action, step.target.system, sources, step.negated, step.dummy
        )

    def apply(self, values: Sequence[Element]) -> Values:
        """The result, from the sources' coordinates in a row."""
        system, remaining = self.system, iter(values)
        points = [list(islice(remaining, source.size)) for source in self.sources]
        if self.negated:
            x, y = points[-1][:2]
            points[-1][1] = x + y if self.curve.binary else -y
        lifted = [system.lift(point) for point in points]
        match self.action:
            case Action.COPY:
                return lifted[0]
            case Action.DOUBLE | Action.ADD if self.curve.binary:
                doubling = self.action is Action.DOUBLE
                return on_binary_curve(self.curve, self._divide, doubling, lifted[0], lifted[-1])
            case Action.DOUBLE:
                return system.double(self.curve, self._divide, *lifted)
            case Action.ADD:
                return system.add(self._divide, *lifted)
            case Action.LEAVE:
                return system.to_affine(self._divide, *lifted)
        # The two unified operations differ only in which bit of a constant they read.
        doubles = Word.constant(0b10).digit(1, offset=int(self.action is Action.UNIFIED_DOUBLE))
        formula = on_binary_curve if self.curve.binary else unified
        return formula(self.curve, self._divide, doubles, *lifted)

    def _divide(self, rise: Element, run: Element) -> Element:
        fault_if(run.is_zero(), 0 if self.dummy else Fault.INFINITY)
        return rise / run if self.inversion == "unit" else rise * invert(run, self.inversion)

    def traced(self, function: Any, inputs: int, field: Field | None = None) -> Routine:
        name = f"{self.system.name} {self.action.value}"
        bits = self.curve.p.bit_length()
        return pruned(
            trace(function, name=name, inputs=inputs, bits=bits, secret=False, field=field)
        )


@lru_cache(maxsize=512)
def as_job(operation: PointOperation) -> Routine:
    """Make a routine of one point operation. From plain integers to plain integers."""
    field = Field(operation.curve.p)

    def job(*words: Word) -> list[Word]:
        return [value.residue() for value in operation.apply([field(word) for word in words])]

    return operation.traced(job, sum(source.size for source in operation.sources))


@lru_cache(maxsize=512)
def as_subroutine(operation: PointOperation, in_place: bool) -> tuple[Routine, tuple[int, ...]]:
    """The routine and its targets. Its parameters are the target's coordinates, then the sources'.

    If it works `in_place`, the target is the first source and is not repeated.
    """
    field, system = Field(operation.curve.p), operation.system
    if operation.action is Action.ENTER:
        routine = operation.traced(
            lambda x, y, *_: system.lift((field(x), field(y))), inputs=system.size
        )
        return routine, tuple(range(system.size))
    skipped = 0 if in_place else system.size

    def subroutine(*values: Element) -> Sequence[Word | Element]:
        result = operation.apply(values[skipped:])
        leaves = operation.action is Action.LEAVE
        return [value.residue() for value in result] if leaves else result

    inputs = skipped + sum(source.size for source in operation.sources)
    routine = operation.traced(subroutine, inputs, field)
    return routine, tuple(range(routine.outputs))
