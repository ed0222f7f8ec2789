"""A waveform: the hardware's own signals, with operations and registers by name."""

import os
import tempfile
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import dropwhile, groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import Any

from hw.spec import isa
from hw.spec.core import Core
from hw.spec.isa import Op
from pynq_driver.cores import toy_core
from pynq_driver.custom.disassembler import Listing
from pynq_driver.custom.program import Program
from pynq_driver.custom.values import checked_inputs
from pynq_driver.device.selection import why_not_amaranth
from pynq_driver.engine.supervisor import CoreDriver, Executable, Supervisor
from pynq_driver.errors import CycleLimitReached, InvalidArgument
from pynq_driver.teach.figure import BLUE, GREEN, GREY, INK, ORANGE, Plot, drawing
from pynq_driver.teach.processor.arguments import as_program, window
from pynq_driver.teach.processor.samples import Recording, opened

_ISSUING = "sequencer.issue__valid"
_READ_PORTS = ((0, 1, 5), (2, 3, 4))
"""For each lane's a, b and c. Only a core with an addend reads c in lane 0."""
_LAST_REQUESTS = 5
_LETTERS_ACROSS = 125
MOST_CYCLES = 200
_MOST_DIGITS = 6


@dataclass(frozen=True)
class SignalRow:
    """One line of a waveform."""

    label: str
    signals: Sequence[str]
    colour: str = INK
    text: Callable[..., str | None] | None = None
    """What a bus shows for its signals' values, or None while it is idle. A wire has no text."""
    pulses: bool = True
    """Whether each cycle is an event of its own, even if it shows what the last one did."""


def plot_waveform(
    subject: Any,
    *inputs: int,
    core: str | Core | None = None,
    signals: Sequence[str] = (),
    start: int | None = None,
    cycles: int = 50,
) -> Plot:
    """What each lane issues, reads and writes, and any further `signals`, such as "unit_0.busy".

    The subject is a VCD file, or a `Program` or `Function` with its inputs, which then runs in
    Amaranth's simulator. Cycle 0 is that of the first bundle, or of a lone unit's first request.
    A unit's recording ends where its check failed, so by default its last requests are shown.
    """
    shown = window(0 if start is None else start, cycles)
    signals = [signals] if isinstance(signals, str) else signals
    if len(shown) > MOST_CYCLES:
        raise InvalidArgument(f"more than {MOST_CYCLES} cycles cannot be read: use GTKWave")
    if isinstance(subject, str | os.PathLike):
        if inputs or core:
            raise InvalidArgument("a recording takes no inputs and no core")
        return _plot(subject, Path(subject).name, "r{}".format, signals, shown, start is None)

    program = as_program(subject, core, toy_core())
    values = checked_inputs(program.inputs, inputs, program.bits)
    if reason := why_not_amaranth():
        return notice(f"No waveform here: {reason}, as on a board.\nA laptop can draw it.")
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "run.vcd")
        _record(program, values, shown.stop, path)
        title = f"The {program.core.name} core's hardware, in Amaranth's simulator"
        return _plot(path, title, Listing(program).register, signals, shown)


class _Disposable(CoreDriver):
    """Its simulation is thrown away, and a wipe would take longer than the recording."""

    def _abandon(self) -> None:
        pass


def _record(program: Program, inputs: Sequence[int], cycles: int, path: Path) -> None:
    from pynq_driver.engine.backends.amaranth import AmaranthBus

    moving = program._code.shape.group_cycles(1)
    executable = Executable(program._code, moving, limit=cycles + moving)
    with closing(AmaranthBus(program.core, waveform=path)) as bus, suppress(CycleLimitReached):
        Supervisor(_Disposable(bus, program.core)).run(executable, *inputs)


def notice(text: str) -> Plot:
    """Show a line or two of text in a picture's place."""
    with drawing(text.replace("\n", " "), size=(8, 0.75)) as plot:
        plot.axes[0].set_axis_off()
        plot.axes[0].text(0, 0.5, text, va="center")
    return plot


