"""The pictures of the processor show what it does, and its exercises tell right from wrong."""

import re

import numpy as np
import pytest
from amaranth import Module

import pynq_driver as ecc
from pynq_driver import cores, teach
from pynq_driver.teach.processor import waveform
from tests.cores.units import Slow, small_core
from tests.programs.toys import GF23

SOURCE = """
.modulus 97
.input x, y
.output z
    MUL xy, x, y | ADD s, x, y
    SUB z, s, xy
"""
PROGRAM = ecc.assemble(SOURCE)
BRANCHING = """
.modulus 83
.input x, y, bit:word
.output z
        BRANCH bit, times
        ADD z, x, y | JUMP done
times:  MUL z, x, y
done:   STOP
"""


@ecc.program(97)
def inverse_of_square(x):
    return (x * x).inverse()


def bars(plot):
    """Each bar's first and last cycle."""
    paths = [path for each in plot.axes[-1].collections[::2] for path in each.get_paths()]
    return sorted((path.get_extents().x0, path.get_extents().x1) for path in paths)


def labels(plot):
    return [text.get_text() for text in plot.axes[-1].texts]


def cycles_in_title(plot):
    return int(re.search(r"([\d,]+) cycles", plot.axes[0].get_title("left"))[1].replace(",", ""))


def test_a_timeline_has_a_bar_from_each_issue_to_its_result():
    plot = teach.plot_timeline(PROGRAM, 5, 8)
    # A constant, two conversions, the program's three operations, and two more for the output.
    assert bars(plot) == [
        (0, 4),
        (4, 24),
        (5, 25),
        (25, 29),
        (25, 45),
        (45, 49),
        (49, 69),
        (69, 73),
    ]
    assert [label for label in labels(plot) if " " in label] == [
        "MUL xy, x, y",
        "ADD s, x, y",
        "SUB z, s, xy",
    ]


def test_a_timeline_follows_a_branch():
    program = ecc.assemble(BRANCHING)
    for bit, taken, other in ((0, "ADD z, x, y", "MUL z, x, y"), (1, "MUL z, x, y", "ADD z, x, y")):
        found = labels(teach.plot_timeline(program, 2, 3, bit))
        assert taken in found
        assert other not in found


def test_a_timeline_shows_an_inversion_even_of_zero():
    plot = teach.plot_timeline(inverse_of_square, 0, cycles=400)
    assert "INVERT" in labels(plot)
    assert max(end - start for start, end in bars(plot)) > 100


@pytest.mark.parametrize("name", ["multiply", "sign", "verify", "exchange"])
def test_a_built_in_program_is_as_long_as_its_profile(model, name):
    profile = model.profile(name, GF23)
    running = profile.cycles - profile.phases["wiping"] - profile.phases["moving jobs"]
    plot = teach.plot_timeline(name, GF23)
    assert 0 <= running - cycles_in_title(plot) <= 4
    assert len(plot.axes) == 2


def test_a_schedule_and_a_published_core(model):
    schedule = model.schedule(GF23, 11, method="naf")
    assert schedule.cycles - cycles_in_title(teach.plot_timeline(schedule)) == 24
    plot = teach.plot_timeline("multiply", GF23, core="divider")
    assert "divider" in [label.get_text() for label in plot.axes[-1].get_yticklabels()]


@pytest.mark.full
def test_a_waveform_shows_the_hardwares_values():
    program = ecc.assemble(SOURCE, cores.toy_core())
    plot = teach.plot_waveform(program, 5, 8, start=24, cycles=27, signals=["engine.following"])
    written = dict(label.split(" = ") for label in labels(plot) if " = " in label)
    found = {name: int(value) * pow(2**32, -1, 97) % 97 for name, value in written.items()}
    assert found == {"x": 5, "y": 8, "s": 13, "xy": 40, "z": (13 - 40) % 97}
    assert {"MUL", "ADD", "SUB", "RUN", f"{written['x']}, {written['y']}"} <= set(labels(plot))
    [product] = [text for text in plot.axes[0].texts if text.get_text().startswith("xy")]
    assert 45 < product.get_position()[0] < 47


