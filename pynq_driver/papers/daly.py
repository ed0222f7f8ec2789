"""Daly et al.: affine point multiplication around a divider."""

from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.curves.checks import Point
from pynq_driver.engine.supervisor import Supervisor
from pynq_driver.scheduler import Schedule, run


def multiply(supervisor: Supervisor, curve: Curve, k: int, point: Point) -> Point | None:
    """The paper's kP: from the lowest bit up, with one division for each point operation."""
    schedule = Schedule.of(curve, [k], supervisor.core, method="binary-rl", coordinates="affine")
    return run(supervisor, schedule, [point])
