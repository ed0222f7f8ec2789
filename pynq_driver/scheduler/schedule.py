"""A multiplication as the scheduler lays it out for one k."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any
from weakref import WeakKeyDictionary

from hw.spec.core import Core
from hw.spec.image_core import ImageCore
from hw.spec.isa import Op
from pynq_driver.common import display
from pynq_driver.common.arguments import one_of
from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.curves.checks import Point
from pynq_driver.crypto.curves.points import as_point
from pynq_driver.crypto.formulas.arithmetic import INVERSIONS
from pynq_driver.crypto.formulas.coordinates import COORDINATES
from pynq_driver.crypto.formulas.faults import point_of
from pynq_driver.engine.ananyi.driver import ImageDriver
from pynq_driver.engine.ananyi.program import ImageProgram
from pynq_driver.engine.compiler.link import Piece
from pynq_driver.engine.supervisor import Outcome, Supervisor
from pynq_driver.errors import InvalidArgument
from pynq_driver.scheduler.images import RESULT, ImageLayout
from pynq_driver.scheduler.layout import LOOPS, SHAPES, Layout
from pynq_driver.scheduler.methods import METHODS
from pynq_driver.scheduler.partitions import Walk, job_runner
from pynq_driver.scheduler.steps import Action, Step

WINDOWS = range(2, 9)
_DEFAULT_WINDOW = 4
_BY_BITS = ("binary-rl", "binary-lr", "unified")
_KEPT_TABLES = 16
_SHOWN_STEPS = 24
_tables: "WeakKeyDictionary[Supervisor, dict[Any, list[Point]]]" = WeakKeyDictionary()
_HOST = Supervisor()


def settle_inversion(inversion: str | None, core: Core | None) -> str:
    """Decide how to invert. By the core's unit, if it has one and nothing else is asked for."""
    if inversion is not None:
        return one_of("inversion", inversion, INVERSIONS)
    return "unit" if core is None or any(Op.TAKE in unit.ops for unit in core.units) else "fermat"


@dataclass(frozen=True, eq=False, repr=False)
class Schedule:
    """The steps that one method takes for one k, and what they cost on a core."""

    curve: Curve
    core: Core | None
    method: str
    coordinates: str
    window: int | None
    inversion: str
    shape: str
    digits: tuple[tuple[int, ...], ...]
    """Each scalar as the method reads it, lowest digit first."""
    steps: tuple[Step, ...]
    table_steps: int
    """How many of the first steps take the inputs and make a table of their multiples."""

    @classmethod
    def of(
        cls,
        curve: Curve,
        scalars: Sequence[int],
        core: Core | None,
        *,
        method: str,
        coordinates: str | None = None,
        window: int | None = None,
        inversion: str | None = None,
        shape: str | None = None,
    ) -> "Schedule":
        method = one_of("method", method, METHODS)
        chosen = METHODS[method]
        if len(scalars) > 1 and not chosen.joint:
            joint = ", ".join(name for name, each in METHODS.items() if each.joint)
            raise InvalidArgument(f"{method} cannot compute kP + lQ: choose from {joint}")
        if coordinates is None and curve.binary:
            coordinates = "affine"
        elif coordinates is None:
            coordinates = "jacobian" if "jacobian" in chosen.coordinates else chosen.coordinates[0]
        coordinates = one_of("coordinates", coordinates, COORDINATES)
        if curve.binary and coordinates != "affine":
            raise InvalidArgument(f"binary curves have only affine coordinates, not {coordinates}")
        if coordinates not in chosen.coordinates:
            raise InvalidArgument(
                f"{method} does not work in {coordinates} coordinates: "
                f"choose from {', '.join(chosen.coordinates)}"
            )
        if window is None:
            window = _DEFAULT_WINDOW if chosen.windowed else None
        elif not chosen.windowed:
            raise InvalidArgument(f"{method} has no window")
        elif not isinstance(window, int) or window not in WINDOWS:
            raise InvalidArgument(f"window is {window!r}: choose {WINDOWS[0]} to {WINDOWS[-1]}")
        # The thesis's machine has neither calls nor loops.
        shapes = ("unrolled",) if isinstance(core, ImageCore) else SHAPES
        shape = one_of("shape", shapes[0] if shape is None else shape, shapes)
        if shape in LOOPS and (method not in _BY_BITS or len(scalars) > 1):
            raise InvalidArgument(f"the shape {shape} is for kP by {', '.join(_BY_BITS)}")
        digits = tuple(tuple(chosen.digits(k, window, curve.order.bit_length())) for k in scalars)
        plan = chosen.plan(digits, coordinates, window)
        inversion = settle_inversion(inversion, core)
        options = method, coordinates, window, inversion, shape
        return cls(curve, core, *options, digits, tuple(plan.steps), plan.table_steps)

    @property
    def variable_time(self) -> bool:
        """False if every k in 1..order-1 takes the same cycles."""
        return not (METHODS[self.method].regular and self.core and self.core.constant_time)

    @property
    def counts(self) -> dict[str, int]:
        """How often each kind of step occurs."""
        return dict(Counter(step.action.value for step in self.steps))

    @property
    def cycles(self) -> int | None:
        """Predicted for the `scalar` partition, as one piece. None without a core."""
        return self._layout.cycles if self.core else None

    def cycles_of(self, step: Step) -> int:
        return self._layout.cycles_of(step)

    @cached_property
    def _layout(self) -> Layout | ImageLayout:
        if self.core is None:
            raise InvalidArgument("in software there is no core to compile for")
        if isinstance(self.core, ImageCore):
            return ImageLayout(self.steps, self.curve, self.inversion)
        return Layout(self.steps, self.curve, self.inversion, self.shape, self.core)

    def pieces(self, stored: Sequence[Point] = ()) -> Iterator[Piece]:
        if isinstance(self._layout, ImageLayout):
            raise InvalidArgument("the ananyi core takes a schedule's images, not its pieces")
        return self._layout.pieces(stored)

    def images(self, *points: Point, use_register: bool = True) -> Iterator[ImageProgram]:
        """Give the programs for the `ananyi` core, each made when it is asked for.

        They multiply these points, one for each scalar, or else the generator. Without
        `use_register`, every value goes through the memory.
        """
        if not isinstance(self.core, ImageCore):
            raise InvalidArgument("only a schedule for the ananyi core has memory images")
        curve, wanted = self.curve, len(self.digits)
        given = [as_point(curve, point) for point in points] or [curve.generator] * wanted
        if len(given) != wanted:
            raise InvalidArgument(f"the schedule takes {wanted} point(s), not {len(given)}")
        needed = _stored_needed(self.steps)
        stored = _stored(_HOST, "software", self, given[0], needed) if needed else []
        layout = ImageLayout(self.steps, curve, self.inversion, use_register=use_register)
        return layout.programs(given, stored)

    def __repr__(self) -> str:
        window = f", window {self.window}" if self.window else ""
        timing = "time depends on k" if self.variable_time else "the same cycles for any k"
        return (
            f"<Schedule: {self.method}{window}, {self.coordinates}, "
            f"{len(self.steps)} steps, {timing}>"
        )

    def _repr_html_(self) -> str:
        steps = [str(step) for step in self.steps]
        if len(steps) > _SHOWN_STEPS:
            steps[_SHOWN_STEPS - 1 : -1] = [f"({len(steps) - _SHOWN_STEPS:,} more)"]
        cycles: int | str | None
        try:
            cycles = self.cycles
        except InvalidArgument as refusal:
            cycles = str(refusal)
        return display.facts(
            f"Schedule of {self.method}, in {self.coordinates} coordinates",
            {
                "Window": self.window,
                "Steps": "; ".join(steps) or "none: the result is infinity",
                "Counts": ", ".join(f"{count} {name}" for name, count in self.counts.items())
                or None,
                "Predicted cycles": cycles,
                "Time depends on k": self.variable_time,
            },
        )


