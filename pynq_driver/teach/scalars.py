"""A scalar's digits under each method, and the point operations that they lead to."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from pynq_driver.common.arguments import as_integer
from pynq_driver.crypto.curves import Curve, get_curve
from pynq_driver.device import Device
from pynq_driver.errors import InvalidArgument
from pynq_driver.scheduler import METHODS, Schedule
from pynq_driver.scheduler.steps import Action, Step
from pynq_driver.teach.figure import BLUE, GREEN, GREY, INK, ORANGE, PALE, PURPLE, Plot, drawing
from pynq_driver.teach.measuring import measured

KINDS = {
    Action.DOUBLE: "doubling",
    Action.UNIFIED_DOUBLE: "doubling",
    Action.ADD: "addition",
    Action.UNIFIED_ADD: "addition",
}
OPERATION_COLOURS = {"doubling": PURPLE, "addition": GREEN}
_LONGEST_K_BITS = 600
_LETTERED = 48
"""The most cells in a row that have room for text."""


def plot_digits(k: int, methods: Iterable[str] = tuple(METHODS), *, window: int = 4) -> Plot:
    """k as each method reads it, beside its doublings and additions.

    The counts include a table that is made for this call, but not a stored one.
    """
    k = drawable_scalar(k)
    names = [methods] if isinstance(methods, str) else list(methods)
    if not names:
        raise InvalidArgument("name at least one method")
    with drawing(f"the digits of {_text(k)}", size=(9, 1 + 0.36 * len(names))) as plot:
        (axes,) = plot.axes
        schedules = [_schedule(k, name, window) for name in names]
        # A regular method pads k with zeros to its curve's length, and there is no curve here.
        rows = [METHODS[each.method].digits(k, each.window, 0) for each in schedules]
        spans = [_digit_bits(each) for each in schedules]
        length = max(len(digits) * span for digits, span in zip(rows, spans, strict=True))
        counts = []
        for row, (schedule, digits, span) in enumerate(zip(schedules, rows, spans, strict=True)):
            _digits(axes, row, digits, span, length)
            plan = METHODS[schedule.method].plan([digits], schedule.coordinates, schedule.window)
            counts.append(counted(plan.steps))
        _rows(axes, [label_of(each) for each in schedules], length)
        right = axes.secondary_yaxis("right")
        right.set_ticks(range(len(counts)), counts)
        right.tick_params(length=0)
        right.spines["right"].set_visible(False)
        axes.set_title(f"k = {_text(k)}: blue digits add, orange ones subtract")
    return plot


def plot_steps(device: Device, curve: str | Curve, k: int, method: str, **options: Any) -> Plot:
    """One method's digits and operations in order, with the cycles that the device takes."""
    curve, k = get_curve(curve), drawable_scalar(k)
    schedule = device.schedule(curve, k, method=method, **options)
    settled = {name: getattr(schedule, name) for name in ("method", "coordinates", "window")}
    run = measured(device, curve, k, curve.generator, **options | settled)
    steps = [step for step in schedule.steps if step.action in KINDS]
    with drawing(f"the steps of {label_of(schedule)}", 2, size=(9, 2.75)) as plot:
        above, below = plot.axes
        (digits,), span = schedule.digits, _digit_bits(schedule)
        _digits(above, 0, digits, span, len(digits) * span)
        _rows(above, ["digits"], len(digits) * span)
        cells = [
            (at, 1, GREY if step.dummy else OPERATION_COLOURS[kind], kind[0].upper())
            for at, step in enumerate(steps)
            for kind in [KINDS[step.action]]
        ]
        _cells(below, 0, cells, len(cells))
        _rows(below, ["steps"], len(cells))
        below.set_xlim(-0.5, max(len(cells), 1) - 0.5)
        dummies = ", and grey where the result is dropped" * any(step.dummy for step in steps)
        below.set_xlabel(f"in order: pink doubles, green adds{dummies}")
        assert device.core is not None
        above.set_title(
            f"{label_of(schedule)}, {schedule.coordinates}, {curve.name}: {counted(steps)}\n"
            f"{run.cycles:,} cycles on the {device.core.name} core ({device.backend}), "
            "in a program made for this one public k"
        )
    return plot


def label_of(schedule: Schedule) -> str:
    """Name a schedule's method for a plot."""
    return schedule.method + (f", w = {schedule.window}" if schedule.window else "")


def operations(steps: Iterable[Step]) -> Counter[str]:
    """Count steps by their kind."""
    return Counter(KINDS[step.action] for step in steps if step.action in KINDS)


def counted(steps: Iterable[Step]) -> str:
    """Write out the numbers of doublings and additions."""
    counts = operations(steps)
    return f"{counts['doubling']} D + {counts['addition']} A"


def drawable_scalar(k: Any) -> int:
    """Check that a scalar is short enough to draw."""
    if (k := as_integer("k", k)) < 1 or k >> _LONGEST_K_BITS:
        raise InvalidArgument(f"k must be at least 1, and have at most {_LONGEST_K_BITS} bits")
    return k


def _schedule(k: int, method: str, window: int) -> Schedule:
    """Any curve will do to settle the options."""
    windowed = isinstance(method, str) and getattr(METHODS.get(method.lower()), "windowed", False)
    return Schedule.of(
        get_curve("P-192"), [k], None, method=method, window=window if windowed else None
    )


def _digit_bits(schedule: Schedule) -> int:
    return (schedule.window or 1) if METHODS[schedule.method].stored else 1


def _digits(axes: Any, row: int, digits: Sequence[int], span: int, length: int) -> None:
    cells = [
        (at * span, span, BLUE if digit > 0 else ORANGE if digit else PALE, str(digit))
        for at, digit in enumerate(digits)
    ]
    _cells(axes, row, cells, length)


def _cells(axes: Any, row: int, cells: list[tuple[int, int, str, str]], length: int) -> None:
    """Each cell is its position, its width, its colour and its text."""
    lettered = length <= _LETTERED
    axes.broken_barh(
        [(at - 0.5, width) for at, width, _, _ in cells],
        (row - 0.4, 0.8),
        facecolors=[colour for _, _, colour, _ in cells],
        edgecolor="white",
        linewidth=1 if lettered else 0,
    )
    for at, width, colour, text in cells if lettered else ():
        look = {"color": "white" if colour in (BLUE, GREEN) else INK, "size": 9}
        axes.text(at + (width - 1) / 2, row, text, ha="center", va="center", **look)


def _rows(axes: Any, labels: list[str], length: int) -> None:
    axes.set_yticks(range(len(labels)), labels)
    axes.set(xlim=(max(length, 1) - 0.5, -0.5), ylim=(len(labels) - 0.5, -0.5))
    axes.set_xlabel("position: a digit is worth 2 to this power")
    axes.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)


def _text(k: int) -> str:
    return str(k) if k < 10**20 else f"a number of {k.bit_length()} bits"
