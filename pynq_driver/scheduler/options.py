"""From what a caller asks for to a schedule and its result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from hw.spec.core import Core
from pynq_driver.common.arguments import one_of
from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.curves.checks import Point
from pynq_driver.engine.supervisor import Supervisor
from pynq_driver.errors import InvalidArgument
from pynq_driver.scheduler.choice import Choice, choose
from pynq_driver.scheduler.layout import LOOPS, SHAPES
from pynq_driver.scheduler.methods import METHODS
from pynq_driver.scheduler.partitions import PARTITIONS
from pynq_driver.scheduler.schedule import Schedule, run

Terms = Sequence[tuple[int, Point | None]]
"""Scalars with their points. The result is the sum of their products."""


@dataclass(frozen=True)
class Options:
    """The method, coordinates and partition that a caller asked for.

    None is an option that was not given.
    """

    method: str | None = None
    coordinates: str | None = None
    partition: str | None = None
    window: int | None = None
    inversion: str | None = None
    shape: str | None = None

    def __post_init__(self) -> None:
        if self._partition != "scalar" and self.shape is not None:
            raise InvalidArgument("shape applies only to the scalar partition")

    def run(self, supervisor: Supervisor, curve: Curve, terms: Terms) -> Point | None:
        """Compute the sum of the terms' products by their schedule."""
        points = [point or curve.generator for _, point in terms]
        return run(
            supervisor, self.schedule(curve, terms, supervisor.core), points, self._partition
        )

    @property
    def is_built_in(self) -> bool:
        """Whether settled options ask for the constant-time ladder that keys use."""
        return self.method == "ladder" and self._admit_built_in

    def schedule(self, curve: Curve, terms: Terms, core: Core | None) -> Schedule:
        options = self.settled(curve, terms, core, built_in=False)
        assert options.method is not None
        return Schedule.of(
            curve,
            _scalars(terms),
            core,
            method=options.method,
            coordinates=options.coordinates,
            window=options.window,
            inversion=options.inversion,
            shape=options.shape,
        )

    def choice(self, curve: Curve, terms: Terms, core: Core, built_in: bool = True) -> Choice:
        if self.method is not None:
            one_of("method", self.method, ["auto"])
        if self.shape is not None and one_of("shape", self.shape, SHAPES) in LOOPS:
            raise InvalidArgument("a method can be chosen only for the shapes calls and unrolled")
        return choose(
            curve,
            _scalars(terms),
            core,
            stored=terms[0][1] == curve.generator,
            built_in=built_in and self._admit_built_in,
            window=self.window,
            coordinates=self.coordinates,
            inversion=self.inversion,
        )

    @property
    def _partition(self) -> str:
        partition = "scalar" if self.partition is None else self.partition
        return one_of("partition", partition, PARTITIONS)

    @property
    def _admit_built_in(self) -> bool:
        """Whether, the method aside, they ask for nothing that the keys' ladder lacks."""
        others = self.coordinates, self.window, self.inversion, self.shape
        return self._partition == "scalar" and all(option is None for option in others)

    def settled(
        self, curve: Curve, terms: Terms, core: Core | None, built_in: bool = True
    ) -> "Options":
        """The same, with a method that `Schedule` knows."""
        if self.method is None:
            ladder = len(terms) == 1 and self.coordinates != "mixed" and self.shape is None
            default = "ladder" if ladder else "binary-lr"
            return replace(self, method=default if self.window is None else "wnaf")
        method = one_of("method", self.method, [*METHODS, "auto"])
        if method != "auto":
            return replace(self, method=method)
        if core is None:
            return replace(self, method="wnaf")  # the fewest operations, with no timing to go by
        best = self.choice(curve, terms, core, built_in).best
        return replace(self, method=best.method, coordinates=best.coordinates, window=best.window)


def _scalars(terms: Terms) -> list[int]:
    return [k if point else 0 for k, point in terms]
