"""A user's core and unit, through the public interface and the commands."""

import csv
import json
import re
from pathlib import Path

import pytest

import pynq_driver as ecc
from pynq_driver import cores
from pynq_driver.cli import main
from tests.commands.test_docs import ROOT, examples, text_of
from tests.programs.toys import GF23, multiples
from tests.references.pyca import Twin

EXAMPLE = ROOT / "docs" / "examples" / "own_core.py"
MINE = f"{EXAMPLE}:mine"

# PYNQ binds its default driver to a core that it has not heard of, and that looks for a UIO device.
pytestmark = pytest.mark.filterwarnings("ignore:Interrupt irq not created")


@pytest.fixture(scope="module")
def narrow(tmp_path_factory):
    path = tmp_path_factory.mktemp("cores") / "Narrow.py"
    path.write_text(f"{EXAMPLE.read_text()}\nNARROW = mine(bits=32)\n")
    return f"{path}:NARROW"


@pytest.mark.full
def test_the_page_runs_and_names_all_that_is_public(monkeypatch):
    monkeypatch.chdir(ROOT)
    page = "development/own-core.md"
    exec(compile(examples(page, "python"), page, "exec"), {})
    words = set(re.findall(r"\w+", text_of(page) + text_of("cores.md")))
    assert {*cores.__all__, *cores.core_names()} <= words
    assert all(getattr(cores, name) for name in cores.__all__)


def test_the_example_signs_on_the_model():
    with ecc.connect("model", MINE) as device:
        assert Twin("P-256", 77).accepts(device.private_key("P-256", 77).sign(b"m"), b"m")


@pytest.mark.full
@pytest.mark.parametrize("backend", ["rtl", "virtual"])
def test_the_example_runs_alike_as_verilog(narrow, backend):
    with ecc.connect("model", narrow) as model, ecc.connect(backend, narrow) as device:
        for k, expected in enumerate(multiples(23, GF23.a, GF23.generator, 4)):
            for each in (model, device):
                assert each.multiply(GF23, k, GF23.generator) == expected
            assert device.last_run.cycles == model.last_run.cycles


@pytest.mark.full
def test_a_key_outlives_a_new_overlay(narrow):
    with ecc.connect("virtual", narrow) as device:
        key = device.generate_key(GF23)
        signature = key.sign(b"message")
        device.swap_core("fast")
        key.public_key().verify(signature, b"message")
        assert (device.last_run.backend, device.core.name) == ("virtual", "fast")


@pytest.mark.full
def test_build_takes_a_file(narrow, tmp_path):
    assert main(["build", "--core", narrow, "--no-vivado", "--out", str(tmp_path)]) == 0
    assert "module ecc_mine (" in (tmp_path / "ecc_mine.v").read_text()


@pytest.mark.parametrize("command", ["demo", "bench"])
def test_commands_take_a_file(command, capsys):
    assert main([command, "--core", MINE, "--backend", "model"]) == 0
    printed = capsys.readouterr().out
    # Its table is too small for the generator's multiples, so signing takes the ladder.
    assert "mine" in printed and "arithmetic modulo the order" not in printed


def test_the_demo_says_what_the_host_did(capsys):
    assert main(["demo", "--core", "sm2", "--backend", "model", "--allow-variable-time"]) == 0
    assert "arithmetic modulo the order" in capsys.readouterr().out


def sweep(capsys, *arguments):
    assert main(["sweep", *arguments]) == 0
    return list(csv.DictReader(capsys.readouterr().out.splitlines()))


@pytest.mark.parametrize("parameter", ["step", "multiplier.step"])
def test_a_sweep_shows_cycles(parameter, capsys):
    rows = sweep(
        capsys, "--core", MINE, "--parameter", parameter, "--values", "4,8", "--no-synthesis"
    )
    assert [(row[parameter], row["multiply_cycles"]) for row in rows] == [("4", "71"), ("8", "37")]
    assert 1.7 < int(rows[0]["kp_cycles"]) / int(rows[1]["kp_cycles"]) < 2


def test_a_sweep_reads_a_flag_in_any_case(capsys):
    options = ["--parameter", "carry_select", "--values", "false,TRUE", "--curve", "P-521"]
    rows = sweep(capsys, "--core", "divider", *options, "--no-synthesis")
    assert [row["carry_select"] for row in rows] == ["False", "True"]


def test_a_sweep_of_binary_fields_below_any_curve(capsys):
    options = ["--parameter", "degree", "--values", "32,64", "--no-synthesis"]
    rows = sweep(capsys, "--core", "binary", *options)
    assert [(row["field_bits"], row["kp_cycles"]) for row in rows] == [("32", ""), ("64", "")]
    assert int(rows[1]["multiply_cycles"]) - int(rows[0]["multiply_cycles"]) == 32


@pytest.mark.full
def test_a_sweep_and_a_report_size_one_unit(narrow, capsys):
    options = ["--core", narrow, "--unit", "multiplier"]
    (row,) = sweep(capsys, *options, "--parameter", "multiplier.step", "--values", "4")
    assert (row["field_bits"], row["kp_cycles"], row["dsps"]) == ("32", "", "0")
    operands_and_total, target, counter = 4 * 48, 6, 4
    parity_check = 9 + 1 + 2 * 2  # the stored modulus in sixes, a flag, and its slot for two cycles
    assert int(row["flip_flops"]) == operands_and_total + target + counter + parity_check
    assert main(["report", *options, "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["unit"], found["luts"]) == ("multiplier", int(row["luts"]))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("report --core missing.py:X", "cannot read missing.py"),
        ("report --core own.py", "as own.py:NAME"),
        ("report --core own.py:OTHER", "own.py defines no OTHER"),
        ("report --core own.py:NUMBER", "not a Core"),
        ("report --core broken.py:X", "broken.py, line 2: ZeroDivisionError"),
        ("report --core own.py:mine --unit divider", "it has multiplier, adder, inverter"),
        ("sweep --core own.py:mine --parameter depth --values 1", "it has bits, step, width"),
        ("sweep --core own.py:mine --parameter step --values 7", "7 does not divide"),
        ("sweep --core own.py:mine --parameter bits --values many", "bits cannot be 'many'"),
        ("sweep --core own.py:mine --parameter step --values 0", "0 does not divide"),
        ("sweep --core own.py:mine --parameter multiplier.step --values x", "an integer"),
        ("sweep --core divider --parameter width --values 32.5", "an integer"),
        ("sweep --core divider --parameter carry_select --values no", "True or False"),
        ("sweep --parameter width --values 256", "modulus_bits is 521, outside 2 to 256"),
        ("sweep --parameter registers --values 64 --out own.py", "--force"),
        ("demo --core own.py:mine --backend model --curve P-384", "the fast core serves it"),
        ("reproduce gauss", "unknown paper 'gauss'"),
    ],
)
def test_bad_input_is_named(line, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("own.py").write_text(f"{EXAMPLE.read_text()}\nNUMBER = 5\n")
    Path("broken.py").write_text("\nX = 1 / 0\n")
    assert main(line.split()) == 2
    assert cause in capsys.readouterr().err
