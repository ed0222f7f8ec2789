"""The Python side of the harness."""

import ctypes
import os
import re
import threading
import weakref
from collections.abc import Sequence
from ctypes import c_bool, c_char_p, c_uint32, c_uint64, c_void_p
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from hw.spec import registers
from hw.spec.core import Core
from hw.spec.transfer import MEMORY_LATENCY
from overlay.errors import ToolError
from overlay.simulator.build import build_library
from overlay.simulator.pages import Pages
from overlay.simulator.watching import BEHIND_PORT
from overlay.verilog import module_name, verilog

Words: TypeAlias = "np.ndarray[tuple[int, ...], np.dtype[np.uint32]]"

_MEMORY_WORDS = 1 << 24
_PATIENCE = 20_000
"""Cycles that an access may go unanswered: many times the longest wipe."""
_SLICE = 4096
"""Cycles run between returns to Python, where Ctrl-C takes effect."""
_NUMBERED_NAME = re.compile(r"\\(?=\S*\$\d)")
_TOP = re.compile(r"^(TOP\.)?[^.]+\.")

_ACCESS = [c_void_p, c_uint32, c_void_p, c_uint32, c_uint32]
_PROTOTYPES: dict[str, tuple[Any, list[Any]]] = {
    "sim_open": (c_void_p, [c_void_p, c_uint32, c_uint32, c_uint32]),
    "sim_close": (None, [c_void_p]),
    "sim_read": (c_uint32, _ACCESS),
    "sim_write": (c_uint32, _ACCESS),
    "sim_run": (c_uint32, [c_void_p, c_uint32]),
    "sim_irq": (c_bool, [c_void_p]),
    "sim_cycle": (c_uint64, [c_void_p]),
    "sim_set_memory_mode": (None, [c_void_p, c_uint32]),
    "sim_watch_start": (c_uint32, [c_void_p]),
    "sim_watch_stop": (c_uint64, [c_void_p]),
    "sim_watch_trace": (c_void_p, [c_void_p]),
    "sim_watch_name": (c_char_p, [c_void_p, c_uint32]),
    "sim_watch_toggles": (c_uint64, [c_void_p, c_uint32]),
    "sim_watch_storage": (c_void_p, [c_void_p, c_uint32, c_void_p]),
    "sim_flip": (c_bool, [c_void_p, c_void_p, c_uint32, c_uint64]),
    "sim_state": (c_void_p, [c_void_p]),
    "sim_state_size": (c_uint64, [c_void_p]),
    "sim_save": (c_void_p, [c_void_p]),
    "sim_restore": (None, [c_void_p, c_void_p]),
    "sim_is_at": (c_bool, [c_void_p, c_void_p]),
    "sim_forget": (None, [c_void_p]),
}


class MemoryMode(IntEnum):
    """How the memory behind the AXI master behaves."""

    WORKING = 0
    STALLED = 1
    """It takes nothing and answers nothing, and goes on from there if the mode changes."""
    FAILING = 2
    """It answers everything with SLVERR, and stores nothing."""


class Storage(NamedTuple):
    """A register or a memory inside the design."""

    name: str
    """The modules that hold it, from the outermost, and its own name, joined by dots."""
    width: int
    entries: int


class Checkpoint:
    """A saved state of one simulator, without the words of its `memory`."""

    def __init__(self, library: ctypes.CDLL, handle: int) -> None:
        self.handle = handle
        weakref.finalize(self, library.sim_forget, handle)


