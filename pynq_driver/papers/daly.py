"""Daly et al.: affine point multiplication around a divider."""

from pynq_driver.curves import Curve
from pynq_driver.curves.checks import Point
from pynq_driver.scheduler import Schedule, run
from pynq_driver.supervisor import Supervisor


def multiply(supervisor: Supervisor, curve: Curve, k: int, point: Point) -> Point | None:
    """The paper's kP: from the lowest bit up, with one division for each point operation."""
    schedule = Schedule.of(curve, [k], supervisor.core, method="binary-rl", coordinates="affine")
    return run(supervisor, schedule, [point])
