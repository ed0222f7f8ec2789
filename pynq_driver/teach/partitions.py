"""One kP, cut between the host and the core at each level."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from overlay.tools import progress
from pynq_driver.common import display
from pynq_driver.crypto.curves import Curve, get_curve
from pynq_driver.device import Device
from pynq_driver.engine.supervisor import BusCost
from pynq_driver.engine.supervisor.run import Run
from pynq_driver.errors import InvalidArgument
from pynq_driver.scheduler import PARTITIONS
from pynq_driver.teach.figure import BLUE, GREEN, GREY, INK, ORANGE, PALE, SKY, Plot, drawing
from pynq_driver.teach.measuring import measured

_PARTS = {"transfer in": BLUE, "compute": GREEN, "transfer out": SKY, "host": ORANGE}
_PRICES = np.logspace(-9, -3, 121)


class _Runs(dict[str, Run]):
    def _repr_html_(self) -> str:
        rows = (
            (name, run.backend, run.cycles, run.bus_calls, display.duration(run.breakdown.total))
            for name, run in self.items()
        )
        return display.table("", ("Partition", "Ran on", "Cycles", "Bus calls", "In all"), rows)


def compare_partitions(device: Device, curve: str | Curve, k: int) -> dict[str, Run]:
    """The `Run` of the same steps at each partition, and of the "built-in" kP of the keys."""
    curve = get_curve(curve)
    job = {"method": "binary-rl", "coordinates": "affine" if curve.binary else "jacobian"}
    schemes = {name: job | {"partition": name} for name in PARTITIONS}
    schemes["built-in"] = {}
    runs = _Runs()
    with progress(f"Measuring the partitions on {device.backend}"):
        for name, options in schemes.items():
            # A short k compiles each operation first, which a user pays for only once.
            measured(device, curve, 3, curve.generator, **options)
            runs[name] = measured(device, curve, k, curve.generator, **options)
    return runs


def plot_partitions(runs: Mapping[str, Run]) -> Plot:
    """Each named run's whole time, and the shares of its breakdown."""
    _check(runs)
    names, totals = list(runs), np.array([run.breakdown.total for run in runs.values()])
    size = (9, 1.5 + 0.42 * len(runs))
    with drawing("the time of each partition", 1, 2, size=size, sharey=True) as plot:
        whole, shares = plot.axes
        bars = whole.barh(names, totals, color=GREY)
        whole.bar_label(bars, [display.duration(total) for total in totals], padding=4)
        whole.set(
            xscale="log", xlim=(totals.min() / 3, totals.max() * 8), title="How long it takes"
        )
        whole.set_xlabel("on a logarithmic scale")
        _time_axis(whole.xaxis)
        whole.invert_yaxis()
        parts = 100 * np.array([_parts(run) for run in runs.values()]).T / totals
        for (part, colour), share, end in zip(_PARTS.items(), parts, parts.cumsum(0), strict=True):
            bars = shares.barh(names, share, left=end - share, color=colour, label=part)
            labels = [f"{each:.0f}" if each >= 7 else "" for each in share]
            ink = "white" if colour in (BLUE, GREEN) else INK
            shares.bar_label(bars, labels, label_type="center", color=ink, size=9)
        shares.set(xlim=(0, 100), xlabel="% of that time", title="Where the time goes")
        shares.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return plot


def plot_bus_cost(runs: Mapping[str, Run], call: float = BusCost.call) -> Plot:
    """Compute plus bus calls, against the price of a call. `call` seconds is marked."""
    _check(runs)
    if not isinstance(call, int | float) or not _PRICES[0] <= call <= _PRICES[-1]:
        raise InvalidArgument("the price of a call must be from 0.001 to 1,000 microseconds")
    with drawing("time against the price of a bus call", size=(9, 4)) as plot:
        (axes,) = plot.axes
        for name, run in runs.items():
            marked = display.duration(priced(run, call))
            look = {} if run.bus_calls else {"color": INK, "linestyle": "--"}
            (line,) = axes.loglog(_PRICES, priced(run, _PRICES), label=f"{name}: {marked}", **look)
            axes.scatter([call], [priced(run, call)], color=line.get_color(), zorder=3)
        axes.axvline(call, color=PALE, linewidth=3, zorder=0)
        axes.set(xlabel="price of one bus call", ylabel="compute and bus calls", xmargin=0)
        axes.set_title("If the driver cost nothing but its bus calls")
        _time_axis(axes.xaxis)
        _time_axis(axes.yaxis)
        title = f"At {display.duration(call)} a call"
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), title=title)
    return plot


def priced(run: Run, call: Any) -> Any:
    """Give a run's time, at some price for each bus call."""
    return run.breakdown.compute + run.bus_calls * call


def _parts(run: Run) -> tuple[float, ...]:
    spent = run.breakdown
    return spent.transfer_in, spent.compute, spent.transfer_out, spent.host - spent.overlapped


def _time_axis(axis: Any) -> None:
    axis.set_major_formatter(lambda seconds, _: display.duration(seconds))
    axis.set_minor_formatter("")


def _check(runs: Any) -> None:
    if not (isinstance(runs, Mapping) and runs and all(isinstance(r, Run) for r in runs.values())):
        raise InvalidArgument(
            "runs must map names to values of last_run, as compare_partitions does"
        )
