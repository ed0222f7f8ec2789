"""A run as a timeline of the units. It comes from the model, whatever back ends there are."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from hw.spec.core import Core
from hw.spec.isa import Op
from hw.spec.unit import Modulus
from pynq_driver.common.arguments import one_of
from pynq_driver.common.named_cores import get_core
from pynq_driver.crypto.curves import Curve, get_curve
from pynq_driver.crypto.curves.primes import as_prime
from pynq_driver.custom.disassembler import Listing
from pynq_driver.custom.program import Program
from pynq_driver.custom.values import default_bits
from pynq_driver.device import Device
from pynq_driver.engine.backends.model import ModelBus
from pynq_driver.engine.backends.model.observed import IssuedOp, Observer
from pynq_driver.engine.compiler.moduli import behaviour_of
from pynq_driver.engine.supervisor import CoreDriver, Supervisor
from pynq_driver.errors import DivisionByZero, InvalidArgument, ProgramFault
from pynq_driver.scheduler.schedule import Schedule, run
from pynq_driver.teach.extra import require
from pynq_driver.teach.figure import COLOURS, GREY, INK, PALE, PURPLE, Plot, drawing
from pynq_driver.teach.processor.arguments import as_program, is_added, window

_BUILT_IN = ("multiply", "sign", "verify", "exchange")
_LATENCIES_SHOWN, _LEAST_LATENCY = 6, 20
_MOST_LABELS = 150
_LETTERS_ACROSS = 104
_OVERVIEW_COLUMNS = 700


class _Recorder(Observer):
    """Counts cycles from the first bundle of the first program."""

    def __init__(self) -> None:
        self.operations: list[IssuedOp] = []
        self._origin: int | None = None

    def issued(self, start: int, operation: IssuedOp) -> None:
        self._origin = start if self._origin is None else self._origin
        later = start - self._origin
        self.operations.append(
            replace(operation, cycle=operation.cycle + later, done=operation.done + later)
        )


def plot_timeline(
    subject: Any,
    *inputs: Any,
    core: str | Core | None = None,
    start: int | None = None,
    cycles: int | None = None,
) -> Plot:
    """Each operation as a bar on its unit, from its issue until its result lands.

    The subject is a `Program` or a `Function` with its inputs, a `Schedule`, or "multiply", "sign",
    "verify" or "exchange" with a curve. Of a longer run, `cycles` are shown under an overview.
    """
    program = None
    if isinstance(subject, str):
        chosen, name = get_core(core or "fast"), one_of("the program", subject, _BUILT_IN)
        if len(inputs) != 1:
            raise InvalidArgument(f'{name} needs a curve, as in plot_timeline("{name}", "P-256")')
        operations, whole = _record(chosen, lambda device: _built_in(device, name, inputs[0]))
        title = f"{name} on {get_curve(inputs[0]).name}"
    elif isinstance(subject, Schedule):
        if inputs or core or subject.core is None:
            raise InvalidArgument("a schedule comes alone, and from a device that has a core")
        chosen, title = subject.core, f"{subject.method} in {subject.coordinates} coordinates"
        points = [subject.curve.generator]
        operations, whole = _record(
            chosen, lambda device: lambda: run(device._supervisor, subject, points)
        )
    else:
        program = compiled = as_program(subject, core)
        chosen, title = program.core, getattr(subject, "__name__", "The program")
        operations, whole = _record(chosen, lambda device: lambda: compiled(device, *inputs))
    if not operations:
        raise InvalidArgument("no operation is issued, so there is nothing to draw")

    length = max(operation.done for operation in operations)
    if cycles is None:
        latencies = [each.done - each.cycle for each in operations if each.result is not None]
        cycles = _LATENCIES_SHOWN * max([_LEAST_LATENCY, *latencies])
    if start is None:
        start = 0 if program or length <= window(0, cycles).stop else length // 3
    title = f"{title}: {length:,} cycles of the {chosen.name} core, on the model"
    if whole and whole != length:
        title += f"\nlast_run counts {whole:,}: it adds moving the job in and out, and any wipe"
    return _draw(title, operations, chosen, window(start, cycles, length), length, program)


def latencies(modulus: int | str | Curve, core: str | Core = "fast") -> dict[str, int]:
    """The cycles from the issue of ADD, SUB and MUL until their results land, modulo a prime."""
    chosen, prime = get_core(core), as_prime(modulus)
    served = Modulus(prime, min(default_bits([prime]), chosen.width))
    found = {op.name: behaviour_of(chosen, op, served) for op in (Op.ADD, Op.SUB, Op.MUL)}
    return {name: behaviour.latency for name, behaviour in found.items() if behaviour}


def _record(
    core: Core, prepare: Callable[[Device], Callable[[], Any]]
) -> tuple[list[IssuedOp], int | None]:
    """The operations, and the cycles that `last_run` counts."""
    bus, recorder = ModelBus(core), _Recorder()
    with Device(Supervisor(CoreDriver(bus, core)), allow_variable_time=True) as device:
        work = prepare(device)
        bus.observe(recorder)
        with suppress(ProgramFault, DivisionByZero):  # such a job runs to its end too
            work()
        return recorder.operations, device.last_run.cycles if device.last_run else None


def _built_in(device: Device, name: str, curve: Any) -> Callable[[], Any]:
    curve = get_curve(curve)
    k = curve.order * 5 // 7 or 1
    if name == "multiply":
        return lambda: device.multiply(curve, k, curve.generator)
    key = device.private_key(curve, k)
    public = key.public_key()
    if name == "exchange":
        return lambda: key.exchange(public)
    if name == "sign":
        return lambda: key.sign(b"")
    signature = key.sign(b"", deterministic=True)
    return lambda: public.verify(signature, b"")


def _draw(
    title: str,
    operations: Sequence[IssuedOp],
    core: Core,
    shown: range,
    length: int,
    program: Program | None,
) -> Plot:
    units = list(dict.fromkeys([*(unit.role for unit in core.units), "built-in"]))
    colours = {unit: COLOURS[index % len(COLOURS)] for index, unit in enumerate(units)}
    colours["built-in"] = PURPLE
    units = [unit for unit in units if any(each.unit == unit for each in operations)]
    visible = [each for each in operations if each.done > shown.start and each.cycle < shown.stop]
    labels = _labels(visible, program) if len(visible) <= _MOST_LABELS else {}
    rows = {
        unit: _rows([each for each in visible if each.unit == unit], labels, shown)
        for unit in units
    }
    heights = [0.24 * sum(len(each) + 0.5 for each in rows.values())]
    if len(shown) < length:
        heights.insert(0, 0.19 * len(units))
    size = (8, sum(heights) + 0.75 + 0.5 * len(heights))
    layout = {"height_ratios": heights}
    with drawing("a timeline of the units", len(heights), size=size, gridspec_kw=layout) as plot:
        if len(heights) > 1:
            _overview(plot.axes[0], operations, {unit: colours[unit] for unit in units}, shown)
        axes = plot.axes[-1]
        added = [each for each in visible if _is_added(each, program)]
        _bars(axes, rows, labels, colours, {id(each) for each in added}, shown)
        if shown.stop == length:  # room for the last labels
            axes.set_xlim(right=length + len(shown) / 16)
        note = "; grey was added by the assembler" if added else ""
        axes.set_xlabel(f"cycle (a bar runs from issue to result{note})")
        plot.axes[0].set_title(title)
    return plot


def _is_added(operation: IssuedOp, program: Program | None) -> bool:
    return program is not None and is_added(program, operation.address, operation.slot)


def _labels(operations: Sequence[IssuedOp], program: Program | None) -> dict[int, str]:
    """Registers are shown only where they have names."""
    listing = Listing(program) if program and program.registers else None

    def label(operation: IssuedOp) -> str:
        slot = operation.slot
        if listing is None or _is_added(operation, program):
            return slot.op.name
        names = (listing.register(getattr(slot, field)) for field in slot.op.fields)
        return f"{slot.op.name} {', '.join(names)}"

    return {id(operation): label(operation) for operation in operations}


def _rows(
    operations: Sequence[IssuedOp], labels: dict[int, str], shown: range
) -> list[list[IssuedOp]]:
    """One unit's bars, in as few rows as keep bars and labels apart."""
    rows: list[list[IssuedOp]] = [[]]
    ends = [0.0]
    for operation in operations:
        left = max(operation.cycle, shown.start)
        row = next((row for row, end in enumerate(ends) if end <= left), len(rows))
        if row == len(rows):
            rows.append([])
            ends.append(0)
        label = labels.get(id(operation))
        room = (len(label) + 1.5) * len(shown) / _LETTERS_ACROSS if label else 0
        rows[row].append(operation)
        ends[row] = max(operation.done, left + room)
    return rows


