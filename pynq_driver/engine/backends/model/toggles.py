"""The model's switching activity: the bits that change in its registers and its units' operands."""

import heapq
from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import count

import numpy as np

from hw.spec.core import Core
from hw.spec.jobs import PLAN_CYCLES
from hw.spec.unit import READ_CYCLES
from pynq_driver.engine.backends.bus import Words
from pynq_driver.engine.backends.model.observed import IssuedOp, Observer


class Toggles(Observer):
    """Counts the bits that change in the model's registers and operands.

    Each unit holds its last operands, which are zero when counting starts and after a wipe.

    The model has no pipeline stages, so nothing changes between an operand and its result.
    """

    def __init__(self, core: Core, registers: Sequence[int]) -> None:
        self._core = core
        self._held: dict[tuple[str, Hashable], int] = {
            ("registers", entry): value for entry, value in enumerate(registers)
        }
        self._due: list[tuple[int, int, str, Hashable, int]] = []
        self._order = count()
        self._parts: Counter[str] = Counter()
        self._trace: list[Words] = []
        self.operations: list[tuple[int, IssuedOp]] | None = None
        """If set to a list, it gets each operation and the cycle of its program's first bundle."""

    def loaded(self, index: int, words: int, entry: int, value: int) -> None:
        self._set(self.now + PLAN_CYCLES + (index + 1) * words, "registers", entry, value)

    def wiped(self) -> None:
        """A register in each cycle. What was still on its way is dropped."""
        self._due.clear()
        for part, place in self._held:
            self._set(self.now + (place if isinstance(place, int) else 0), part, place, 0)

    def advance(self, cycles: int) -> None:
        changes, due = np.zeros(cycles, np.uint32), self._due
        while due and due[0][0] < self.now + cycles:
            cycle, _, part, place, value = heapq.heappop(due)
            changed = (int(value) ^ self._held.get((part, place), 0)).bit_count()
            self._held[part, place] = int(value)
            self._parts[part] += changed
            changes[cycle - self.now] += changed
        self._trace.append(changes)
        super().advance(cycles)

    def totals(self) -> tuple[dict[str, int], Words]:
        """The changes in each part, and in each cycle."""
        return self._parts, np.concatenate([np.zeros(0, np.uint32), *self._trace])

    def issued(self, start: int, operation: IssuedOp) -> None:
        if self.operations is not None:
            self.operations.append((start, operation))
        slot, registers = operation.slot, self._core.registers
        part = "other" if slot.op.built_in else operation.unit
        for name, column in zip(slot.op.fields.lstrip("d"), operation.operands, strict=True):
            for cycle, value in enumerate(column, start + operation.cycle + READ_CYCLES):
                self._set(cycle, part, (operation.lane, name), value)
        for context, value in enumerate(operation.result or ()):
            entry = context * registers + slot.d % registers
            self._set(start + operation.done + context, "registers", entry, value)

    def _set(self, cycle: int, part: str, place: Hashable, value: int) -> None:
        heapq.heappush(self._due, (cycle, next(self._order), part, place, value))
