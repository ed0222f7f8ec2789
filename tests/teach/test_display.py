"""What Jupyter shows for the library's own objects."""

import html
import pickle
import re

import pytest
from IPython.core.formatters import DisplayFormatter

import pynq_driver as ecc
from pynq_driver.common import display
from pynq_driver.measure.reproduce.table import Table

P256 = ecc.get_curve("P-256")
# FIPS 186-4, D.1.2.3.
GENERATOR_X = "0x6b17d1f2e12c4247f8bce6e563a440f277037d812deb33a0f4a13945d898c296"
TOY = {"p": 23, "a": 1, "b": 4, "generator": (4, 7), "order": 29}


def words(thing):
    return " ".join(html.unescape(re.sub("<.*?>", " ", thing._repr_html_())).split())


def test_a_device_and_its_run(model, software):
    assert re.fullmatch(
        r"Device on model .* Core fast Clock [\d.]+ MHz, estimated .* yes", words(model)
    )
    assert words(software) == "Device on software What runs no coprocessor"
    model.field(23).add(1, 2)
    run = model.last_run
    counts = f"Cycles {run.cycles} Bus calls {run.bus_calls} Words loaded first {run.loaded_words}"
    assert f"{counts} Compute" in words(run)
    assert "estimated" in words(run)
    software.field(23).add(1, 2)
    assert re.fullmatch(r"Run on software Compute [\d.]+ .?s", words(software.last_run))


def test_curves():
    assert f"Generator's x {GENERATOR_X}" in words(P256)
    assert "xy = x³ + ax² + b over GF(2^163) Polynomial 0x8" in words(ecc.get_curve("K-163"))
    named = ecc.Curve(**TOY, name="<b>")
    assert "p 23 a 1 b 4" in words(named) and "&lt;b&gt;" in named._repr_html_()


def test_points_stay_tuples(software):
    point = software.multiply(P256, 1, P256.generator)
    assert words(point).startswith(f"Point x {GENERATOR_X} y")
    assert {point} == {P256.generator} and repr(point) == repr(P256.generator)
    assert type(pickle.loads(pickle.dumps(point))) is tuple
    small = software.multiply(ecc.Curve(**TOY), 2, (4, 7))
    assert DisplayFormatter().format(small)[0] == {"text/plain": "(10, 18)"}


def test_nothing_private_is_shown(software):
    d = 3**150
    key = software.private_key(P256, d)
    public = key.public_key()
    assert f"x {public.point[0]:#x}" in words(public)
    shown = str([DisplayFormatter().format(each) for each in (key, public, software.last_run)])
    assert "PrivateKey on P-256" in shown
    assert str(d)[:12] not in shown and f"{d:x}"[:12] not in shown


def test_schedules_choices_and_profiles(model, software):
    schedule = model.schedule(P256, 7, method="naf")
    assert "R = 2 R; R = R - P" in words(schedule) and f"{schedule.cycles:,}" in words(schedule)
    long = software.schedule(P256, 2**100, method="naf")
    assert f"({len(long.steps) - 24} more); R = affine R" in words(long)
    choice = model.choose(P256, 7, P256.generator, coordinates="jacobian")
    assert f"{choice.best} {choice.best.cycles:,}" in words(choice)
    profile = model.profile("multiply", P256)
    assert f"all {profile.cycles:,} 100.0%" in words(profile)


def test_programs():
    @ecc.program(23)
    def square(x):
        return x * x

    assert words(square).startswith("Function square(x) Outputs 1")
    program = square.compile()
    assert " ".join(program.disassemble().split()) in words(program)
    assert display.listing("", "line\n" * 100).endswith("(60 more lines)</pre>")


def test_a_papers_table():
    table = Table("Title", ("name", "cycles"), [("a < b", 12345), ("none", None)], "A note.")
    assert words(table) == "Title name cycles a < b 12,345 none A note."
    assert '"text-align:right">12,345' in table._repr_html_()


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(0, "0 µs"), (3.85e-7, "0.385 µs"), (9.9996e-4, "1 ms"), (1234.5, "1230 s")],
)
def test_durations(seconds, text):
    assert display.duration(seconds) == text