def _bars(
    axes: Any,
    rows: dict[str, list[list[IssuedOp]]],
    labels: dict[int, str],
    colours: dict[str, str],
    added: set[int],
    shown: range,
) -> None:
    top, middles = 0.0, []
    for unit, unit_rows in rows.items():
        for y, row in enumerate(unit_rows):
            strong = [GREY if id(each) in added else colours[unit] for each in row]
            spans = [(each.cycle, each.done - each.cycle) for each in row]
            # No outline, which would cut through a label that is longer than its bar.
            axes.broken_barh(spans, (top + y + 0.35, 0.8), facecolors=[*map(_tint, strong)])
            axes.vlines([each.cycle for each in row], top + y + 0.35, top + y + 1.15, strong)
            for each in row:
                x = max(each.cycle, shown.start) + len(shown) / 170
                style = {"va": "center", "size": 8, "clip_on": True, "in_layout": False}
                axes.text(x, top + y + 0.78, labels.get(id(each), ""), **style)
        middles.append(top + len(unit_rows) / 2 + 0.25)
        top += len(unit_rows) + 0.5
        axes.axhline(top, color=PALE, linewidth=1)
    axes.set(xlim=(shown.start, shown.stop), ylim=(top, 0))
    axes.set_yticks(middles, list(rows))
    axes.tick_params(axis="y", length=0)
    axes.xaxis.get_major_locator().set_params(integer=True)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.grid(axis="x")


