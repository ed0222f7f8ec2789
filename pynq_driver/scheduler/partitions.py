"""Runs a plan's steps, with the cut between host and core at each level."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.curves.checks import Point
from pynq_driver.crypto.formulas.arithmetic import field_operation
from pynq_driver.crypto.formulas.coordinates import AFFINE
from pynq_driver.engine.compiler.evaluate import evaluate
from pynq_driver.engine.compiler.graph import Kind
from pynq_driver.engine.compiler.routine import Routine
from pynq_driver.engine.supervisor import Outcome, Supervisor
from pynq_driver.scheduler.operations import PointOperation, as_job
from pynq_driver.scheduler.steps import Action, Place, Step

PARTITIONS = ("software", "field", "point", "scalar")
"""The largest step that the host hands to the core."""

RunJob = Callable[..., Outcome]
_Held = tuple[int, ...] | None


def job_runner(supervisor: Supervisor, partition: str) -> RunJob:
    """What runs one routine on its inputs: the host, the core's units, or the core."""

    def on_core(kind: Kind, modulus: int, *operands: int) -> int:
        return supervisor.run(field_operation(kind, modulus), *map(int, operands)).values[0]

    def in_software(routine: Routine, *inputs: int) -> Outcome:
        supervisor.tally.used_software = True
        return Outcome(*evaluate(routine, inputs))

    def by_field_operations(routine: Routine, *inputs: int) -> Outcome:
        kinds = (Kind.ADD, Kind.SUB, Kind.MUL, Kind.INVERT, Kind.DIVIDE)
        return Outcome(*evaluate(routine, inputs, {kind: partial(on_core, kind) for kind in kinds}))

    return {"software": in_software, "field": by_field_operations}.get(partition, supervisor.run)


class Walk:
    """One job for each step. The host holds the points, and sees to the exceptional cases.

    It only compares and chooses: every coordinate comes from `run`.
    """

    def __init__(self, run: RunJob, curve: Curve, inversion: str) -> None:
        self._run, self._curve, self._inversion = run, curve, inversion

    def result(
        self, steps: Sequence[Step], inputs: Sequence[Point], stored: Sequence[Point] = ()
    ) -> Point | None:
        held: dict[Place, _Held] = {}
        points = iter(inputs)
        for step in steps:
            if step.action is Action.ENTER:
                held[step.target] = (*next(points), *[1] * (step.target.system.size - 2))
            elif step.action is Action.RECALL:
                held[step.target] = stored[step.power] if step.power < len(stored) else None
            else:
                operands = [held[source] for source in step.sources]
                held[step.target] = self._step(step._replace(dummy=False), operands)
        found = held[steps[-1].target] if steps and steps[-1].action is Action.LEAVE else None
        return (found[0], found[1]) if found else None

    def doublings(self, point: Point) -> Iterator[Point]:
        """2P, 4P and so on, until one is infinity."""
        place = Place("P", AFFINE)
        held: _Held = point
        while held := self._step(Step(Action.DOUBLE, place, (place,)), [held]):
            yield held[0], held[1]

    def _step(self, step: Step, operands: list[_Held]) -> _Held:
        adds = step.action in (Action.ADD, Action.UNIFIED_ADD)
        first, last = operands[0], operands[-1]
        if adds and first is None:
            return self._step(step._replace(action=Action.COPY, sources=step.sources[1:]), [last])
        if first is None or last is None:
            return first

        routine = as_job(PointOperation.of(step, self._curve, self._inversion))
        outcome = self._run(routine, *first, *(last if len(operands) > 1 else ()))
        values = outcome.values
        if not outcome.faults and (len(values) == 2 or values[2]):
            return values
        if not adds:
            return None
        # The points have one x. Where Z is 0, Y is 0 exactly if they also have one y.
        same = (first[1] == last[1]) != step.negated if outcome.faults else values[1] == 0
        return (
            self._step(Step(Action.DOUBLE, step.target, step.sources[:1]), [first])
            if same
            else None
        )
