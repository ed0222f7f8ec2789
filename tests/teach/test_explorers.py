"""Each widget's controls reach its plot."""

from itertools import product

import pytest

from pynq_driver import teach


@pytest.fixture(autouse=True)
def without_pixels(request, monkeypatch):
    """Rendering is most of the cost, and the notebooks' tests do it."""
    if not request.node.get_closest_marker("full"):
        monkeypatch.setattr(teach.Plot, "_repr_png_", lambda plot: b"")


def move(explorer, **values):
    for name, value in values.items():
        explorer.controls[name].value = value
    return explorer.shown


def test_addition():
    assert repr(move(teach.explore_addition(), second="(13, 11)")) == "<Plot: P + Q = (15, 6)>"


def test_the_walk():
    assert repr(move(teach.explore_walk(), k=29)) == "<Plot: the walk to 29G = ∞>"


def test_digits():
    explorer = teach.explore_digits(5)
    assert move(explorer, k="0") is None and "at least 1" in explorer.message
    assert repr(move(explorer, k=hex(2**255))) == "<Plot: the digits of a number of 256 bits>"


def test_multiplication():
    explorer = teach.explore_multiplication(k=7)
    assert move(explorer, curve="B-163") is None
    assert "the binary core serves it" in explorer.message
    title = move(explorer, core="binary").axes[0].get_title("left")
    assert "naf, affine, B-163: 3 D + 1 A" in title and "on the binary core" in title


def test_the_built_in_kp_is_the_one_that_the_exercise_times():
    scalars = 2**255, int("10" * 128, 2)
    explorer = teach.explore_multiplication(k=scalars[0], method="built-in")
    bars = {}
    for core in ("fast", "nist"):
        move(explorer, k=str(scalars[0]), core=core)
        bars[core] = [bar.get_width() for bar in move(explorer, k=hex(scalars[1])).axes[0].patches]
    assert bars["fast"][0] == bars["fast"][1]
    remark = "{:,.0f} and {:,.0f} cycles on nist".format(*bars["nist"])
    assert remark in teach.check("6.2", *scalars).message


@pytest.mark.full
def test_any_choice_gives_a_plot_or_a_message():
    explorer = teach.explore_multiplication(k=45)

    def choices(name):
        return [value for _, value in explorer.controls[name].options]

    curves = ["toy", "P-521", "SM2", "K-163"]
    drawn = set()
    for core, curve, method in product(choices("core"), curves, choices("method")):
        if move(explorer, core=core, curve=curve, method=method):
            drawn.add(core)
        else:
            assert explorer.message and "stopped by" not in explorer.message
    assert drawn == set(choices("core"))

    walk = teach.explore_walk()
    for _, method in walk.controls["method"].options:
        assert repr(move(walk, method=method, k=29)) == "<Plot: the walk to 29G = ∞>"
        assert repr(move(walk, k=1)) == "<Plot: the walk to 1G = (4, 7)>"
