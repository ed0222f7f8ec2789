"""The `amaranth` back end: the whole coprocessor in Amaranth's simulator, which needs no tools."""

from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from amaranth import Cat, Fragment, Signal
from amaranth.sim import Simulator
from tqdm import tqdm

from hw.axi.signatures import Response
from hw.spec.core import Core
from hw.spec.image_core import ImageCore
from hw.spec.jobs import full_wipe_cycles
from hw.spec.registers import Register
from hw.spec.transfer import MEMORY_LATENCY
from hw.top import Coprocessor
from overlay.tools import progress_stream
from pynq_driver.engine.backends.bus import Buffer, Bus, Words
from pynq_driver.engine.backends.model.memory import Memory
from pynq_driver.engine.backends.recording import recording_to, waveform_path
from pynq_driver.errors import HardwareError

_SHORT_WIPE_CYCLES = 8
"""For a command to reach the engine, and a wipe that is cut short to end."""
_QUIET_SECONDS = 3


class _Pins:
    """The design's ports, from outside a testbench. Logic settles only when an input changes."""

    def __init__(self, simulator: Simulator) -> None:
        async def testbench(context: Any) -> None:
            self._context = context

        self._simulator, self.cycle = simulator, 0
        self._driven: dict[int, int] = {}
        simulator.add_testbench(testbench)

    def get(self, signal: Signal) -> int:
        return int(self._context.get(signal))

    def force(self, register: Signal, value: int) -> None:
        self._context.set(register, value)

    def drive(self, port: Any, **values: int) -> None:
        changed: list[Signal] = []
        packed = 0
        for name, value in values.items():
            if self._driven.get(id(signal := getattr(port, name)), 0) != value:
                self._driven[id(signal)] = value
                changed.insert(0, signal)
                packed = packed << len(signal) | value
        if changed:
            self._context.set(Cat(changed), packed)

    def clock(self) -> None:
        self._simulator.advance()
        self._simulator.advance()
        self.cycle += 1


class _AxiMemory:
    """Takes every address and word at once, and answers after its latency, as `rtl`'s does."""

    def __init__(self, pins: _Pins, axi: Any, memory: Memory) -> None:
        self._pins, self._axi, self._memory = pins, axi, memory
        self._reads: deque[tuple[int, int, bool]] = deque()
        self._writes: deque[tuple[int, int]] = deque()
        self._written: deque[int] = deque()
        self._responses: deque[tuple[int, int]] = deque()

    def serve(self) -> None:
        pins, axi, due = self._pins, self._axi, self._pins.cycle + self._memory.latency
        answers = {**self._read_answer(), **self._write_answer()}
        pins.drive(axi, arready=1, awready=1, wready=1, **answers)
        if pins.get(axi.arvalid):
            address, last = pins.get(axi.araddr), pins.get(axi.arlen)
            self._reads.extend((due, address + 4 * beat, beat == last) for beat in range(last + 1))
        if pins.get(axi.awvalid):
            self._writes.append((pins.get(axi.awaddr), pins.get(axi.awlen) + 1))
        if pins.get(axi.wvalid):
            self._written.append(pins.get(axi.wdata))
        if self._writes and len(self._written) >= self._writes[0][1]:
            address, beats = self._writes.popleft()
            words = [self._written.popleft() for _ in range(beats)]
            if (stored := self._memory.view(address, beats)) is not None:
                stored[:] = words
            self._responses.append((due, Response.DECERR if stored is None else Response.OKAY))

    # The master is always ready for an answer.
    def _read_answer(self) -> dict[str, int]:
        if not self._reads or self._reads[0][0] > self._pins.cycle:
            return {"rvalid": 0, "rdata": 0}
        _, address, last = self._reads.popleft()
        word = self._memory.view(address, 1)
        data, response = (0, Response.DECERR) if word is None else (int(word[0]), Response.OKAY)
        return {"rvalid": 1, "rdata": data, "rresp": int(response), "rlast": last}

    def _write_answer(self) -> dict[str, int]:
        if not self._responses or self._responses[0][0] > self._pins.cycle:
            return {"bvalid": 0}
        return {"bvalid": 1, "bresp": int(self._responses.popleft()[1])}


