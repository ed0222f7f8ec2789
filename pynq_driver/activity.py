"""Switching activity in simulation: a stand-in for energy, not a measurement of it."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hw.spec.core import Core
from pynq_driver.backends.bus import Words
from pynq_driver.errors import InvalidArgument


@dataclass
class Activity:
    """Changes of flip-flop and memory bits. Logic, glitches, the clock and leakage are left out."""

    by_part: dict[str, int] = field(default_factory=dict)
    """For each unit by its role, and for "registers", "sequencer" and "other"."""
    trace: Words = field(default_factory=lambda: np.zeros(0, np.uint32), repr=False)
    """The changes in each cycle, those of the bus transfers included."""

    @property
    def toggles(self) -> int:
        return sum(self.by_part.values())

    def __str__(self) -> str:
        parts = ", ".join(f"{part} {count:,}" for part, count in self.by_part.items())
        return (
            f"{self.toggles:,} simulated bit changes in {len(self.trace):,} cycles, "
            f"a stand-in for energy ({parts})"
        )


@contextmanager
def measure(supervisor: Any) -> Iterator[Activity]:
    """Count what the core does inside the block. The result is filled in when the block ends."""
    bus = getattr(supervisor, "bus", None)
    if bus is None or not getattr(bus, "counts_activity", False):
        raise InvalidArgument('counting activity needs connect("rtl", activity=True)')
    activity, core = Activity(), supervisor.core
    bus.simulator.start_watching()
    try:
        yield activity
    finally:
        toggles, activity.trace = bus.simulator.stop_watching()
        parts: Counter[str] = Counter()
        for path, count in toggles.items():
            parts[_part(path, core)] += count
        activity.by_part = dict(parts.most_common())


def _part(path: str, core: Core) -> str:
    if unit := re.search(r"\.datapath\.unit_(\d+)\.", path):
        return core.units[int(unit[1])].role
    if ".datapath.memory." in path:
        return "registers"
    return "sequencer" if ".sequencer." in path else "other"
