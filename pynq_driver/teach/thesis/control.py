"""A waveform of the thesis's control unit, from the hardware's own signals."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from itertools import dropwhile, islice
from pathlib import Path
from typing import Any

from hw.spec.ananyi.microprogram import Phase
from hw.spec.cores.ananyi import ANANYI
from pynq_driver.device.selection import why_not_amaranth
from pynq_driver.engine.ananyi.program import ImageProgram, instruction_text
from pynq_driver.errors import InvalidArgument
from pynq_driver.papers.ananyi.image import checked_entry, named_image
from pynq_driver.teach.figure import BLUE, GREEN, ORANGE, Plot
from pynq_driver.teach.processor.arguments import window
from pynq_driver.teach.processor.samples import opened
from pynq_driver.teach.processor.waveform import (
    MOST_CYCLES,
    SignalRow,
    draw_signals,
    notice,
    short_number,
)

_BUSY = "machine.control.busy"


def plot_control_unit(subject: Any, *, entry: int = 1, start: int = 0, cycles: int = 60) -> Plot:
    """Show the `ananyi` core's microprogram, counters and operand registers, cycle by cycle.

    The subject is a VCD file of that core. Or it is an image or a schedule's first program, which
    then runs in Amaranth's simulator. Cycle 0 is that of the first fetch.
    """
    if len(shown := window(start, cycles)) > MOST_CYCLES:
        raise InvalidArgument(f"more than {MOST_CYCLES} cycles cannot be read: use GTKWave")
    if isinstance(subject, str | os.PathLike):
        return _plot(Path(subject), Path(subject).name, {}, shown)
    words, names = named_image(subject)
    entry = 1 if isinstance(subject, ImageProgram) else checked_entry(entry)
    if reason := why_not_amaranth():
        return notice(f"No waveform here: {reason}, as on a board.\nA laptop can draw it.")
    with tempfile.TemporaryDirectory() as directory:
        _record(words, entry, shown.stop, path := Path(directory, "run.vcd"))
        return _plot(path, "The ananyi core's hardware, in Amaranth's simulator", names, shown)


def _record(words: Sequence[int], entry: int, cycles: int, path: Path) -> None:
    from amaranth import Module
    from amaranth.sim import Simulator

    from hw.ananyi.machine import ThesisProcessor

    m = Module()
    m.submodules.machine = machine = ThesisProcessor(ANANYI)

    async def supervisor(context: Any) -> None:
        async def tick(**signals: int) -> None:
            for name, value in signals.items():
                context.set(getattr(machine, name), value)
            await context.tick()

        for address, word in enumerate(words):
            if word:
                await tick(supervisor=1, we=1, addr=address, din=word)
        await tick(supervisor=0, we=0, entry=entry, global_start=1)
        for _ in range(cycles):
            await tick(global_start=0)

    simulator = Simulator(m)
    simulator.add_clock(1e-6 / ANANYI.clock_mhz)
    simulator.add_testbench(supervisor)
    with simulator.write_vcd(str(path)):
        simulator.run()


def _plot(path: Path, title: str, names: Mapping[int, str], shown: range) -> Plot:
    with opened(path) as recording:
        if not recording.has(_BUSY):
            raise InvalidArgument(f"{path} is not a recording of the ananyi core")
        rows = list(_rows(names))
        samples = recording.cycles([name for row in rows for name in row.signals])
        running = dropwhile(lambda sample: not sample[_BUSY], samples)
        return draw_signals(title, rows, list(islice(running, shown.start, shown.stop)), shown)


def _phase(value: int | str) -> Phase:
    """Amaranth records its name, and Verilator its number."""
    return Phase[value] if isinstance(value, str) else Phase(value)


def stage_of(phase: Phase) -> str | None:
    """Name the lesson's stage that a row of the microprogram belongs to."""
    steps = {Phase.READ: "read", Phase.START: "execute", Phase.WAIT: "execute"}
    return (steps | {Phase.WRITE: "write", Phase.IDLE: None}).get(phase, "fetch")


def _rows(names: Mapping[int, str]) -> Iterator[SignalRow]:
    def stage(value: int | str) -> str | None:
        return stage_of(_phase(value))

    def instruction(value: int | str, word: int) -> str | None:
        loaded = _phase(value) not in (Phase.IDLE, Phase.FETCH, Phase.LATCH)
        return instruction_text(word, names) if loaded else None

    def control(name: str) -> str:
        return f"machine.control.{name}"

    phase = control("phase")
    yield SignalRow("BUSY", [_BUSY])
    yield SignalRow("IR", [phase, control("ir")], BLUE, instruction, pulses=False)
    yield SignalRow("doing", [phase], BLUE, stage, pulses=False)
    yield SignalRow("microprogram", [phase], BLUE, lambda value: str(int(_phase(value))), False)
    for counter in ("pc", "op1", "op2", "res"):
        yield SignalRow(counter.upper(), [control(counter)], GREEN, str, pulses=False)
    yield SignalRow("START", [control("start")])
    yield SignalRow("DONE", [control("done")])
    for operand in "AB":
        yield SignalRow(operand, [f"machine.{operand}"], ORANGE, short_number, pulses=False)
