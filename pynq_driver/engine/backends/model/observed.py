"""The machine, telling of each operation that it issues. `Machine` itself pays nothing for this."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from hw.spec.isa import Slot
from hw.spec.jobs import PLAN_CYCLES, START_CYCLES, RunShape
from pynq_driver.engine.backends.model.machine import Column, Machine, _Issue


@dataclass(frozen=True)
class IssuedOp:
    """One operation that the model issued, as an observer sees it."""

    cycle: int
    """Of its issue for context 0, from the program's first bundle."""
    address: int
    lane: int
    slot: Slot
    unit: str
    """The unit's role, or "built-in"."""
    operands: tuple[Column, ...]
    result: Column | None
    done: int
    """The cycle in which its result lands, or in which WAIT lets the program go on."""


class Observer(ABC):
    """Follows the engine, with a clock of its own."""

    now = 0

    def machine(self, shape: RunShape, jobs: int, *arguments: Any) -> Machine:
        """For a group that starts now. The arguments are `Machine`'s."""
        start = self.now + PLAN_CYCLES + jobs * shape.job_words + START_CYCLES
        return _ObservedMachine(partial(self.issued, start), *arguments)

    def advance(self, cycles: int) -> None:
        self.now += cycles

    @abstractmethod
    def issued(self, start: int, operation: IssuedOp) -> None:
        """`start` is the cycle of its program's first bundle."""

    def loaded(self, index: int, words: int, entry: int, value: int) -> None:  # noqa: B027
        """The group that starts now has this as its input number `index`."""

    def wiped(self) -> None:  # noqa: B027
        """A wipe starts now."""


class _ObservedMachine(Machine):
    def __init__(self, observe: Callable[[IssuedOp], None], *arguments: Any) -> None:
        super().__init__(*arguments)
        self._observe = observe

    def _issue(self, lane: int, slot: Slot, immediate: int) -> _Issue:
        issue, core = super()._issue(lane, slot, immediate), self._core
        unit = None if slot.op.built_in else core.unit_index(slot.op, lane)
        role = "built-in" if unit is None else core.units[unit].role

        def execute(*operands: Column) -> Column | None:
            result = issue.execute(*operands)
            done = self.cycles + issue.latency
            if unit is not None and issue.target is None:
                done = self._units_free[unit]
            self._observe(
                IssuedOp(self.cycles, self.address, lane, slot, role, operands, result, done)
            )
            return result

        return replace(issue, execute=execute)
