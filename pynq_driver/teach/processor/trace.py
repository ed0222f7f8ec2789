"""A trace of switching activity."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from pynq_driver.engine.supervisor.activity import COUNTED, Activity
from pynq_driver.errors import InvalidArgument
from pynq_driver.teach.figure import BLUE, COLOURS, INK, Plot, drawing
from pynq_driver.teach.processor.arguments import window


def plot_activity(
    activity: Activity | Mapping[str, Activity],
    *,
    marks: Iterable[tuple[int, str]] = (),
    start: int = 0,
    cycles: int | None = None,
) -> Plot:
    """The bits that change in each cycle, of one `Activity` or of several by name.

    `marks` are labels at cycles, each drawn over every trace.
    """
    named = dict(activity) if isinstance(activity, Mapping) else {"": activity}
    if not named or not all(isinstance(each, Activity) for each in named.values()):
        raise InvalidArgument("this needs what `with device.activity() as activity:` gives")
    length = max(len(each.trace) for each in named.values())
    if not length:
        raise InvalidArgument("the trace is empty: plot it after a `with` block that ran something")
    shown = window(start, length if cycles is None else cycles, length)
    labels = [(cycle, label) for cycle, label in _checked(marks) if cycle in shown]
    kinds = list(dict.fromkeys(label for _, label in labels))

    size = (8, 1.2 + 1.2 * len(named))
    with drawing("a trace of activity", len(named), size=size, sharex=True, sharey=True) as plot:
        for axes, (name, each) in zip(plot.axes, named.items(), strict=True):
            trace = each.trace[shown.start : shown.stop]
            edges = shown.start + np.arange(len(trace) + 1)
            axes.stairs(trace, edges, fill=True, color=BLUE, linewidth=0.4, edgecolor=BLUE)
            axes.set_ylabel("bit changes")
            axes.set_title(str(name), loc="right", size=10)
        highest = plot.axes[0].get_ylim()[1]
        for axes in plot.axes:
            for cycle, label in labels:
                colour = COLOURS[1 + kinds.index(label) % (len(COLOURS) - 1)]
                axes.axvline(cycle, color=colour, linewidth=1.2, zorder=0.5)
                axes.text(cycle + len(shown) / 300, 1.02 * highest, label, color=INK, size=9)
        counted = " and ".join(dict.fromkeys(COUNTED[each.backend] for each in named.values()))
        plot.axes[0].set_title(f"Simulated, in {counted}")
        plot.axes[-1].set(xlabel="cycle", xlim=(shown.start, shown.stop))
        plot.axes[-1].set_ylim(0, highest * (1.18 if labels else 1))
        plot.axes[-1].xaxis.set_major_formatter("{x:,.0f}")
    return plot


def _checked(marks: Any) -> list[tuple[int, str]]:
    try:
        return [(int(cycle), str(label)) for cycle, label in marks]
    except (TypeError, ValueError):
        raise InvalidArgument('marks are pairs of a cycle and a label, as in [(90, "D")]') from None
