"""What a student sees of the thesis's machine: listings, the waveform and the stepper."""

import pytest

import pynq_driver as ecc
from pynq_driver import teach
from pynq_driver.papers import ananyi
from tests.ananyi.bare import INV, JUMP, MULT, STOP, image, instruction
from tests.conftest import opened_device

SUM = ananyi.assemble("ADD X, Y, 0\nSUB 0, X, Z", "P-192", X=5, Y=8)


def labels(plot):
    return {text.get_text() for text in plot.axes[0].texts}


def test_listings():
    assert str(SUM).splitlines() == [
        "  1  00101400  ADD  X, Y, 0",
        "  2  c0000810  SUB  0, X, Z",
        "  3  f8000000  STOP",
    ]
    words = image(instruction(JUMP, 9), at9=instruction(INV | 3, 40, 7), at10=instruction(JUMP, 9))
    listed = [line[15:].split() for line in ananyi.disassemble(words).splitlines()]
    assert listed == [["JUMP", "9"], ["INV", "@40,", "0", ";", "P-384"], ["JUMP", "9"]]


@pytest.mark.parametrize(
    ("listing", "reason"),
    [
        ("JUMP 3", "jumps to 3, which is not in 1..2"),
        ("JUMP top", "jumps to top"),
        ("JUMP 3\nADD A, A, B\nADD B, B, C", "instruction 3 reads B"),
        ("STOP A", "1 addresses, not 0"),
    ],
)
def test_bad_jumps_are_refused(listing, reason):
    with pytest.raises(ecc.InvalidProgram, match=reason):
        ananyi.assemble(listing, "P-192", A=1)


def test_the_waveform_of_an_image():
    shown = labels(teach.plot_control_unit(SUM, cycles=50))
    assert {"ADD  X, Y, 0", "SUB  0, X, Z", "STOP", "13", "write"} <= shown


@pytest.mark.full
def test_the_waveform_of_a_schedule_on_rtl(tmp_path):
    curve = ecc.get_curve("P-192")
    for device in opened_device("rtl", "ananyi", waveform=tmp_path / "run.vcd"):
        device.multiply(curve, 2, curve.generator, method="binary-lr", coordinates="mixed")
    shown = labels(teach.plot_control_unit(tmp_path / "run.vcd", start=60, cycles=90))
    assert any(text.startswith("MULT @") for text in shown)


def test_the_stepper_shows_what_changed_and_where_an_image_fails():
    html = teach.explore_image(SUM, step=2).shown._repr_html_()
    assert "Cycles 18 to 41." in html and html.count("just changed") == 1
    failing = image(instruction(MULT, 9, 9, 0), instruction(INV, 0, 0, 0), instruction(STOP))
    assert "INV has an operand of zero" in teach.explore_image(failing).shown._repr_html_()


def test_only_a_schedules_first_program_stands_alone():
    with ecc.connect("model", "ananyi") as device:
        first, second, *_ = device.schedule("P-192", 2**60, method="naf").images()
    assert "R.X" in teach.explore_image(first).shown._repr_html_()
    with pytest.raises(ecc.InvalidProgram, match="step_programs"):
        teach.explore_image(second)


@pytest.mark.parametrize(
    ("number", "answers", "reason"),
    [
        ("11.1", ["SUB Y2, Y1, Z"], "it leaves"),
        ("11.1", ["DIV Y2, X2, Z"], "The image fails"),
        ("11.2", [55, 55], "MULT 0, 0, 0 does not take 55"),
        ("11.2", [43, 43], "MULT X, X, Z does not take 43"),
        ("11.3", ["MULT X, X, S\nMULT S, S, S\nMULT S, X, Z"], "171 cycles, and 153 are enough"),
    ],
)
def test_wrong_answers(number, answers, reason):
    verdict = teach.check(number, *answers)
    assert verdict.state == "wrong" and reason in verdict.message
