"""Curves that are small enough to draw: their points, a sum, and the way to kP."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pynq_driver.common.arguments import as_integer
from pynq_driver.crypto.curves import Curve, get_curve
from pynq_driver.crypto.curves.checks import Point
from pynq_driver.crypto.curves.number_theory import square_root
from pynq_driver.crypto.curves.points import as_point
from pynq_driver.device import Device
from pynq_driver.errors import InvalidArgument
from pynq_driver.scheduler import Schedule
from pynq_driver.scheduler.steps import Action
from pynq_driver.teach.figure import BLUE, GREEN, GREY, ORANGE, PALE, RED, Plot, drawing
from pynq_driver.teach.scalars import KINDS, OPERATION_COLOURS

TOY = Curve(p=23, a=1, b=4, generator=(4, 7), order=29, name="toy")
TOY_16_BITS = Curve(p=65521, a=65518, b=10, generator=(21817, 43092), order=65183)
"""That of notebooks 7, 10 and 12."""
_LARGEST_P = 1021
_LARGEST_K = 256
_LABELLED = 40
"""More labels than this would hide the points."""
_BESIDE_NOTES: dict[str, Any] = {"size": (8.75, 5.25), "gridspec_kw": {"width_ratios": (4, 3)}}


def drawable(curve: str | Curve) -> Curve:
    """Check that a curve is small enough to draw."""
    curve = get_curve(curve)
    if curve.binary or curve.p > _LARGEST_P:
        raise InvalidArgument(
            f"{curve.name} cannot be drawn: take a curve over GF(p) with p up to {_LARGEST_P}"
        )
    return curve


def points_of(curve: Curve) -> list[Point]:
    """All but infinity."""
    p = curve.p
    roots = ((x, square_root((x**3 + curve.a * x + curve.b) % p, p)) for x in range(p))
    return sorted({(x, int(sign * y % p)) for x, y in roots if y is not None for sign in (1, -1)})


def plot_chord_and_tangent() -> Plot:
    """The rule for adding and doubling, on y^2 = x^3 - x + 1 over the real numbers."""
    with drawing("the chord and tangent rule", 1, 2, size=(8.5, 4), sharey=True) as plot:
        xs, ys = np.meshgrid(np.linspace(-2, 2.5, 200), np.linspace(-3, 3, 200))
        cases = ("Adding: a chord", -1.25, 0.1, "P + Q"), ("Doubling: a tangent", -0.8, -0.8, "2P")
        for axes, (title, x1, x2, name) in zip(plot.axes, cases, strict=True):
            y1, y2 = (np.sqrt(x**3 - x + 1) for x in (x1, x2))
            slope = (3 * x1**2 - 1) / (2 * y1) if x1 == x2 else (y2 - y1) / (x2 - x1)
            x3 = slope**2 - x1 - x2
            y3 = y1 + slope * (x3 - x1)
            axes.axhline(0, color=PALE)
            axes.contour(xs, ys, ys**2 - (xs**3 - xs + 1), [0], colors=GREY)
            axes.axline((x1, y1), slope=slope, color=ORANGE)
            terms = {"P": (x1, y1)} | ({} if x1 == x2 else {"Q": (x2, y2)})
            _construction(axes, terms, name, (x3, -y3), (x3, y3))
            axes.set(title=title, xlabel="x", xlim=(-2, 2.5), ylim=(-3, 3))
        plot.axes[0].set_ylabel("y")
    return plot


def plot_curve(curve: str | Curve) -> Plot:
    """Every point of a small curve over a prime field."""
    curve = drawable(curve)
    with drawing(f"the points of {_equation(curve)}", size=(5.5, 5.25)) as plot:
        (axes,) = plot.axes
        _grid(axes, curve, BLUE)
        _mark(axes, curve.generator, "G", RED)
        count = curve.order * curve.cofactor
        axes.set_title(f"{_equation(curve)}: {count - 1} points, and ∞")
    return plot


def plot_addition(
    device: Device, curve: str | Curve, first: Point | None, second: Point | None
) -> Plot:
    """The line through two points, and the working for their sum, which the device computes."""
    curve = drawable(curve)
    first, second = (None if each is None else as_point(curve, each) for each in (first, second))
    total, name = device.add(curve, first, second), "2P" if first == second else "P + Q"
    terms = {"P": first} | ({} if first == second else {"Q": second})
    with drawing(f"{name} = {_text(total)}", 1, 2, **_BESIDE_NOTES) as plot:
        axes, notes = plot.axes
        _grid(axes, curve, GREY)
        places = {term: _place(curve, point) for term, point in terms.items()}
        third = None
        if first is None or second is None:
            working = ["∞ is the zero of the group:", "adding it changes nothing."]
            places = {term: places[term] for term in places if terms[term] != total}
        elif total is None:
            working = ["The line is vertical, so its third", "point is the one at infinity."]
            axes.axvline(first[0], color=ORANGE, label="the line")
        else:
            slope, working = _working(curve, first, second)
            xs = np.arange(curve.p)
            line = xs, (first[1] + slope * (xs - first[0])) % curve.p
            axes.plot(*line, "x", color=ORANGE, label=f"the line, modulo {curve.p}")
            third = curve.negate(total)
        _construction(axes, places, name, _place(curve, total), third)
        given = [f"{term} = {_text(point)}" for term, point in terms.items()]
        _notes(
            notes, axes, [*given, "", *working, "", f"{name} = {_text(total)} on {device.backend}"]
        )
    return plot


def plot_walk(device: Device, curve: str | Curve, k: int, *, method: str | None = None) -> Plot:
    """The multiples of the generator on the way to kG: by a method, or else adding G each time."""
    curve, k = drawable(curve), as_integer("k", k)
    if not 1 <= k <= _LARGEST_K:
        raise InvalidArgument(f"k must be 1 to {_LARGEST_K} for the walk to be drawn")
    if method is None:
        moves = [("addition", multiple, multiple + 1) for multiple in range(1, k)]
    else:
        moves = list(_moves(device.schedule(curve, k, method=method)))
    visited = sorted({1, k}.union(*(move[1:] for move in moves)))
    points = {each: device.multiply(curve, each % curve.order, curve.generator) for each in visited}
    places = {each: _place(curve, point) for each, point in points.items()}
    with drawing(f"the walk to {k}G = {_text(points[k])}", 1, 2, **_BESIDE_NOTES) as plot:
        axes, notes = plot.axes
        _grid(axes, curve, GREY)
        for kind, start, end in moves:
            arrow = {"arrowstyle": "-|>", "color": OPERATION_COLOURS[kind], "shrinkB": 7}
            axes.annotate("", places[end], places[start], arrowprops=arrow, annotation_clip=False)
        for kind, colour in OPERATION_COLOURS.items():
            if count := sum(move[0] == kind for move in moves):
                axes.plot([], [], color=colour, label=f"{count} {kind}{'s' * (count > 1)}")
        # Where multiples meet in one point, it carries the last one's name.
        named = {places[each]: each for each in (visited if len(visited) <= _LABELLED else (1, k))}
        for place, each in (named | {places[k]: k}).items():
            axes.plot(*place, "o", color=RED if each == k else BLUE, markersize=13, zorder=4)
            look = {"color": "white", "size": 8, "weight": "bold", "zorder": 5}
            axes.text(*place, str(each), ha="center", va="center_baseline", **look)
        route = "Adding G each time" if method is None else f"By {method}"
        _notes(
            notes,
            axes,
            [
                route,
                "The point marked n is nG.",
                "",
                f"{k}G = {_text(points[k])} on {device.backend}",
            ],
        )
    return plot


def _moves(schedule: Schedule) -> Iterator[tuple[str, int, int]]:
    """Each point operation that counts, with the multiples that it goes from and to."""
    held: dict[str, int] = {}
    for step in schedule.steps:
        sources = [held[source.name] for source in step.sources]
        if step.negated:
            sources[-1] *= -1
        kind = KINDS.get(step.action)
        if step.action in (Action.ENTER, Action.RECALL):
            value = 1 << step.power
        else:
            value = 2 * sources[0] if kind == "doubling" else sum(sources)
        held[step.target.name] = value
        if kind and not step.dummy:
            yield kind, sources[0], value


def _working(curve: Curve, first: Point, second: Point) -> tuple[int, list[str]]:
    (x1, y1), (x2, y2), p = first, second, curve.p
    if first == second:
        formula, rise, run = f"(3·{x1}² + {curve.a}) / (2·{y1})", 3 * x1**2 + curve.a, 2 * y1
    else:
        formula, rise, run = f"({y2} - {y1}) / ({x2} - {x1})", y2 - y1, x2 - x1
    inverse = pow(run, -1, p)
    slope = rise * inverse % p
    x3 = (slope**2 - x1 - x2) % p
    return slope, [
        f"Modulo {p}:",
        f"s = {formula}",
        f"  = {rise % p} / {run % p} = {rise % p}·{inverse} = {slope}",
        f"x = {slope}² - {x1} - {x2} = {x3}",
        f"y = {slope}·({x1} - {x3}) - {y1} = {(slope * (x1 - x3) - y1) % p}",
    ]


def _construction(axes: Any, terms: dict[str, Any], name: str, total: Any, third: Any) -> None:
    """The terms, the line's third point, and its mirror image."""
    if third is not None:
        axes.plot(
            *zip(third, total, strict=True), "--", color=GREEN, label="mirror the third point"
        )
        axes.plot(*third, "o", color=GREEN, markerfacecolor="none", markersize=12)
    for term, place in terms.items():
        _mark(axes, place, term, BLUE)
    _mark(axes, total, name, GREEN)