def _plot(
    path: Any,
    title: str,
    register: Callable[[int], str],
    signals: Sequence[str],
    shown: range,
    may_move: bool = False,
) -> Plot:
    with opened(path) as recording:
        is_core = recording.has(_ISSUING)
        rows = list(_core_rows(recording, register) if is_core else _unit_rows(recording))
        rows += [_plain_row(recording, name) for name in signals]
        samples = recording.cycles([name for row in rows for name in row.signals])
        starts = itemgetter(rows[0].signals[0])
        # A unit that answers while it is idle fails before its first request.
        events = rows[0].signals[:1] if is_core else [*rows[0].signals, *rows[2].signals]
        running = dropwhile(lambda sample: not any(sample[name] for name in events), samples)
        if may_move and not is_core and (last := deque(enumerate(running), len(shown))):
            requests = [at for at, sample in last if starts(sample)][-_LAST_REQUESTS:]
            shown = range(requests[0] if requests else last[0][0], last[-1][0] + 1)
            kept = [sample for at, sample in last if at in shown]
        else:
            kept = list(islice(running, shown.start, shown.stop))
    return draw_signals(title, rows, kept, shown)


def draw_signals(
    title: str, rows: Sequence[SignalRow], kept: Sequence[dict[str, Any]], shown: range
) -> Plot:
    """Draw rows under a clock, from their signals' values in each cycle that is shown."""
    if not kept:
        raise InvalidArgument(f"the recording has no cycle {shown.start:,} after its first issue")

    with drawing("a waveform", size=(10, 1.2 + 0.36 * len(rows))) as plot:
        [axes] = plot.axes
        clock = [(shown.start + half / 2, 0.25 - half % 2 / 2) for half in range(2 * len(kept) + 1)]
        axes.step(*zip(*((x, -y) for x, y in clock), strict=True), where="post", color=GREY, lw=0.8)
        for y, row in enumerate(rows, 1):
            values = [[sample[name] for name in row.signals] for sample in kept]
            (_bus if row.text else _wire)(axes, y, row, values, shown.start)
        axes.set(title=title, xlabel="cycle", ylim=(len(rows) + 0.6, -0.6))
        axes.set_xlim(shown.start - 0.3, shown.start + len(kept) + 0.3)
        axes.set_yticks(range(len(rows) + 1), ["clock", *(row.label for row in rows)], size=9)
        axes.xaxis.get_major_locator().set_params(integer=True)
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
        axes.grid(axis="x")
    return plot


def _core_rows(recording: Recording, register: Callable[[int], str]) -> Iterator[SignalRow]:
    slot_bits = recording.width("sequencer.issue__slots") // isa.LANES

    def issued(lane: int) -> Callable[[int, int], str | None]:
        def text(valid: int, slots: int) -> str | None:
            # An issued slot keeps only some fields, of which the operation comes first.
            slot = slots >> lane * slot_bits & (1 << isa.SLOT.widths["op"]) - 1
            return _op(valid * slot)

        return text

    def written(valid: int, target: int, value: int) -> str | None:
        return f"{register(target)} = {short_number(value)}" if valid else None

    yield SignalRow("issue valid", [_ISSUING])
    for lane, colour in enumerate((BLUE, ORANGE)):
        ports = [f"memory.operand_{port}" for port in _READ_PORTS[lane]]
        reads = [*ports[:2], *filter(recording.has, ports[2:])]
        writes = [f"memory.writes__{lane}__{name}" for name in ("valid", "target", "value")]
        name = f"lane {lane}"
        yield SignalRow(
            f"{name} issues", [_ISSUING, "sequencer.issue__slots"], colour, issued(lane)
        )
        yield SignalRow(f"{name} reads", [f"datapath.lane_{lane}_op", *reads], colour, _operands)
        yield SignalRow(f"{name} writes", writes, colour, written)


