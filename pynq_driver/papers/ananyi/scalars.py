"""Point multiplication as in the thesis: the scheduler makes a program for each k."""

from collections.abc import Sequence

from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.curves.checks import Point
from pynq_driver.engine.supervisor import Supervisor
from pynq_driver.scheduler import Schedule, run


def multiply(supervisor: Supervisor, curve: Curve, k: int, point: Point) -> Point | None:
    """Compute k * point by the thesis's method."""
    return _sum_of_multiples(supervisor, curve, [k], [point])


def combine(
    supervisor: Supervisor, curve: Curve, k: int, first: Point, other: int, second: Point
) -> Point | None:
    """k * first + other * second."""
    return _sum_of_multiples(supervisor, curve, [k, other], [first, second])


def _sum_of_multiples(
    supervisor: Supervisor, curve: Curve, scalars: Sequence[int], points: Sequence[Point]
) -> Point | None:
    schedule = Schedule.of(curve, scalars, supervisor.core, method="naf", coordinates="mixed")
    return run(supervisor, schedule, points)
