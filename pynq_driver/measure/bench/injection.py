"""The simulated Verilog, with one stored bit flipped while it runs."""

import random
import re
from collections import defaultdict
from typing import Any

import numpy as np

from hw.spec.core import Core
from overlay.simulator.simulator import Storage
from pynq_driver.engine.backends.rtl import RtlBus

RESIDENT = {
    "programs": r"\.sequencer\.memory\.(word_\d+|successors)$",
    "tables": r"\.table\.word_\d+$",
    "moduli": r"\.unit_\d+\.(moduli_\d+|minuends_\d+|modulus|modes_\d+|plans_\d+|numerator)$",
}
"""What the host loads once, so that a flip there stays."""
_WIDEST_CONTROL = 32
_OTHER_PARTS = {
    "registers": r"\.datapath\.memory\.",
    "job and result windows": r"\.windows\.",
    "AXI ports": r"shell\.(master|slave)\.",
    "engine and control": r"\.(engine|control)\.",
}


def _part(storage: Storage, core: Core) -> str:
    for part, pattern in (RESIDENT | _OTHER_PARTS).items():
        if re.search(pattern, storage.name):
            return part
    unit = re.search(r"\.unit_(\d+)\.", storage.name)
    return core.units[int(unit[1])].role if unit else "sequencer and built-in operations"


class FaultyBus(RtlBus):
    """The `rtl` back end, with a way to flip one stored bit while it runs."""

    def __init__(self, core: Core) -> None:
        super().__init__(core, activity=True)
        self._storage = self.simulator.storage()
        self.parts: dict[str, list[int]] = defaultdict(list)
        for index, storage in enumerate(self._storage):
            self.parts[_part(storage, core)].append(index)
        self.running_cycles = 0
        """Those in which the host waited for the core."""
        self.struck: str | None = None
        self._plan: tuple[int, str, random.Random] | None = None

    def arm(self, after_cycles: int, part: str, draw: random.Random) -> None:
        self._plan, self.struck = (self.running_cycles + after_cycles, part, draw), None

    def pause(self, cycles: int) -> None:
        began = self.simulator.cycle
        if self._plan and (due := self._plan[0] - self.running_cycles) < cycles:
            super().pause(due)
            if self.simulator.cycle - began >= due:
                self._strike(*self._plan[1:])
        super().pause(cycles)
        self.running_cycles += self.simulator.cycle - began

    def _strike(self, part: str, draw: random.Random) -> None:
        """Every live bit of the part is as likely."""
        live = {index: self._live_bits(index) for index in self.parts[part]}
        (index,) = draw.choices(list(live), [bits.sum() for bits in live.values()])
        (entry,) = draw.choices(range(len(live[index])), live[index].tolist())
        bit = draw.randrange(live[index][entry])
        self.simulator.flip(index, entry, bit)
        self._plan, self.struck = None, f"{self._storage[index].name}[{entry}], bit {bit}"

    def _live_bits(self, index: int) -> Any:
        """For each entry: all of a narrow register, and of the rest the bytes that hold a value."""
        width, rows = self._storage[index].width, self.simulator.peek(index)
        if len(rows) == 1 and width <= _WIDEST_CONTROL:
            return np.array([width])
        return np.minimum(width, 8 * ((rows != 0) * np.arange(1, rows.shape[1] + 1)).max(axis=1))