def _unit_rows(recording: Recording) -> Iterator[SignalRow]:
    def ports(*names: str) -> list[str]:
        """Those that the unit ignores are recorded outside it."""
        return [f"{'unit' if recording.has(f'unit.{name}') else 'bench'}.{name}" for name in names]

    def result(valid: int, value: int) -> str | None:
        if valid or not value:
            return short_number(value) if valid else None
        return f"idle: {short_number(value)}"

    yield SignalRow("request", ports("request__op"), BLUE, _op)
    yield SignalRow(
        "operands", ports(*(f"request__{name}" for name in ("op", *"abc"))), BLUE, _operands
    )
    yield SignalRow("response", ports("response__valid", "response__value"), BLUE, result)
    yield SignalRow("busy", ports("busy"))


def _plain_row(recording: Recording, name: str) -> SignalRow:
    return SignalRow(
        name, [name], GREEN, None if recording.is_wire(name) else short_number, pulses=False
    )


def _op(code: int) -> str | None:
    return Op(code).name if code else None


def _operands(code: int, *values: int) -> str | None:
    read = [value for name, value in zip("abc", values, strict=False) if name in Op(code).fields]
    return ", ".join(map(short_number, read)) or None


def short_number(value: int | str) -> str:
    """Write a value briefly: a long one in hexadecimal, without its middle."""
    if isinstance(value, str) or value < 10**_MOST_DIGITS:
        return str(value)
    digits = f"{value:x}"
    return f"0x{digits}" if len(digits) <= 8 else f"0x{digits[:3]}…{digits[-3:]}"


def _wire(axes: Any, y: int, row: SignalRow, values: Sequence[Sequence[Any]], first: int) -> None:
    levels = [y + (-0.25 if value == 1 else 0.25) for [value] in values]
    edges = range(first, first + len(levels) + 1)
    axes.step(edges, [*levels, levels[-1]], where="post", color=row.colour, linewidth=1.2)


def _bus(axes: Any, y: int, row: SignalRow, values: Sequence[Sequence[Any]], first: int) -> None:
    """A label goes inside its value, else in the idle cycles after or before it, else above."""
    assert row.text is not None
    texts = [row.text(*each) for each in values]
    events = groupby(enumerate(texts), lambda each: each if row.pulses else (0, each[1]))
    spans = [[at for at, _ in group] for (_, text), group in events if text is not None]
    letter, slope = len(texts) / _LETTERS_ACROSS, min(0.3, len(texts) / 300)
    axes.plot([first, first + len(texts)], [y, y], color=GREY, linewidth=0.8)
    free_from = above_from = below_from = 0.0
    for span, following in zip(spans, [*spans[1:], [len(texts)]], strict=False):
        left, right, text = span[0], span[-1] + 1, str(texts[span[0]])
        xs = [left, left + slope, right - slope, right, right - slope, left + slope]
        ys = [y, y - 0.2, y - 0.2, y, y + 0.2, y + 0.2]
        axes.fill([first + x for x in xs], ys, facecolor="white", edgecolor=row.colour, zorder=3)

        width, gap, used = len(text) * letter, letter / 2, float(right)
        style = {"size": 8, "va": "center", "zorder": 4, "in_layout": False}
        backed = {**style, "bbox": {"facecolor": "white", "edgecolor": "none", "pad": 0.5}}
        if width + gap <= right - left:
            axes.text(first + (left + right) / 2, y + 0.02, text, ha="center", **style)
        elif right + gap + width <= following[0]:
            axes.text(first + right + gap, y + 0.02, text, **backed)
            used += gap + width
        elif free_from + 4 * gap + width <= left:
            axes.text(first + left - gap, y + 0.02, text, ha="right", **backed)
        elif above_from <= left:
            axes.text(first + left, y - 0.35, text, **style)
            above_from = left + width + gap
        elif below_from <= left:
            axes.text(first + left, y + 0.4, text, **style)
            below_from = left + width + gap
        free_from = used