@pytest.mark.full
def test_a_recording_of_verilator_reads_alike(rtl, tmp_path):
    with ecc.connect("rtl", waveform=tmp_path / "run.vcd") as device:
        PROGRAM(device, 5, 8)
    recorded = labels(teach.plot_waveform(tmp_path / "run.vcd", cycles=75))
    assert f"r6 = {(13 - 40) % 97}" in recorded
    assert [label for label in recorded if label.isalpha()].count("MUL") == 4


@pytest.fixture(scope="module")
def mismatch(tmp_path_factory):
    class Lying(cores.LazyAdder):
        def behaviour(self, core, op, setup):
            return super().behaviour(core, op, (setup[0], setup[0]))

    unit, path = Lying(1), tmp_path_factory.mktemp("unit") / "unit.vcd"
    operands = {cores.Op.ADD: [(1, 2), (90, 80)]}
    with pytest.raises(cores.UnitMismatch) as caught:
        cores.check_unit(unit, 97, core=cores.toy_core(unit), operands=operands, waveform=path)
    return caught.value


def test_a_units_recording_is_shown_where_it_failed(mismatch):
    assert {"1, 2", "3", "90, 80", "170"} <= set(labels(teach.plot_waveform(mismatch.waveform)))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"signals": ["unit.request_a"]}, "is it unit.request__a"),
        ({"start": 9999}, "no cycle 9,999"),
        ({"cycles": 9999}, "use GTKWave"),
        ({"core": "fast"}, "takes no inputs and no core"),
    ],
)
def test_a_recording_refuses(mismatch, options, cause):
    with pytest.raises(ecc.InvalidArgument, match=cause):
        teach.plot_waveform(mismatch.waveform, **options)


def test_without_amaranth_a_waveform_is_a_note(monkeypatch):
    monkeypatch.setattr(waveform, "why_not_amaranth", lambda: "Amaranth is not installed")
    assert "Amaranth is not installed" in labels(teach.plot_waveform(inverse_of_square, 3))[0]


def test_a_trace_is_drawn_as_it_was_counted():
    with ecc.connect("model", activity=True) as device, device.activity() as activity:
        PROGRAM(device, 5, 8)
    plot = teach.plot_activity(activity, marks=[(5, "early"), (30, "here")], start=10, cycles=40)
    assert np.array_equal(plot.axes[0].patches[0].get_data().values, activity.trace[10:50])
    assert labels(plot) == ["here"]
    assert "model's registers" in plot.axes[0].get_title("left")
    assert len(teach.plot_activity({"one": activity, "other": activity}).axes) == 2
    with pytest.raises(ecc.InvalidArgument, match="marks are pairs"):
        teach.plot_activity(activity, marks=[30])


def test_stepping():
    def seen():
        return " ".join(re.sub("<.*?>", " ", explorer.shown._repr_html_()).split())

    explorer = teach.explore_steps(PROGRAM, 5, 8)
    back, forward, *_ = explorer._box.children[0].children
    assert "Cycle 0. Next is bundle 0, which the assembler added." in seen()
    for button in (back, forward, forward, forward):
        button.click()
    assert "Cycle 25. Next is bundle 3, from line 5." in seen()
    assert f"y 8 {8 * 2**264 % 97} just changed" in seen()

    explorer.controls["step"].value = 999
    assert f"with the result {(13 - 40) % 97}." in seen()
    explorer.controls["input_x"].value = "1"
    assert "with the result 1." in seen()
    for typed, cause in (("five", "x must be a whole number"), ("-1", "x must be from 0")):
        explorer.controls["input_x"].value = typed
        assert cause in explorer.message