class Simulator:
    """A core's Verilog under Verilator, just out of reset, reached only through its ports.

    Time passes only inside `read`, `write` and `run`. `source` stands in for the core's Verilog:
    its netlist, for instance. With `waveform`, a slower build records every cycle to that VCD file.
    If the file cannot be written, the recording ends, and an access or `close` raises `OSError`.
    """

    memory_base = 0x1000_0000
    """The bus address of `memory[0]`. The master gets DECERR outside `memory`."""

    def __init__(
        self,
        core: Core,
        memory_latency: int = MEMORY_LATENCY,
        *,
        source: str | None = None,
        waveform: Path | None = None,
    ) -> None:
        if not 1 <= memory_latency < 1 << 32:
            raise ValueError(f"a memory cannot have a latency of {memory_latency} cycles")
        self.memory_latency = memory_latency
        self.memory: Words = np.zeros(_MEMORY_WORDS, np.uint32)
        self._pages = Pages(self.memory_base, self.memory_base + self.memory.nbytes)
        self._lock = threading.RLock()
        self._watched = 0
        self._frozen: str | None = None
        """Says which access was left unanswered. A late answer would be taken for the next's."""
        source = source or verilog(core)
        if waveform:
            # Verilator traces no name with an underscore in front, which hides Amaranth's own.
            source = _NUMBERED_NAME.sub(r"\\_", source)
        self._library = _load(build_library(source, module_name(core), traced=bool(waveform)))
        self._handle = self._library.sim_open(
            self.memory.ctypes.data, self.memory_base, _MEMORY_WORDS, memory_latency
        )
        self._waveform = waveform
        if waveform:
            half_period_ps = round(5e5 / core.clock_mhz)
            self._library.sim_record(c_void_p(self._handle), os.fsencode(waveform), half_period_ps)
        self._release = weakref.finalize(self, self._library.sim_close, self._handle)
        self._release.atexit = False  # a daemon thread may still be stepping it

    def read(self, offset: int, count: int) -> Words:
        """Read consecutive words from a byte offset in the slave's map."""
        words = np.zeros(count, np.uint32)
        self._access("read", offset, words)
        return words

    def write(self, offset: int, words: "Words | Sequence[int]") -> None:
        """Write consecutive words, and wait for every response."""
        self._access("write", offset, np.ascontiguousarray(words, np.uint32))

    def run(self, cycles: int) -> int:
        """Let up to `cycles` pass while `irq` is low, and return how many did."""
        passed = 0
        while passed < cycles and not self.irq:
            passed += self._call("sim_run", min(cycles - passed, _SLICE))
        return passed

    @property
    def irq(self) -> bool:
        return self._call("sim_irq")

    @property
    def cycle(self) -> int:
        """Cycles since reset."""
        return self._call("sim_cycle")

    def allocate(self, words: int) -> int:
        """Reserve whole pages of `memory`, and return their bus address."""
        with self._lock:
            return self._pages.allocate(words)

    def free(self, address: int) -> None:
        with self._lock:
            self._pages.free(address)

    def view(self, address: int, words: int) -> Words:
        """The part of `memory` at a bus address."""
        first = (address - self.memory_base) // 4
        if not 0 <= first <= first + words <= _MEMORY_WORDS:
            raise ValueError(f"the memory does not hold {words} words at {address:#x}")
        return self.memory[first : first + words]

    def set_memory_mode(self, mode: MemoryMode) -> None:
        self._call("sim_set_memory_mode", mode)

    def start_watching(self) -> None:
        """Count the bits that change from now on, in what `watching.watched` has marked."""
        self._watched = self._call("sim_watch_start")

    def stop_watching(self) -> tuple[dict[str, int], Words]:
        """The changes in each variable, by its path, and those in each cycle."""
        with self._lock:
            cycles = self._call("sim_watch_stop")
            trace = ctypes.string_at(self._call("sim_watch_trace"), 4 * cycles)
            toggles = {
                self._call("sim_watch_name", index).decode(): self._call("sim_watch_toggles", index)
                for index in range(self._watched)
            }
        return toggles, np.frombuffer(trace, np.uint32)

    def storage(self) -> list[Storage]:
        """What `watching.watched` has marked. `peek` and `flip` take an index into this."""
        with self._lock:
            if not self._watched:
                self.start_watching()
                self._call("sim_watch_stop")
            paths = (self._call("sim_watch_name", index).decode() for index in range(self._watched))
            return [
                Storage(
                    _TOP.sub("", path).removesuffix(BEHIND_PORT),
                    self._stored(index)[0],
                    len(self._stored(index)[1]),
                )
                for index, path in enumerate(paths)
            ]

    def peek(self, index: int) -> Any:
        """A row of bytes for each entry, lowest byte first."""
        with self._lock:
            return self._stored(index)[1].copy()

    def flip(self, index: int, entry: int, bit: int, after: int = 0) -> None:
        """Invert one stored bit between two clock edges, once `after` more cycles have passed."""
        with self._lock:
            width, rows = self._stored(index)
            if not 0 <= bit < width:
                raise ValueError(f"a value of {width} bits has no bit {bit}")
            # Try it first: a flip that did not stay would pass for a harmless one.
            before, address = rows[entry].copy(), rows[entry].ctypes.data
            if not self._call("sim_flip", address, bit, 0) or (rows[entry] == before).all():
                raise ToolError("this version of Verilator cannot inject that fault")
            for delay in (0, after):
                self._call("sim_flip", address, bit, delay)

    def save(self) -> Checkpoint:
        """Save the state of the design, the transfers in progress and the count of cycles."""
        return Checkpoint(self._library, self._call("sim_save"))

    def restore(self, saved: Checkpoint) -> None:
        """Go back to a state that this simulator saved, and drop the flips that are still due."""
        with self._lock:
            self._call("sim_restore", saved.handle)
            self._frozen = None

    def is_at(self, saved: Checkpoint) -> bool:
        """Whether the state is the saved one, with no flip still due."""
        return self._call("sim_is_at", saved.handle)

    def _stored(self, index: int) -> tuple[int, Any]:
        if not 0 <= index < self._watched:
            raise ValueError(f"there is no watched storage {index}")
        layout = np.zeros(3, np.uint32)
        address = self._call("sim_watch_storage", index, layout.ctypes.data)
        width, size, entries = layout.tolist()
        pointer = ctypes.cast(address, ctypes.POINTER(ctypes.c_uint8))
        return width, np.ctypeslib.as_array(pointer, (entries, size))

    def snapshot(self) -> bytes:
        """Every register and memory of the design, to search for what a wipe left behind.

        Each value starts at a byte, lowest byte first. The order of values is Verilator's.
        """
        with self._lock:
            return ctypes.string_at(self._call("sim_state"), self._call("sim_state_size"))

    def close(self) -> None:
        with self._lock:
            try:
                self._flush_waveform()
            finally:
                self._waveform = None
                self._release()

    def _flush_waveform(self) -> None:
        if self._waveform and (error := self._library.sim_flush(c_void_p(self._handle))):
            path, self._waveform = self._waveform, None
            raise OSError(error, os.strerror(error), str(path))

    def _access(self, kind: str, offset: int, words: Words) -> None:
        if offset % 4 or not 0 <= offset <= registers.SPAN - words.nbytes:
            raise ValueError(f"the slave's map does not hold {words.size} words at {offset:#x}")
        with self._lock:
            if self._frozen:
                raise ToolError(self._frozen)
            answered = self._call(f"sim_{kind}", offset, words.ctypes.data, words.size, _PATIENCE)
            if answered < words.size:
                self._frozen = (
                    f"the design left a {kind} at {offset + 4 * answered:#x} unanswered for "
                    f"{_PATIENCE} cycles, which would freeze a board"
                )
                raise ToolError(self._frozen)
            self._flush_waveform()

    def _call(self, function: str, *arguments: int) -> Any:
        with self._lock:
            if not self._release.alive:
                raise ToolError("the simulator is closed")
            return getattr(self._library, function)(self._handle, *arguments)


def _load(path: Path) -> ctypes.CDLL:
    try:
        library = ctypes.CDLL(str(path))
    except OSError as error:
        raise ToolError(
            f"cannot load the simulator ({error}). Remove {path.parent} to have it built again."
        ) from error
    for name, (result, arguments) in _PROTOTYPES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library
