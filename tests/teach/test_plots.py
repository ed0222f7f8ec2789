"""The data in the plots, against plain arithmetic and the device's own counts."""

from itertools import pairwise, product

import pytest

import pynq_driver as ecc
from hw.spec.cores import PROCESSORS
from overlay.areas import AREAS
from pynq_driver import cores, teach
from pynq_driver.teach.toy import TOY

SMALL = ecc.Curve(p=97, a=2, b=3, generator=(3, 6), order=5)
"""It has a cofactor, and points with y = 0."""
# From python-ecdsa.
MULTIPLES = {1: (4, 7), 2: (10, 18), 3: (13, 11), 4: (15, 6), 5: (8, 8)}


def marks(axes):
    return {text.get_text(): text.xy for text in axes.texts}


def labels(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def row(axes, number=0):
    cells = sorted((*text.get_position(), text.get_text()) for text in axes.texts)
    return [(x, text) for x, y, text in cells if y == number]


@pytest.mark.parametrize("curve", [TOY, SMALL])
def test_a_curve_shows_each_solution_of_its_equation(curve):
    (axes,) = teach.plot_curve(curve).axes
    p, a, b = curve.p, curve.a, curve.b
    solutions = [
        (x, y) for x, y in product(range(p), repeat=2) if (y * y - x**3 - a * x - b) % p == 0
    ]
    assert list(map(tuple, axes.collections[0].get_offsets())) == solutions
    assert f"{len(solutions)} points" in axes.get_title("left")


def test_the_real_sums_lie_on_the_curve():
    for axes in teach.plot_chord_and_tangent().axes:
        assert len(marks(axes)) >= 2
        for x, y in marks(axes).values():
            assert y * y == pytest.approx(x**3 - x + 1)


@pytest.mark.parametrize(("second", "name", "total"), [(3, "P + Q", 4), (1, "2P", 2)])
def test_the_line_meets_both_terms_and_the_mirrored_sum(model, second, name, total):
    axes, notes = teach.plot_addition(model, TOY, MULTIPLES[1], MULTIPLES[second]).axes
    x, y = MULTIPLES[total]
    (line,) = (each for each in axes.lines if each.get_label().startswith("the line"))
    on_both = {point for point in map(tuple, line.get_xydata()) if TOY.contains(point)}
    assert on_both == {MULTIPLES[1], MULTIPLES[second], (x, 23 - y)}
    assert marks(axes)[name] == (x, y)
    working = [line for line in notes.texts[0].get_text().splitlines() if line[:1] in ("x", "y")]
    assert [int(line.split()[-1]) for line in working] == [x, y]


@pytest.mark.parametrize(
    ("curve", "first", "second", "result"),
    [
        (TOY, (4, 7), (4, 16), "P + Q = ∞"),
        (TOY, None, (4, 7), "P + Q = (4, 7)"),
        (TOY, None, None, "2P = ∞"),
        (SMALL, (30, 0), (30, 0), "2P = ∞"),
    ],
)
def test_sums_without_a_slope(model, curve, first, second, result):
    assert repr(teach.plot_addition(model, curve, first, second)) == f"<Plot: {result}>"


@pytest.mark.parametrize(
    ("method", "k", "route"),
    [(None, 4, [1, 2, 3, 4]), ("binary-lr", 5, [1, 2, 4, 5]), ("naf", 3, [1, 2, 4, 3])],
)
def test_the_walk(model, method, k, route):
    axes, _ = teach.plot_walk(model, TOY, k, method=method).axes
    arrows = [(text.xyann, text.xy) for text in axes.texts if not text.get_text()]
    assert arrows == list(pairwise(MULTIPLES[each] for each in route))
    named = {int(text.get_text()): text.get_position() for text in axes.texts if text.get_text()}
    assert named == {each: MULTIPLES[each] for each in route}


def test_every_row_of_digits_is_worth_k():
    (axes,) = teach.plot_digits(1007, window=3).axes
    names = labels(axes.yaxis)
    assert len(names) == 10
    for number, name in enumerate(names):
        lowest = -1 if name.startswith("fixed-window") else 0  # Its text is mid-window.
        assert sum(int(text) << int(x + lowest) for x, text in row(axes, number)) == 1007, name
    counts = dict(zip(names, labels(axes.child_axes[0].yaxis), strict=True))
    # 1007 is 1111101111 in binary, and 1024 - 16 - 1.
    assert (counts["binary-lr"], counts["naf"]) == ("9 D + 8 A", "10 D + 2 A")


def test_the_steps_and_their_cycles(model):
    above, below = teach.plot_steps(model, "P-256", 0b1011, "binary-lr").axes
    assert "".join(text for _, text in row(below)) == "DDADA"
    model.multiply("P-256", 0b1011, ecc.get_curve("P-256").generator, method="binary-lr")
    assert f"\n{model.last_run.cycles:,} cycles" in above.get_title("left")


def test_the_bars_are_the_devices_cycles(model):
    def bars(plot):
        (axes,) = plot.axes
        names = [text.split(",")[0] for text in labels(axes.yaxis)]
        return dict(zip(names, (bar.get_width() for bar in axes.patches), strict=True))

    def cycles(**options):
        model.multiply("P-256", 45, ecc.get_curve("P-256").generator, **options)
        return model.last_run.cycles

    methods = bars(teach.plot_methods(model, "P-256", 45, coordinates="mixed"))
    assert len(methods) == 8
    assert methods == {name: cycles(method=name, coordinates="mixed") for name in methods}
    systems = bars(teach.plot_coordinates(model, "P-256", 45))
    assert len(systems) == 5
    assert systems == {name: cycles(method="naf", coordinates=name) for name in systems}


def test_partitions(model, monkeypatch):
    monkeypatch.setattr(teach.Plot, "_repr_png_", lambda plot: b"")
    runs = teach.compare_partitions(model, TOY, 11)
    calls = [run.bus_calls for run in runs.values()]
    assert list(runs) == ["software", "field", "point", "scalar", "built-in"]
    assert calls[1] > calls[2] > calls[3] >= calls[4] > calls[0] == 0

    whole, shares = teach.plot_partitions(runs).axes
    spent = [run.breakdown for run in runs.values()]
    assert [bar.get_width() for bar in whole.patches] == [each.total for each in spent]
    parts = {bars.get_label(): bars for bars in shares.containers}
    for bar, each in zip(parts["transfer out"], spent, strict=True):
        assert bar.get_width() == pytest.approx(100 * each.transfer_out / each.total)
    assert [bar.get_x() + bar.get_width() for bar in parts["host"]] == pytest.approx([100] * 5)

    explorer = teach.explore_bus_cost(runs)
    explorer.controls["price"].value = "0.5"
    dots = [dot.get_offsets()[0][1] for dot in explorer.shown.axes[0].collections]
    assert dots == pytest.approx(
        [each.compute + n * 0.5e-6 for each, n in zip(spent, calls, strict=True)]
    )
    for wrong in ("free", "0", "nan", "-1", "1e9"):
        explorer.controls["price"].value = wrong
        assert "price" in explorer.message


def test_area_against_speed(model):
    dots = {dot.get_label(): dot.get_offsets()[0] for dot in teach.plot_cores().axes[0].collections}
    assert list(dots) == list(PROCESSORS) and list(AREAS) == cores.core_names()
    model.multiply("P-256", 1, ecc.get_curve("P-256").generator)
    assert tuple(dots["fast"]) == (AREAS["fast"].luts, model.last_run.breakdown.compute)
    for name, _, _, cycles, mhz, _, luts, *_ in teach.compare_cores().rows:
        assert tuple(dots[name]) == pytest.approx((luts, cycles / mhz / 1e6))


def test_reproducing_stops_at_the_tables_asked_for():
    (table,) = tables = teach.reproduce("Ananyi", samples=1, first=1)
    assert "Table 8" in table.title and "8,336" in tables._repr_html_()


@pytest.mark.parametrize(
    ("draw", "cause"),
    [
        (lambda device: teach.plot_curve("P-256"), "cannot be drawn"),
        (lambda device: teach.plot_curve("B-163"), "cannot be drawn"),
        (lambda device: teach.plot_addition(device, TOY, (4, 7), (4, 8)), "not on"),
        (lambda device: teach.plot_walk(device, TOY, 0), "k must be 1 to"),
        (lambda device: teach.plot_walk(device, TOY, 5, method="quick"), "choose from"),
        (lambda device: teach.plot_digits(2.5), "must be an integer"),
        (lambda device: teach.plot_digits(5, []), "at least one"),
        (lambda device: teach.plot_digits(5, window=9), "choose 2 to 8"),
        (lambda device: teach.plot_methods(device, "B-163", 5), "the binary core serves it"),
        (lambda device: teach.plot_methods(ecc.connect("software"), TOY, 5), "no cycles"),
        (lambda device: teach.plot_partitions({"none": None}), "must map names"),
        (lambda device: teach.reproduce("Gauss"), "choose from"),
        (lambda device: teach.reproduce("hu", samples=0), "at least 1"),
    ],
)
def test_refusals(model, draw, cause):
    with pytest.raises(ecc.Error, match=cause):
        draw(model)