def test_stepping_follows_a_branch_and_a_fault():
    explorer = teach.explore_steps(ecc.assemble(BRANCHING), 2, 3, 0)
    explorer.controls["input_bit"].value = "1"
    explorer.controls["step"].value = 999
    assert "with the result 6." in explorer.shown._repr_html_()
    explorer = teach.explore_steps(inverse_of_square, 0)
    explorer.controls["step"].value = 999
    assert "inverted zero" in explorer.shown._repr_html_()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: teach.plot_timeline(SOURCE), "choose from multiply"),
        (lambda: teach.plot_timeline("sign"), "needs a curve"),
        (lambda: teach.plot_timeline(7), "needs a program"),
        (lambda: teach.plot_timeline(PROGRAM, 5), "takes the inputs x, y"),
        (lambda: teach.plot_timeline(PROGRAM, 5, 8, start=73), "only 73 cycles"),
        (lambda: teach.plot_timeline(PROGRAM, 5, 8, cycles=0), "cycles at least 1"),
        (lambda: teach.plot_timeline(PROGRAM, 5, 8, core="nist"), "is for the fast core"),
        (lambda: teach.plot_timeline(ecc.assemble("STOP")), "nothing to draw"),
        (lambda: teach.plot_waveform("missing.vcd"), "cannot read missing.vcd"),
        (lambda: teach.plot_waveform(__file__), "not the VCD file"),
        (lambda: teach.plot_activity([1, 2]), "device.activity()"),
        (lambda: teach.explore_steps(PROGRAM, 5, 8, step=99), "step must be from 0 to 8"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(ecc.InvalidArgument, match=cause):
        call()


def assembly(inputs, *lines):
    return "\n".join([".modulus 83", f".input {inputs}", ".output z", *lines])


@pytest.mark.parametrize(
    ("number", "answers", "cause"),
    [
        ("3.1", [assembly("x", "MUL z, x, x")], "x = 5 it gives 25, and it should give 55"),
        ("3.1", [assembly("x", "MULL z, x, x")], "unknown instruction MULL"),
        ("3.1", [assembly("x, y", "MUL z, x, y")], "Keep the inputs x"),
        ("3.1", [PROGRAM], "the assembly text itself"),
        ("3.2", [3 * teach.latencies(83)["MUL"]] * 2, "independent products do not take"),
        ("3.2", [22, 22], "chained products do not take 22"),
        (
            "3.3",
            [assembly("a, b, c, d", "MUL z, a, b", "MUL z, z, c", "MUL z, z, d")],
            "It is right, but takes",
        ),
        ("7.1", [5], "and this one took"),
        ("7.1", [16], "from 1 to 15"),
        ("7.2", [lambda letters: 0b1011], "For DA it gives 11"),
        ("7.3", [BRANCHING], "may leak at line 5"),
        ("9.1", [lambda x, y: (x, y)], "it gives"),
        ("9.2", [lambda value: value % 65521], "It uses %"),
        ("9.3", [lambda a, b, p, mux: a - b], "it gives -1"),
        ("9.3", [lambda a, b, p, mux: a - b if a >= b else a - b + p], "is no hardware"),
        ("9.3", [lambda a, b, p, mux: mux(a >= b, a - b, a - b + 13)], "As hardware"),
        ("9.3", [lambda a, b, p, mux: (a - b) % p], "It uses %"),
        ("9.3", [lambda a, b, p, mux: a - b - (a - b) // 13 * 13], "It uses //"),
    ],
)
def test_a_wrong_answer_is_told_why(number, answers, cause):
    verdict = teach.check(number, *answers)
    assert verdict.state == "wrong"
    assert cause in verdict.message


def test_a_response_that_is_not_zero_while_idle_is_drawn(tmp_path):
    class Talkative(Slow):
        def build(self, core):
            return Hardware(core)

    class Hardware(cores.UnitComponent):
        def elaborate(self, platform):
            m = Module()
            m.d.sync += self.response.value.eq(self.request.a + self.request.b)
            self.respond_after(m, 1, self.request.op == cores.Op.ADD)
            return m

    unit, path = Talkative(0), tmp_path / "unit.vcd"
    with pytest.raises(cores.UnitMismatch, match="idle response is not zero"):
        cores.check_unit(unit, 251, core=small_core(unit), waveform=path)
    labels = [text.get_text() for text in teach.plot_waveform(path).axes[0].texts]
    assert any(label.startswith("idle: ") for label in labels)
