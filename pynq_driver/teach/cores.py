"""The cores side by side, and the papers' tables. All run on `model`: a board holds one."""

import random
from contextlib import closing
from functools import cache
from importlib import import_module
from itertools import islice
from typing import NamedTuple

from hw.spec.cores import CORES, PROCESSORS
from overlay.areas import AREAS
from overlay.tools import progress
from pynq_driver.common import display
from pynq_driver.common.arguments import as_integer, one_of
from pynq_driver.common.named_cores import PAPERS
from pynq_driver.crypto.curves import get_curve
from pynq_driver.device import connect
from pynq_driver.errors import InvalidArgument
from pynq_driver.measure.reproduce.table import Effort, Table
from pynq_driver.teach.figure import BLUE, GREY, ORANGE, Plot, drawing
from pynq_driver.teach.measuring import measured

_CURVES = ("P-256", "SM2", "B-283")
"""Of about equal strength. Each core takes the first that it serves."""


class Speed(NamedTuple):
    """One core's time for a multiplication."""

    curve: str
    cycles: int
    clock_mhz: float
    seconds: float


class _Tables(list[Table]):
    def __repr__(self) -> str:
        return "\n\n".join(map(str, self))

    def _repr_html_(self) -> str:
        return "".join(table._repr_html_() for table in self)


@cache
def speeds() -> dict[str, Speed]:
    """Each core's own kP, for one seeded k."""
    found = {}
    with progress("Running kP on the model of each core"):
        for name in PROCESSORS:
            with connect("model", name) as device:
                curve = get_curve(next(filter(device.serves, _CURVES)))
                k = random.Random(0).randrange(curve.order)
                run = measured(device, curve, k, curve.generator)
                assert run.cycles and device.clock_mhz
                found[name] = Speed(curve.name, run.cycles, device.clock_mhz, run.breakdown.compute)
    return found


def compare_cores() -> Table:
    """Each core's area, clock and kP."""
    papers = {core: paper.title() for paper, core in PAPERS.items()}
    return Table(
        "One kP on each core",
        ("Core", "After", "Curve", "Cycles", "MHz", "ms", "LUTs", "DSPs", "Constant time"),
        [
            (
                *(name, papers.get(name), speed.curve, speed.cycles, speed.clock_mhz),
                *(speed.seconds * 1e3, *AREAS[name], "yes" if CORES[name].constant_time else "no"),
            )
            for name, speed in speeds().items()
        ],
        "Cycles are simulated on model, for one seeded k. Area and clock are Yosys's estimates "
        "for the XC7Z020, without routing.",
    )


def plot_cores() -> Plot:
    """Estimated area against the time of one kP, for each core."""
    with drawing("area against speed for each core", size=(8.5, 4.75)) as plot:
        (axes,) = plot.axes
        for name, speed in speeds().items():
            area, colour = AREAS[name], ORANGE if CORES[name].constant_time else BLUE
            place = area.luts, speed.seconds
            axes.scatter(*place, s=40 + 2 * area.dsps, color=colour, label=name)
            beside = {"textcoords": "offset points", "ha": "center"}
            gap = 5 + area.dsps / 25
            axes.annotate(name, place, (0, gap), va="bottom", weight="bold", **beside)
            remark = f"{display.duration(speed.seconds)}\n{area.dsps} DSPs"
            axes.annotate(remark, place, (0, -gap), va="top", size=9, **beside)
        axes.set(yscale="log", xlim=(0, 1.15 * max(area.luts for area in AREAS.values())))
        axes.margins(y=0.18)
        axes.set(xlabel="LUTs, estimated", ylabel="one kP: simulated cycles at the estimated clock")
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.yaxis.set_major_formatter(lambda seconds, _: display.duration(seconds))
        axes.grid()
        axes.set_title("Area against speed: a dot grows with its DSPs, and orange is constant-time")
        axes.text(0.01, 0.02, "↙ smaller and faster", color=GREY, transform=axes.transAxes)
    return plot


def reproduce(
    paper: str, *, samples: int = Effort.samples, first: int | None = None
) -> list[Table]:
    """A paper's tables of cycles beside ours, or only the `first` so many."""
    paper = one_of("paper", paper, PAPERS)
    if as_integer("samples", samples) < 1 or (first is not None and as_integer("first", first) < 1):
        raise InvalidArgument("samples and first must be at least 1")
    tables = import_module(f"pynq_driver.measure.reproduce.{paper}").tables(Effort(samples=samples))
    with progress(f"Reproducing {paper.title()}'s tables on model"), closing(tables):
        return _Tables(islice(tables, first))
