"""Widgets for the plots. Each has a `model` device of its own, so it outlives the notebook's."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache

from hw.spec.cores import CORES
from pynq_driver.crypto.curves import Curve, curve_names, get_curve
from pynq_driver.crypto.curves.checks import Point
from pynq_driver.crypto.formulas.coordinates import COORDINATES
from pynq_driver.device import Device, connect
from pynq_driver.engine.supervisor import BusCost
from pynq_driver.engine.supervisor.run import Run
from pynq_driver.errors import InvalidArgument
from pynq_driver.scheduler import METHODS
from pynq_driver.scheduler.schedule import WINDOWS
from pynq_driver.teach.comparisons import plot_built_in
from pynq_driver.teach.figure import Plot
from pynq_driver.teach.interactive import Explorer, dropdown, slider, text, whole_number
from pynq_driver.teach.measuring import measured
from pynq_driver.teach.partitions import plot_bus_cost
from pynq_driver.teach.scalars import drawable_scalar, plot_digits, plot_steps
from pynq_driver.teach.toy import TOY, drawable, plot_addition, plot_walk, points_of

_ONE_BY_ONE = "add G each time"
_DEFAULT = "default"
_BUILT_IN = "built-in"
_SCALARS_KEPT = 6
_K = 3**15


@cache
def _model(core: str = "fast") -> Device:
    return connect("model", core)


def explore_addition(curve: Curve = TOY) -> Explorer:
    """`plot_addition`, for any two points."""
    curve = drawable(curve)
    points: dict[str, Point | None] = {str(point): point for point in points_of(curve)}
    points["∞"] = None
    start = str(curve.generator)
    return Explorer(
        lambda first, second: plot_addition(_model(), curve, points[first], points[second]),
        first=dropdown("P", points, start),
        second=dropdown("Q", points, start),
    )


def explore_walk(curve: Curve = TOY) -> Explorer:
    """`plot_walk`, for any k and method."""
    curve = drawable(curve)

    def draw(k: int, method: str) -> Plot:
        return plot_walk(_model(), curve, k, method=None if method == _ONE_BY_ONE else method)

    return Explorer(
        draw,
        k=slider("k", 1, curve.order, min(23, curve.order - 1)),
        method=dropdown("method", [_ONE_BY_ONE, *METHODS], "binary-lr"),
    )


def explore_digits(k: int = _K) -> Explorer:
    """`plot_digits`, for any k and window."""
    return Explorer(
        lambda k, window: plot_digits(whole_number("k", k), window=window),
        k=text("k", k),
        window=slider("window", WINDOWS[0], WINDOWS[-1], 4),
    )


def explore_multiplication(
    curve: str | Curve = "P-256", k: int | str = _K, *, method: str = "naf", core: str = "fast"
) -> Explorer:
    """`plot_steps`, for any curve, core, method, coordinates and k.

    The method "built-in" is the core's own kP, which keys use. It shows the last few k together.
    """
    curve = get_curve(curve)
    curves = {each.name: each for each in (TOY, *map(get_curve, curve_names()), curve)}
    tried: dict[tuple[str, str], dict[int, int]] = defaultdict(dict)

    def draw(curve: str, core: str, method: str, coordinates: str, k: str) -> Plot:
        system = None if coordinates == _DEFAULT else coordinates
        device, chosen, scalar = _model(core), curves[curve], whole_number("k", k)
        if method != _BUILT_IN:
            return plot_steps(device, chosen, scalar, method, coordinates=system)
        if system is not None:
            raise InvalidArgument(f"the built-in kP has its own coordinates: choose {_DEFAULT}")
        cycles = tried[core, curve]
        if drawable_scalar(scalar) >= chosen.order:
            raise InvalidArgument(
                f"k must be below the curve's order, of {chosen.order.bit_length()} bits, as a key "
                "is. A longer k is first reduced, in a job of its own"
            )
        run = measured(device, chosen, scalar, chosen.generator)
        cycles.pop(scalar, None)
        cycles[scalar] = run.cycles or 0
        return plot_built_in(device, chosen, dict(list(cycles.items())[-_SCALARS_KEPT:]))

    return Explorer(
        draw,
        curve=dropdown("curve", curves, curve.name),
        core=dropdown("core", CORES, core),
        method=dropdown("method", [_BUILT_IN, *METHODS], method),
        coordinates=dropdown("coordinates", [_DEFAULT, *COORDINATES], _DEFAULT),
        k=text("k", k),
    )


def explore_bus_cost(runs: Mapping[str, Run]) -> Explorer:
    """`plot_bus_cost`, for any price."""

    def draw(price: str) -> Plot:
        try:
            microseconds = float(price)
        except ValueError:
            raise InvalidArgument("the price must be a number, such as 30 or 0.2") from None
        return plot_bus_cost(runs, microseconds / 1e6)

    return Explorer(draw, price=text("µs for a call", f"{BusCost.call * 1e6:g}"))
