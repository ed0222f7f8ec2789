"""Scalar methods and coordinates, compared by the cycles that a device counts."""

from collections.abc import Mapping
from typing import Any

from overlay.tools import progress
from pynq_driver.common.arguments import one_of
from pynq_driver.crypto.curves import Curve, get_curve
from pynq_driver.crypto.formulas.coordinates import COORDINATES
from pynq_driver.device import Device
from pynq_driver.errors import InvalidProgram
from pynq_driver.measure.bench.methods import count_formula
from pynq_driver.scheduler import METHODS
from pynq_driver.scheduler.steps import Action
from pynq_driver.teach.figure import BLUE, GREEN, ORANGE, Plot, drawing
from pynq_driver.teach.measuring import measured
from pynq_driver.teach.scalars import counted, drawable_scalar, label_of

_FAMILIES = {
    "any point": BLUE,
    "needs the point's stored table": GREEN,
    "the same steps for every k": ORANGE,
}


def plot_methods(
    device: Device, curve: str | Curve, k: int, *, coordinates: str | None = None
) -> Plot:
    """k times the generator, by each method that has these coordinates and fits the core."""
    curve, k = get_curve(curve), drawable_scalar(k)
    system = device.schedule(curve, k, method="naf", coordinates=coordinates).coordinates
    rows = []
    with progress(f"Measuring the methods on {device.backend}"):
        for name, method in METHODS.items():
            if system in method.coordinates and (cycles := _cycles(device, curve, k, name, system)):
                schedule = device.schedule(curve, k, method=name, coordinates=system)
                family = list(_FAMILIES)[2 if method.regular else method.stored]
                rows.append((label_of(schedule), cycles, counted(schedule.steps), family))
    return _bars(device, f"kG on {curve.name} in {system} coordinates", rows)


def plot_coordinates(device: Device, curve: str | Curve, k: int, *, method: str = "naf") -> Plot:
    """k times the generator in each system, beside its inversions (I) and products (M)."""
    curve, k, method = get_curve(curve), drawable_scalar(k), one_of("method", method, METHODS)
    rows = []
    with progress(f"Measuring the coordinates on {device.backend}"):
        for system in ["affine"] if curve.binary else COORDINATES:
            if system in METHODS[method].coordinates and (
                cycles := _cycles(device, curve, k, method, system)
            ):
                costs = (count_formula(curve, system, each) for each in (Action.DOUBLE, Action.ADD))
                rows.append((system, cycles, "D = {}, A = {}".format(*costs), "any point"))
    return _bars(device, f"kG on {curve.name} by {method}", rows)


def plot_built_in(device: Device, curve: Curve, cycles: Mapping[int, int]) -> Plot:
    """The cycles that the core's own kP took for each k."""
    rows = []
    for number, (k, count) in enumerate(cycles.items(), 1):
        name = f"k = {k}" if k < 10**9 else f"k no. {number}"
        rows.append((name, count, f"{k.bit_length()} bits, {k.bit_count()} ones", "any point"))
    return _bars(device, f"The built-in kP on {curve.name}", rows)


def _cycles(device: Device, curve: Curve, k: int, method: str, system: str) -> int | None:
    try:
        return measured(device, curve, k, curve.generator, method=method, coordinates=system).cycles
    except InvalidProgram:
        if not device.serves(curve):
            raise
        return None


def _bars(device: Device, subject: str, rows: list[tuple[str, int, str, str]]) -> Plot:
    """Each row is a name, its cycles, a remark and its family."""
    if not rows:
        raise InvalidProgram(f"{subject}: the core has too few registers or instructions")
    names, cycles, remarks, families = zip(*rows, strict=True)
    assert device.core is not None
    with drawing(subject, size=(9, 1.1 + 0.36 * len(rows))) as plot:
        (axes,) = plot.axes
        bars = axes.barh(names, cycles, color=[_FAMILIES[family] for family in families])
        labels = [f"{count:,}   ({remark})" for count, remark in zip(cycles, remarks, strict=True)]
        axes.bar_label(bars, labels, padding=4, size=9)
        axes.invert_yaxis()
        axes.set(xlim=(0, 1.6 * max(cycles)), xlabel="cycles")
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.set_title(f"{subject}, on the {device.core.name} core ({device.backend})")
        examples: dict[str, Any] = dict(zip(families, bars, strict=True))
        if len(examples) > 1:
            place = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.16), "ncol": len(examples)}
            axes.legend(examples.values(), examples, **place)
    return plot
