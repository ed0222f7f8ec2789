"""A plan on the `ananyi` core: the scheduler of the thesis's section 4.3.1."""

from collections import Counter
from collections.abc import Iterator, Sequence

from hw.spec.ananyi.microprogram import STOP_PHASES, cycles_of
from hw.spec.units.ananyi import longest_inversion
from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.curves.checks import Point
from pynq_driver.engine.ananyi.code import ImageCode, arrange
from pynq_driver.engine.ananyi.formula import formula_of
from pynq_driver.engine.ananyi.program import (
    ImageProgram,
    Packer,
    Passage,
    ValueArea,
    instruction_cycles,
)
from pynq_driver.errors import InvalidProgram
from pynq_driver.scheduler.operations import PointOperation, as_job
from pynq_driver.scheduler.steps import Action, Place, Step

RESULT = ("x", "y")
"""The names under which the last program saves the result."""
_COORDINATES = ("X", "Y", "Z", "ZZ", "ZZZ")
_FROM_THE_HOST = (Action.ENTER, Action.RECALL)


class ImageLayout:
    """The steps, unrolled for one k, as programs that fit the main memory.

    Each point has a room in the memory. If there are more points than rooms, as with a wide
    window, the supervisor holds those that were used longest ago.
    """

    def __init__(
        self, steps: Sequence[Step], curve: Curve, inversion: str, *, use_register: bool = True
    ) -> None:
        self._steps = steps
        self._codes = {
            step: _code(step, curve, inversion, use_register)
            for step in dict.fromkeys(steps)
            if step.action not in _FROM_THE_HOST
        }
        self._rooms: list[list[int]] = []
        if not self._codes:
            return
        self._area = ValueArea(list(self._codes.values()))
        places = {place for step in self._codes for place in _places(step)}
        size = max(place.system.size for place in places)
        rooms = min(len(places), self._area.spare // size)
        if rooms < (needed := max(len(_places(step)) for step in self._codes)):
            raise InvalidProgram(
                f"a step works on {needed} points of {size} coordinates, and on {curve.name} the "
                f"ananyi core's memory has room for {rooms}: choose other coordinates"
            )
        self._rooms = [self._area.take(size) for _ in range(rooms)]

    def cycles_of(self, step: Step) -> int:
        """A step's cycles, with each inversion at its longest."""
        if step.action in _FROM_THE_HOST:
            return 0
        words = self._passage(step, dict(zip(_places(step), self._rooms, strict=False))).words
        return sum(instruction_cycles(word, longest_inversion(self._area.prime)) for word in words)

    @property
    def cycles(self) -> int:
        """For all the steps, if they are one program. Each further program adds a STOP."""
        steps = sum(uses * self.cycles_of(step) for step, uses in Counter(self._steps).items())
        return steps + cycles_of(STOP_PHASES)

    def programs(
        self, points: Sequence[Point], stored: Sequence[Point] = ()
    ) -> Iterator[ImageProgram]:
        """Make each program when it is asked for. A plain infinity takes none."""
        if not self._steps or self._steps[-1].action is not Action.LEAVE:
            return
        packer, inputs = Packer(self._area), iter(points)
        tenants, passages = _Tenants(self._rooms), dict[tuple[object, ...], Passage]()
        for step in self._steps:
            if step.action in _FROM_THE_HOST:
                point = next(inputs) if step.action is Action.ENTER else stored[step.power]
                tenants.give(step.target, point)
                continue
            yield from packer.transfer(*tenants.admit(step))
            key = (step, *(tenants.rooms[place][0] for place in _places(step)))
            if key not in passages:
                passages[key] = self._passage(step, tenants.rooms)
            yield from packer.append(passages[key])
        yield packer.finish(dict(zip(RESULT, tenants.rooms[self._steps[-1].target], strict=False)))

    def _passage(self, step: Step, rooms: dict[Place, list[int]]) -> Passage:
        held = {place: _coordinates(place, rooms[place]) for place in _places(step)}
        inputs = [at for place in step.sources for at in held[place].values()]
        results = list(held[step.target].values())[: 2 if step.action is Action.LEAVE else None]
        names = {at: name for each in held.values() for name, at in each.items()}
        words = self._area.encode(self._codes[step], inputs, results)
        return Passage(str(step), words, self._area.names | names)


class _Tenants:
    """Which points are in the memory, and which the supervisor holds."""

    def __init__(self, rooms: Sequence[list[int]]) -> None:
        self._free = list(reversed(rooms))
        self.rooms: dict[Place, list[int]] = {}
        """The point that was used longest ago comes first."""
        self._held: dict[Place, Sequence[int | str]] = {}

    def give(self, place: Place, point: Point) -> None:
        self._held[place] = (*point, *[1] * (place.system.size - 2))
        if place in self.rooms:
            self._free.append(self.rooms.pop(place))

    def admit(self, step: Step) -> tuple[dict[str, int], dict[int, int | str]]:
        """Find a room for each of a step's points. Returns the saves and loads that this takes."""
        saves: dict[str, int] = {}
        loads: dict[int, int | str] = {}
        for place in (places := _places(step)):
            if place in self.rooms:
                self.rooms[place] = self.rooms.pop(place)
                continue
            if not self._free:
                leaving = next(each for each in self.rooms if each not in places)
                self._free.append(self.rooms.pop(leaving))
                if leaving not in self._held:
                    saves |= (saved := _coordinates(leaving, self._free[-1]))
                    self._held[leaving] = list(saved)
            self.rooms[place] = self._free.pop()
            if place in step.sources:
                loads.update(zip(self.rooms[place], self._held[place], strict=False))
        self._held.pop(step.target, None)
        return saves, loads


def _places(step: Step) -> tuple[Place, ...]:
    return tuple(dict.fromkeys((*step.sources, step.target)))


def _coordinates(place: Place, room: list[int]) -> dict[str, int]:
    names = (f"{place.name}.{coordinate}" for coordinate in _COORDINATES[: place.system.size])
    return dict(zip(names, room, strict=False))


def _code(step: Step, curve: Curve, inversion: str, use_register: bool) -> ImageCode:
    formula = formula_of(as_job(PointOperation.of(step, curve, inversion)))
    inputs = [(place, index) for place in step.sources for index in range(place.system.size)]
    results = [(step.target, index) for index in range(len(formula.results) - formula.watches)]
    aliases = [inputs.index(result) if result in inputs else None for result in results]
    return arrange(formula, (*aliases, *[len(inputs)] * formula.watches), use_register)