def _overview(
    axes: Any, operations: Sequence[IssuedOp], colours: dict[str, str], shown: range
) -> None:
    """The whole run: a unit's strip is as high as the share of cycles in which it has work."""
    length = max(operation.done for operation in operations)
    edges = np.unique(np.linspace(0, length, _OVERVIEW_COLUMNS + 1).astype(int))
    for y, (unit, colour) in enumerate(colours.items()):
        working = np.zeros(length)
        for each in operations:
            if each.unit == unit:
                working[each.cycle : each.done] = 1
        share = np.add.reduceat(working, edges[:-1]) / np.diff(edges)
        axes.stairs(y + 0.4 - 0.8 * share, edges, baseline=y + 0.4, fill=True, color=colour)
    axes.axvspan(shown.start, shown.stop, fill=False, edgecolor=INK, linewidth=1.5, clip_on=False)
    axes.set(xlim=(0, length), ylim=(len(colours) - 0.5, -0.5))
    axes.set_xlabel("the whole run; the box is enlarged below", size=9)
    axes.set_yticks(range(len(colours)), list(colours), size=9)
    axes.tick_params(axis="y", length=0)
    axes.xaxis.set_major_formatter("{x:,.0f}")


def _tint(colour: str) -> tuple[float, ...]:
    return tuple(0.65 + 0.35 * part for part in require("matplotlib.colors").to_rgb(colour))
