"""The `rtl` back end: the overlay's Verilog under Verilator."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from hw.spec.core import Core
from hw.spec.transfer import MEMORY_LATENCY
from overlay.errors import ToolError
from overlay.simulator import Simulator
from overlay.simulator.simulator import Storage
from overlay.simulator.watching import watched
from overlay.verilog import verilog
from pynq_driver.engine.backends.bus import Buffer, Bus, Words
from pynq_driver.engine.backends.recording import recording_to, waveform_path
from pynq_driver.errors import BackendUnavailable, HardwareError


@contextmanager
def _hardware_errors() -> Iterator[None]:
    try:
        yield
    except ToolError as error:
        raise HardwareError(str(error)) from error


def _part(path: str, core: Core) -> str:
    if unit := re.search(r"\.datapath\.unit_(\d+)\.", path):
        return core.units[int(unit[1])].role
    if block := re.search(r"\.machine\.functional\.(\w+)\.", path):
        return block[1]
    if ".datapath.memory." in path or re.search(r"\.machine\.(?!control|functional)", path):
        return "registers"
    return "sequencer" if ".sequencer." in path or ".machine.control." in path else "other"


class RtlBuffer(Buffer):
    """A piece of the simulated memory itself, with no cache in between."""

    def __init__(self, simulator: Simulator, words: int) -> None:
        self.address = simulator.allocate(words)
        self.array = simulator.view(self.address, words)
        self._owner: Simulator | None = simulator

    def flush(self) -> None:
        pass

    def invalidate(self) -> None:
        pass

    def free(self) -> None:
        if self._owner is not None:
            self._owner.free(self.address)
            self._owner = None


class RtlBus(Bus):
    """A fresh `Simulator`, made from these same arguments."""

    name = "rtl"
    simulator_type = Simulator

    def __init__(
        self,
        core: Core,
        memory_latency: int = MEMORY_LATENCY,
        *,
        source: str | None = None,
        waveform: Any = None,
        activity: bool = False,
    ) -> None:
        path = None if waveform is None else waveform_path(waveform)
        self._core, self._waveform, self.counts_activity = core, path, activity
        try:
            if activity:
                source = watched(source or verilog(core))
            self.simulator = self.simulator_type(core, memory_latency, source=source, waveform=path)
        except ToolError as error:
            raise BackendUnavailable(f"the rtl back end cannot start: {error}") from error
        self._paused = 0  # cycles since the last read or write
        self.writes: list[tuple[int, int, Words]] | None = None
        """If set to a list, it gets the last cycle, the offset and the words of each write."""

    def read(self, offset: int, count: int) -> Words:
        self._paused = 0
        with _hardware_errors(), recording_to(self._waveform):
            return self.simulator.read(offset, count)

    def write(self, offset: int, words: Words) -> None:
        self._paused = 0
        with _hardware_errors(), recording_to(self._waveform):
            self.simulator.write(offset, words)
        if self.writes is not None:
            self.writes.append((self.simulator.cycle, offset, np.array(words, np.uint32)))

    def pause(self, cycles: int) -> None:
        with _hardware_errors():
            self._paused += self.simulator.run(cycles - self._paused)

    def start_counting(self) -> None:
        with _hardware_errors():
            self.simulator.start_watching()

    def stop_counting(self) -> tuple[dict[str, int], Words]:
        with _hardware_errors():
            toggles, trace = self.simulator.stop_watching()
        parts: Counter[str] = Counter()
        for path, count in toggles.items():
            parts[_part(path, self._core)] += count
        return parts, trace

    @cached_property
    def storage(self) -> list[Storage]:
        """The design's registers and memories, if it `counts_activity`."""
        with _hardware_errors():
            return self.simulator.storage()

    def flip(self, name: str, bit: int, entry: int, after: int) -> None:
        """Invert a bit of a register or memory, once `after` more cycles have passed."""
        index = [each.name for each in self.storage].index(name)
        with _hardware_errors():
            self.simulator.flip(index, entry, bit, after)

    def allocate(self, words: int) -> Buffer:
        with _hardware_errors():
            return RtlBuffer(self.simulator, words)

    def close(self) -> None:
        with recording_to(self._waveform):
            self.simulator.close()
