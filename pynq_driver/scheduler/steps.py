"""Point operations on named places: what a scalar method is made of, before any core is chosen."""

from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from pynq_driver.crypto.formulas.coordinates import AFFINE, System


class Action(str, Enum):
    """What a step does."""

    ENTER = "enter"
    """The job's next input point."""
    RECALL = "recall"
    """2^power times the input point, from its stored table."""
    COPY = "copy"
    DOUBLE = "double"
    ADD = "add"
    UNIFIED_DOUBLE = "unified double"
    UNIFIED_ADD = "unified add"
    LEAVE = "leave"
    """The job's result, made affine."""


class Place(NamedTuple):
    """Room for one point."""

    name: str
    system: System


class Step(NamedTuple):
    """One point operation of a schedule."""

    action: Action
    target: Place
    sources: tuple[Place, ...] = ()
    negated: bool = False
    """Whether the last source counts as its negative."""
    dummy: bool = False
    """Its result is not needed, so an exceptional case in it does not matter."""
    power: int = 0

    def __repr__(self) -> str:
        names = [source.name for source in self.sources] or [""]
        first, last, sign = names[0], names[-1], "-" if self.negated else "+"
        doubling, addition = f"2 {first}", f"{first} {sign} {last}"
        value = {
            Action.ENTER: "input",
            Action.RECALL: f"stored 2^{self.power} P",
            Action.COPY: f"{sign}{last}".lstrip("+"),
            Action.DOUBLE: doubling,
            Action.UNIFIED_DOUBLE: doubling,
            Action.ADD: addition,
            Action.UNIFIED_ADD: addition,
            Action.LEAVE: f"affine {last}",
        }[self.action]
        return f"{self.target.name} = {value}{' (dummy)' if self.dummy else ''}"


@dataclass
class Plan:
    """Steps in order. It leaves out any whose operand is known to be infinity."""

    total: System
    addend: System
    steps: list[Step] = field(default_factory=list)
    table_steps: int = 0
    """How many of the first steps take the inputs and make a table of their multiples."""
    _finite: set[Place] = field(default_factory=set)

    def append(self, step: Step) -> Place:
        self.steps.append(step)
        self._finite.add(step.target)
        return step.target

    def enter(self, name: str) -> Place:
        return self.append(Step(Action.ENTER, Place(name, self.addend)))

    def recall(self, power: int) -> Place:
        return self.append(Step(Action.RECALL, Place("T", AFFINE), power=power))

    def copy(self, target: Place, source: Place) -> None:
        self.append(Step(Action.COPY, target, (source,)))

    def double(self, place: Place) -> None:
        if place in self._finite:
            self.append(Step(Action.DOUBLE, place, (place,)))

    def add(self, place: Place, addend: Place, negated: bool = False) -> None:
        if place in self._finite:
            self.append(Step(Action.ADD, place, (place, addend), negated))
        else:
            self.append(Step(Action.COPY, place, (addend,), negated))

    def leave(self, place: Place) -> None:
        """Without this step, the result is infinity."""
        if place in self._finite:
            self.append(Step(Action.LEAVE, place, (place,)))
