"""Switching activity in simulation: a stand-in for energy, not a measurement of it."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakSet

import numpy as np

from pynq_driver.common.display import facts
from pynq_driver.engine.backends.bus import Words
from pynq_driver.engine.supervisor.supervisor import Supervisor
from pynq_driver.errors import InvalidArgument

COUNTED = {
    "rtl": "the Verilog's flip-flops and memories",
    "model": "the model's registers and operands",
}
"""Where each back end counts bit changes."""

_counting: "WeakSet[Any]" = WeakSet()


@dataclass
class Activity:
    """Changes of stored bits. Logic, glitches, the clock and leakage are left out."""

    backend: str
    """`rtl` counts every flip-flop and memory, and `model` only registers and operands."""
    by_part: dict[str, int] = field(default_factory=dict)
    """For each unit by its role, and for "registers", "sequencer" and "other"."""
    trace: Words = field(default_factory=lambda: np.zeros(0, np.uint32), repr=False)
    """The changes in each cycle. On `rtl` the bus transfers take cycles too."""

    @property
    def toggles(self) -> int:
        return sum(self.by_part.values())

    def __str__(self) -> str:
        parts = ", ".join(f"{part} {count:,}" for part, count in self.by_part.items())
        return (
            f"{self.toggles:,} simulated bit changes in {COUNTED[self.backend]} "
            f"in {len(self.trace):,} cycles, a stand-in for energy ({parts})"
        )

    def _repr_html_(self) -> str:
        counts = {"cycles": len(self.trace), "all changes": self.toggles, **self.by_part}
        return facts(f"Simulated bit changes in {COUNTED[self.backend]}", counts)


@contextmanager
def measure(supervisor: Supervisor) -> Iterator[Activity]:
    """Count what the core does inside the block. The result is filled in when the block ends."""
    bus: Any = supervisor.coprocessor and supervisor.coprocessor.bus
    if bus is None or not getattr(bus, "counts_activity", False):
        raise InvalidArgument(
            'counting activity needs connect("best", activity=True), or "rtl" or "model"'
        )
    if bus in _counting:
        raise InvalidArgument("this device's activity is already being counted")
    activity = Activity(bus.name)
    bus.start_counting()
    _counting.add(bus)
    try:
        yield activity
    finally:
        _counting.discard(bus)
        parts, activity.trace = bus.stop_counting()
        activity.by_part = dict(Counter(parts).most_common())
