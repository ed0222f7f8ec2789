"""The machine, telling of each operation that it issues. `Machine` itself pays nothing for this."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from hw.spec.isa import Slot
from pynq_driver.backends.model.machine import Column, Machine, _Issue


@dataclass(frozen=True)
class Operation:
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


class ObservedMachine(Machine):
    def __init__(self, observe: Callable[[Operation], None], *arguments: Any) -> None:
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
                Operation(self.cycles, self.address, lane, slot, role, operands, result, done)
            )
            return result

        return replace(issue, execute=execute)
