"""From what a caller asks for to a schedule and its result."""

from collections.abc import Sequence
from dataclasses import dataclass

from hw.spec.core import Core
from pynq_driver.curves import Curve
from pynq_driver.curves.checks import Point
from pynq_driver.errors import InvalidArgument
from pynq_driver.scheduler.partitions import PARTITIONS
from pynq_driver.scheduler.schedule import Schedule, one_of, run
from pynq_driver.supervisor import Supervisor


@dataclass(frozen=True)
class Options:
    method: str | None = None
    coordinates: str | None = None
    partition: str | None = None
    window: int | None = None
    inversion: str | None = None
    shape: str | None = None

    @property
    def built_in(self) -> bool:
        """Whether they ask for no more than the constant-time ladder that keys use."""
        return (
            self.method in (None, "ladder")
            and self.partition in (None, "scalar")
            and (self.coordinates, self.window, self.inversion, self.shape) == (None,) * 4
        )

    def schedule(self, curve: Curve, scalars: Sequence[int], core: Core | None) -> Schedule:
        default = "ladder" if len(scalars) == 1 and self.coordinates != "mixed" else "binary-lr"
        return Schedule.of(
            curve,
            scalars,
            core,
            method=default if self.method is None else self.method,
            coordinates=self.coordinates,
            window=self.window,
            inversion=self.inversion,
            shape=self.shape,
        )

    def run(
        self, supervisor: Supervisor, curve: Curve, terms: Sequence[tuple[int, Point | None]]
    ) -> Point | None:
        """The sum of each k times its point."""
        partition = "scalar" if self.partition is None else self.partition
        partition = one_of("partition", partition, PARTITIONS)
        if self.shape is not None and partition != "scalar":
            raise InvalidArgument("shape applies only to the scalar partition")
        scalars = [k if point else 0 for k, point in terms]
        points = [point or curve.generator for _, point in terms]
        return run(supervisor, self.schedule(curve, scalars, supervisor.core), points, partition)