class AmaranthBus(Bus):
    """The `amaranth` back end: the design in Amaranth's own simulator.

    It is slow, so wipes are cut short until something has been written that they could erase.
    """

    name = "amaranth"

    def __init__(
        self, core: Core, memory_latency: int = MEMORY_LATENCY, *, waveform: Any = None
    ) -> None:
        path = None if waveform is None else waveform_path(waveform)
        top = Coprocessor(core)
        design = Fragment.get(top, None)
        simulator = Simulator(design)
        simulator.add_clock(1e-6 / core.clock_mhz)
        self._axi, self._irq, self._pins = top.s_axi, top.irq, _Pins(simulator)
        self._memory = Memory(memory_latency)
        self._axi_memory = _AxiMemory(self._pins, top.m_axi, self._memory)
        self._wipe_cycles, self._closed, self._accessed = full_wipe_cycles(core), False, 0
        # The thesis's machine has no engine, and its short wipe is simulated whole.
        self._untouched = not isinstance(core, ImageCore)
        self._wipe_timer = _wipe_timer(design) if self._untouched else None
        self._progress: Any = None
        self._waveform, self._recording = path, ExitStack()
        with self._ending_if_unrecorded():
            if path:
                file = self._recording.enter_context(path.open("w", encoding="utf-8"))
                self._recording.enter_context(simulator.write_vcd(file))
            self._pins.clock()
        self._pins.drive(self._axi, wstrb=0b1111, bready=1, rready=1)

    def read(self, offset: int, count: int) -> Words:
        pins, axi, asked = self._pins, self._axi, 0
        words: list[int] = []
        with self._access(count) as cycles:
            while len(words) < count:
                asking = asked < count
                pins.drive(axi, arvalid=asking, araddr=(offset + 4 * asked) * asking)
                asked += asking and pins.get(axi.arready)
                if pins.get(axi.rvalid):
                    words.append(pins.get(axi.rdata))
                next(cycles)
        return np.array(words, np.uint32)

    def write(self, offset: int, words: Words) -> None:
        pins, axi, count = self._pins, self._axi, len(words)
        sent = answered = 0
        self._end_progress()
        with self._access(count) as cycles:
            while answered < count:
                # The slave takes an address and its word together, if they come together.
                address, word = (offset + 4 * sent, int(words[sent])) if sent < count else (0, 0)
                pins.drive(
                    axi, awvalid=sent < count, wvalid=sent < count, awaddr=address, wdata=word
                )
                sent += sent < count and pins.get(axi.wready)
                answered += pins.get(axi.bvalid)
                next(cycles)
        self._untouched &= count == 1 and offset in (Register.COMMAND, Register.INTERRUPT_ENABLE)

    def pause(self, cycles: int) -> None:
        self._check_open()
        if self._progress is None:
            options: dict[str, Any] = {"unit": " cycles", "delay": _QUIET_SECONDS, "leave": False}
            self._progress = tqdm(desc="Simulating", file=progress_stream(), **options)
        end = self._accessed + (_SHORT_WIPE_CYCLES if self._untouched else cycles)
        with self._ending_if_unrecorded():
            while self._pins.cycle < end and not self._pins.get(self._irq):
                self._step()
                self._progress.update()

    def allocate(self, words: int) -> Buffer:
        return self._memory.allocate(words)

    def close(self) -> None:
        self._closed = True
        self._end_progress()
        with recording_to(self._waveform):
            self._recording.close()

    @contextmanager
    def _ending_if_unrecorded(self) -> Iterator[None]:
        """A failure to write the waveform leaves a cycle half done, so it ends the bus."""
        with recording_to(self._waveform):
            try:
                yield
            except OSError:
                self.close()
                raise

    @contextmanager
    def _access(self, words: int) -> Iterator[Iterator[None]]:
        """Gives the cycles that an access may take. One that is left half done ends the bus."""

        def cycles() -> Iterator[None]:
            for _ in range(2 * self._wipe_cycles + 16 * words):
                self._step()
                yield
            raise HardwareError("the design left an access unanswered, which would freeze a board")

        self._check_open()
        try:
            with recording_to(self._waveform):
                yield cycles()
        except BaseException:
            self.close()
            raise
        self._accessed = self._pins.cycle

    def _step(self) -> None:
        if self._untouched:
            # The engine decides on a wipe's end one cycle ahead.
            self._pins.force(self._wipe_timer, self._wipe_cycles - 2)
        self._axi_memory.serve()
        self._pins.clock()

    def _check_open(self) -> None:
        if self._closed:
            raise HardwareError("the simulation has ended: connect again")

    def _end_progress(self) -> None:
        if self._progress is not None:
            self._progress.close()
        self._progress = None


def _wipe_timer(design: Fragment) -> Signal:
    engine = design.find_subfragment("processor").find_subfragment("engine")
    assigned = (getattr(statement, "lhs", None) for statement in engine.statements["sync"])
    return next(each for each in assigned if isinstance(each, Signal) and each.name == "timer")
