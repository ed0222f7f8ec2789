"""`pynq-ecc build`, with and without a Vivado."""

import re

import pytest

import pynq_driver as ecc
from hw.spec.cores import get_core
from overlay.blocks import find_blocks
from overlay.boards import BOARDS
from overlay.design import Design
from pynq_driver.cli import build as command
from pynq_driver.cli import main

SOURCES = {"ecc_fast.v", "ecc_fast.hwh", "ecc_fast.xdc", "ecc_fast.tcl"}
FAST = get_core("fast")


@pytest.fixture
def build(tmp_path):
    return lambda *options: main(["build", "--out", str(tmp_path), *options])


def names(directory):
    return {path.name for path in directory.iterdir()}


def test_without_vivado_it_writes_the_rest_and_says_what_remains(
    build, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr(command, "find_vivado", lambda: None)
    assert build() == 0
    assert names(tmp_path) == SOURCES
    said = capsys.readouterr().out
    assert "not on PATH" in said
    assert "vivado -mode batch -source ecc_fast.tcl" in said


def test_ip_only_writes_no_system(build, tmp_path):
    assert build("--ip-only") == 0
    assert names(tmp_path) == {"ecc_fast.v", "ecc_fast_ip.tcl"}


def test_missed_timing_fails_and_offers_a_clock_that_then_works(
    build, vivado, tmp_path, capsys, monkeypatch, virtual
):
    monkeypatch.setenv("SETUP_SLACK", "-1.3")
    assert build() == 3
    assert "ecc_fast.bit" not in names(tmp_path)
    offer = re.search(r"Build again with (.*)", capsys.readouterr().err)[1].split()

    monkeypatch.delenv("SETUP_SLACK")
    assert build(*offer) == 0
    lower_mhz = 1000 / (round(1000 / FAST.clock_mhz) + 2)
    with ecc.connect("virtual", overlay=tmp_path / "ecc_fast.bit") as device:
        device.generate_key("P-256").sign(b"message")
        assert device.last_run.breakdown.compute == pytest.approx(
            device.last_run.cycles / lower_mhz / 1e6
        )


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("HOLD_SLACK", "-0.01", "hold time"),
        ("SETUP_SLACK", "-90", "No clock is slow enough"),
        ("TIMED_MHZ", "20", "would time the design at 20.0 MHz"),
        ("FAILING_RUN", "synth_1", "synth_1 did not finish"),
        ("FAILING_RUN", "impl_1", "impl_1 did not finish"),
    ],
)
def test_a_failed_build_leaves_no_bitstream(
    build, vivado, tmp_path, capsys, monkeypatch, variable, value, message
):
    assert build() == 0
    monkeypatch.setenv(variable, value)
    assert build("--force") == 3
    assert message in capsys.readouterr().err
    assert "ecc_fast.bit" not in names(tmp_path)


@pytest.mark.parametrize(("status", "message"), [(9, "status 9"), (0, "did not write")])
def test_a_vivado_that_ends_without_a_word(build, vivado, capsys, status, message):
    vivado.executable.write_text(f"#!/bin/sh\nexit {status}\n")
    assert build() == 3
    assert message in capsys.readouterr().err


def test_an_edited_file_is_kept_unless_forced(build, tmp_path, capsys):
    assert build("--no-vivado") == 0
    assert build("--no-vivado") == 0
    constraints = tmp_path / "ecc_fast.xdc"
    constraints.write_text("mine")
    assert build("--no-vivado") == 2
    assert "--force" in capsys.readouterr().err
    assert constraints.read_text() == "mine"
    assert build("--no-vivado", "--force") == 0
    assert constraints.read_text() != "mine"


def test_a_bitstream_is_kept_unless_forced_and_never_outlives_its_hwh(build, vivado, tmp_path):
    assert build() == 0
    assert build() == 2
    assert build("--no-vivado") == 0
    assert build("--no-vivado", "--clock", "50") == 2
    assert "ecc_fast.bit" in names(tmp_path)
    assert build("--no-vivado", "--clock", "50", "--force") == 0
    assert "ecc_fast.bit" not in names(tmp_path)
    assert find_blocks(tmp_path / "ecc_fast.hwh")[0].built_mhz == 50


@pytest.mark.parametrize(("asked", "divisor"), [(100, 10), (99, 11), (111, 9), (110, 10), (16, 63)])
def test_a_clock_is_rounded_down_to_one_that_the_board_makes(asked, divisor):
    assert Design(FAST, BOARDS["pynq-z2"], asked).divisor == divisor


def test_every_clock_that_can_be_offered_is_accepted_as_printed():
    for divisor in range(round(1000 / FAST.clock_mhz), 64):
        assert Design(FAST, BOARDS["pynq-z2"], round(1000 / divisor, 1)).divisor == divisor


@pytest.mark.parametrize("clock", ["0", "-5", "15", "250", "nan", "inf"])
def test_an_impossible_clock_is_bad_input(build, tmp_path, capsys, clock):
    assert build(f"--clock={clock}") == 2
    assert "range" in capsys.readouterr().err
    assert not names(tmp_path)


def test_a_file_as_the_directory_is_bad_input(tmp_path, capsys):
    (tmp_path / "file").touch()
    assert main(["build", "--out", str(tmp_path / "file")]) == 2
    assert "not a directory" in capsys.readouterr().err
