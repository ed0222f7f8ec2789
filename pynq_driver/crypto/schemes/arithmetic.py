"""Arithmetic on points and scalars, each operation as one job. None stands for infinity."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from hw.spec.polynomials import field_size
from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.curves.checks import Point
from pynq_driver.crypto.formulas.faults import Fault, fault_error, point_of
from pynq_driver.crypto.formulas.formula import value_bits
from pynq_driver.crypto.schemes.blinding import secret_stage
from pynq_driver.crypto.schemes.columns import unpack_pair
from pynq_driver.crypto.schemes.operation import Operation, Steps, disagreement, errors_of
from pynq_driver.crypto.schemes.runner import Runner
from pynq_driver.crypto.schemes.stage import Stage
from pynq_driver.engine.compiler.routine import Routine
from pynq_driver.engine.supervisor import Tally


def point_routines() -> Any:
    """Import `formulas.routines`, which brings the tracer, and so is slow on the board."""
    from pynq_driver.crypto.formulas import routines

    return routines


class _PointJob(Operation):
    """One job whose result is a point of the curve, or infinity."""

    def __init__(self, runner: Runner, curve: Curve, stage: Stage) -> None:
        super().__init__(runner, twice=runner.verify_results)
        self._curve, self._stage = curve, stage

    def steps(self, rows: Sequence[Any], tally: Tally) -> Steps:
        packed, faults = self._stage.outputs((yield self._stage.jobs()))
        point = point_of(faults.get(0, 0), unpack_pair(packed))
        if point is not None and not self._curve.contains(point):
            raise fault_error(faults.get(0, Fault.CORRUPT))
        return [point], {}


class _ScalarJob(Operation):
    """One job whose result is a number."""

    def __init__(self, runner: Runner, stage: Stage) -> None:
        super().__init__(runner, twice=runner.verify_results)
        self._stage = stage

    def steps(self, rows: Sequence[Any], tally: Tally) -> Steps:
        scalar, faults = self._stage.outputs((yield self._stage.jobs()))
        return [int.from_bytes(scalar, "big")], errors_of(faults)


def scalar_from(runner: Runner, curve: Curve, routine: Routine, *inputs: int) -> int:
    """Run a routine that gives one number modulo the order."""
    return _ScalarJob(runner, Stage(routine, inputs, [], curve.order_bytes, curve.order)).one(b"")


def add(runner: Runner, curve: Curve, first: Point, second: Point) -> Point | None:
    """Add two points of the curve."""
    routine, sizes = point_routines().add_points(curve), (curve.field_bytes, field_size(curve.p))
    return _PointJob(runner, curve, Stage(routine, (*first, *second), [], *sizes)).one(b"")


def multiply(runner: Runner, curve: Curve, k: int, point: Point) -> Point | None:
    """Multiply any point of the curve by any k from 0 up."""
    bits = value_bits(curve)
    if not k >> bits:
        return _multiple(runner, curve, k, point)
    with runner.supervisor.call():
        if curve.cofactor == 1:
            k = _fold(runner, curve, k)
        else:
            # The core folds by the generator's order, which need not be this point's.
            points = curve.cofactor * curve.order
            k %= points
            if k >> bits:
                # A curve can have a few more points than a value can count.
                k, point = points - k, curve.negate(point)
        return _multiple(runner, curve, k, point)


def _fold(runner: Runner, curve: Curve, k: int) -> int:
    """Reduce a scalar that is longer than a job's values, by Horner's rule."""
    routine = point_routines().fold_scalar(curve)
    size = routine.bits // 8
    octets = k.to_bytes(-(-k.bit_length() // (8 * size)) * size, "big")
    folded, *rest = (
        int.from_bytes(octets[at : at + size], "big") for at in range(0, len(octets), size)
    )
    for digit in rest:
        folded = scalar_from(runner, curve, routine, folded, digit)
    return folded


def _multiple(runner: Runner, curve: Curve, k: int, point: Point) -> Point | None:
    sizes = curve.field_bytes, field_size(curve.p)
    stage = secret_stage(runner, point_routines().multiply, curve, (k, *point), [], *sizes)
    return _PointJob(runner, curve, stage).one(b"")


def checked_point(runner: Runner, curve: Curve, work: Callable[[], Point | None]) -> Point | None:
    """Run `work`, such as a scheduled multiplication, under the checks that `multiply` has."""

    def checked() -> Point | None:
        point = work()
        if point is not None and not curve.contains(point):
            raise fault_error(Fault.CORRUPT)
        if runner.verify_results:
            runner.supervisor.reload(runner.supervisor.tally)
            if work() != point:
                raise disagreement()
        return point

    return runner.supervisor.guarded(checked)