def _grid(axes: Any, curve: Curve, colour: str) -> None:
    p, step = curve.p, 2 if curve.p < 32 else 10 if curve.p < 150 else 100
    axes.scatter(*zip(*points_of(curve), strict=True), s=min(30, 2500 / p), color=colour)
    axes.axhline(p / 2, color=GREY, linestyle=":", linewidth=1)
    limits, ticks = (-0.04 * p, 1.1 * p), range(0, p, step)
    axes.set(xticks=ticks, yticks=ticks, xlim=limits, ylim=limits, xlabel="x", ylabel="y")
    axes.set_title(_equation(curve))
    axes.grid()


def _place(curve: Curve, point: Point | None) -> tuple[float, float]:
    """Infinity is drawn beyond the grid's corner."""
    return point or (1.02 * curve.p, 1.02 * curve.p)


def _mark(axes: Any, place: Any, name: str, colour: str) -> None:
    axes.plot(*place, "o", color=colour, markersize=8, zorder=4)
    paper = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 0.5}
    shift = {"xytext": (5, 6), "textcoords": "offset points"}
    axes.annotate(name, place, color=colour, weight="bold", bbox=paper, zorder=5, **shift)


def _notes(notes: Any, axes: Any, lines: list[str]) -> None:
    notes.axis("off")
    notes.text(0, 0.95, "\n".join(lines), family="monospace", va="top", linespacing=1.6)
    handles, labels = axes.get_legend_handles_labels()
    if handles:
        notes.legend(handles, labels, loc="lower left")


def _equation(curve: Curve) -> str:
    terms = ["x³", {0: "", 1: "x"}.get(curve.a, f"{curve.a}x"), str(curve.b or "")]
    return f"y² = {' + '.join(filter(None, terms))} over GF({curve.p})"


def _text(point: Point | None) -> str:
    return "∞" if point is None else str(point)