def run(
    supervisor: Supervisor, schedule: Schedule, points: Sequence[Point], partition: str = "scalar"
) -> Point | None:
    """The schedule's result on these points, which lie on its curve. None is infinity."""
    steps = schedule.steps
    walk = Walk(job_runner(supervisor, partition), schedule.curve, schedule.inversion)
    with supervisor.call() as tally:
        on_core = supervisor.coprocessor is not None and not tally.redoing
        tally.used_software |= not on_core or partition == "software"
        needed = _stored_needed(steps)
        stored = _stored(supervisor, partition, schedule, points[0], needed) if needed else []
        if steps and partition == "scalar" and on_core and len(stored) >= needed:
            outcome = _on_core(supervisor, schedule, points, stored)
            if outcome and not outcome.faults:
                return point_of(*outcome)
        # An exceptional case has spoiled that run, if there was one: go again, step by step.
        return walk.result(steps, points, stored)


def _on_core(
    supervisor: Supervisor, schedule: Schedule, points: Sequence[Point], stored: Sequence[Point]
) -> Outcome | None:
    if isinstance(driver := supervisor.coprocessor, ImageDriver):
        assert isinstance(schedule._layout, ImageLayout)
        saved = driver.run_images(schedule._layout.programs(points, stored), supervisor.tally)
        return Outcome(0, tuple(saved[name] for name in RESULT)) if saved else None
    inputs = [] if stored else [value for point in points for value in point]
    return supervisor.run_pieces(schedule.pieces(stored), inputs)


def _stored_needed(steps: Sequence[Step]) -> int:
    return max((step.power + 1 for step in steps if step.action is Action.RECALL), default=0)


def _stored(
    supervisor: Supervisor, partition: str, schedule: Schedule, point: Point, needed: int
) -> list[Point]:
    """P, 2P, 4P and so on: `needed` or more of them, unless they end in infinity."""
    curve, inversion = schedule.curve, schedule.inversion
    # The generator's are public constants of the curve, like the table that signing uses.
    if point == curve.generator or partition == "software":
        supervisor, partition, inversion = _HOST, "software", "unit"
    walk = Walk(job_runner(supervisor, partition), curve, inversion)
    tables = _tables.setdefault(supervisor, {})
    table = tables.pop((curve, point), None) or [point]
    needed = max(needed, curve.order.bit_length())
    table = [*table, *islice(walk.doublings(table[-1]), max(needed - len(table), 0))]
    tables[curve, point] = table
    for oldest in list(tables)[:-_KEPT_TABLES]:
        tables.pop(oldest, None)
    return table
