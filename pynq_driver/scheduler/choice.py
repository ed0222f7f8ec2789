"""Picks the method, window and coordinates that take the fewest cycles for one k."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from hw.spec.core import Core
from pynq_driver.common import display
from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.formulas import routines
from pynq_driver.engine.compiler.cache import compile_routine
from pynq_driver.engine.supervisor.estimate import window_cycles
from pynq_driver.errors import InvalidProgram
from pynq_driver.scheduler.methods import METHODS
from pynq_driver.scheduler.schedule import Schedule
from pynq_driver.scheduler.steps import Action

_WINDOWS = (3, 4, 5, 6)
_PADDED = ("always-add", "unified", "ladder")
"""These only add work to `binary-lr`."""


@dataclass(frozen=True)
class Candidate:
    """One way to compute a multiple, with its predicted cycles."""

    method: str
    coordinates: str | None
    """None for the constant-time ladder, which has coordinates of its own."""
    window: int | None
    cycles: int
    reason: str
    """What the cycles are made of."""

    def __str__(self) -> str:
        window = f"window {self.window}" if self.window else ""
        return ", ".join(filter(None, (self.method, window, self.coordinates or "constant-time")))


@dataclass(frozen=True, repr=False)
class Choice:
    """Printing it shows why."""

    core: str
    candidates: tuple[Candidate, ...]
    """Fastest first."""
    unfit: int
    """How many more the core cannot hold."""

    @property
    def best(self) -> Candidate:
        return self.candidates[0]

    def _shown(self) -> list[Candidate]:
        """The best of each method, and of each system of coordinates."""
        shown = {
            min((each for each in self.candidates if getattr(each, key) == value), key=_cycles)
            for key in ("method", "coordinates")
            for value in {getattr(each, key) for each in self.candidates}
        }
        return [each for each in self.candidates if each in shown]

    def _heading(self) -> str:
        unfit = f" ({self.unfit} more do not fit)" if self.unfit else ""
        return (
            f"{self.best} takes the fewest cycles for this k on the {self.core} core, "
            f"of {len(self.candidates)} candidates{unfit}:"
        )

    def __repr__(self) -> str:
        rows = [(str(each), f"{each.cycles:,}", each.reason) for each in self._shown()]
        return f"{self._heading()}\n{display.columns(rows, 'left', 'right', 'left')}"

    def _repr_html_(self) -> str:
        rows = ((each, each.cycles, each.reason) for each in self._shown())
        return display.table(self._heading(), ("Candidate", "Cycles", "Made of"), rows)


def _cycles(candidate: Candidate) -> int:
    return candidate.cycles


def choose(
    curve: Curve,
    scalars: Sequence[int],
    core: Core,
    *,
    stored: bool,
    built_in: bool,
    window: int | None,
    coordinates: str | None,
    **options: str | None,
) -> Choice:
    """`stored` admits the methods that need the point's table, and `built_in` the keys' ladder."""
    candidates = list(_built_in(curve, scalars, core)) if built_in else []
    refusals = []
    for name, method in METHODS.items():
        if name in _PADDED or (method.stored and not stored) or len(scalars) > 1 + method.joint:
            continue
        windows = (_WINDOWS if window is None else [window]) if method.windowed else [None]
        every = ("affine",) if curve.binary else method.coordinates
        systems = every if coordinates is None else [coordinates]
        for system, width in product(systems, windows):
            schedule = Schedule.of(
                curve, scalars, core, method=name, coordinates=system, window=width, **options
            )
            try:
                candidates.append(_priced(schedule))
            except InvalidProgram as refusal:
                refusals.append(refusal)
    if not candidates:
        raise refusals[0]
    return Choice(core.name, tuple(sorted(candidates, key=_cycles)), len(refusals))


def _built_in(curve: Curve, scalars: Sequence[int], core: Core) -> Iterator[Candidate]:
    routine = routines.multiply.masked(curve)
    # A paper's own kP would run in the ladder's place, and has no price beforehand.
    if core.scalar_method is None and len(scalars) == 1 and scalars[0] >> routine.bits == 0:
        try:
            cycles = window_cycles(compile_routine(routine, core, 1), core, 1)
        except InvalidProgram:
            return
        yield Candidate("ladder", None, None, cycles, "one loop that doubles and adds side by side")


def _priced(schedule: Schedule) -> Candidate:
    cycles, parts = schedule.cycles, []
    assert cycles is not None
    for action, name in ((Action.DOUBLE, "doublings"), (Action.ADD, "additions")):
        if costs := [schedule.cycles_of(step) for step in schedule.steps if step.action is action]:
            parts.append(f"{len(costs)} {name} of {sum(costs) / len(costs):,.0f}")
    reason = ", ".join(parts) or "no doubling or addition"
    return Candidate(schedule.method, schedule.coordinates, schedule.window, cycles, reason)
