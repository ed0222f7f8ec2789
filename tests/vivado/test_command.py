"""`pynq-ecc build`, with and without a Vivado."""

import re
import subprocess

import pytest

import pynq_driver as ecc
from hw.spec.cores import get_core
from overlay.areas import AREAS
from overlay.blocks import find_blocks
from overlay.boards import BOARDS
from overlay.design import Design
from overlay.hwh import hwh
from overlay.tcl import word
from pynq_driver.cli import build as command
from pynq_driver.cli import main

SOURCES = {"ecc_fast.v", "ecc_fast.hwh", "ecc_fast.xdc", "ecc_fast.tcl"}
FAST = get_core("fast")


@pytest.fixture
def build(tmp_path):
    return lambda *options: main(["build", "--out", str(tmp_path), *options])


def built_mhz(directory):
    return find_blocks(directory / "ecc_fast.hwh")[0].built_mhz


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


def test_missed_timing_gives_a_bitstream_at_the_clock_that_was_met(
    build, vivado, tmp_path, capsys, monkeypatch, virtual
):
    monkeypatch.setenv("SETUP_SLACK", "-1.3")
    assert build() == 0
    lower_mhz = 1000 / (round(1000 / FAST.clock_mhz) + 2)
    assert f"so the bitstream is for {lower_mhz:.1f} MHz instead" in capsys.readouterr().out
    assert len(vivado.calls("launch_runs")) == 2
    with ecc.connect("virtual", overlay=tmp_path / "ecc_fast.bit") as device:
        assert device.clock_mhz == pytest.approx(lower_mhz)

    assert build("--no-vivado") == 0
    assert "ecc_fast.bit" in names(tmp_path)
    assert built_mhz(tmp_path) == pytest.approx(lower_mhz)


def test_the_script_alone_writes_the_clock_of_each_run(build, vivado, tmp_path, monkeypatch):
    assert build("--no-vivado") == 0
    for slack, slower_by in (("-0.001", 1), ("-3", 3), ("0", 0), ("4", 0)):
        monkeypatch.setenv("SETUP_SLACK", slack)
        subprocess.run([vivado.executable, "-source", tmp_path / "ecc_fast.tcl"], check=True)
        assert 1000 / built_mhz(tmp_path) == pytest.approx(1000 / FAST.clock_mhz + slower_by)


@pytest.mark.parametrize(("slack", "slower_by"), [("0.9", 1), ("1.1", 0)])
def test_slack_at_a_slower_clock_than_the_boards_is_not_taken_for_granted(
    build, vivado, tmp_path, monkeypatch, slack, slower_by
):
    period_ns = 1000 / FAST.clock_mhz
    monkeypatch.setenv("TIMED_MHZ", str(1000 / (period_ns + 1)))
    monkeypatch.setenv("SETUP_SLACK", slack)
    assert build() == 0
    assert 1000 / built_mhz(tmp_path) == pytest.approx(period_ns + slower_by)


@pytest.mark.parametrize("board", BOARDS)
def test_a_clock_that_was_asked_for_fails_if_missed_and_the_one_offered_then_works(
    build, vivado, tmp_path, capsys, monkeypatch, board
):
    monkeypatch.setenv("SETUP_SLACK", "-1.9")
    assert build("--board", board, "--clock", "50") == 3
    assert "ecc_fast.bit" not in names(tmp_path)
    offer = re.search(r"Build again with (.*)", capsys.readouterr().err)[1].split()
    monkeypatch.delenv("SETUP_SLACK")
    assert build("--board", board, *offer) == 0
    assert built_mhz(tmp_path) == pytest.approx(1000 / 22)


@pytest.mark.parametrize("divisor", [7, 11, 14])
def test_ultrascale_is_timed_at_the_boards_period(build, vivado, tmp_path, monkeypatch, divisor):
    monkeypatch.setenv("SETUP_SLACK", "0")
    assert build("--board", "zcu104", "--clock", str(1500 / divisor)) == 0
    [(name, period, pins)] = vivado.calls("create_clock")
    assert name == "clk_pl_0" and "PS8_i/PLCLK[0]" in pins
    assert float(period) == pytest.approx(divisor / 1.5, abs=0.001)
    assert built_mhz(tmp_path) == pytest.approx(1500 / divisor)


def test_a_slow_clock_takes_both_divisors_on_ultrascale(build, vivado, tmp_path, monkeypatch):
    monkeypatch.setenv("SETUP_SLACK", str(1000 / Design(FAST, BOARDS["kv260"]).clock_mhz - 50.1))
    assert build("--board", "kv260") == 0
    slower = Design(FAST, BOARDS["kv260"], 1500 / 76)
    assert slower.divisors == (38, 2)
    assert (tmp_path / "ecc_fast.hwh").read_text() == hwh(slower)


@pytest.mark.parametrize("board", ["pynq-z2", "zcu104"])
def test_the_routed_figures_stand_beside_the_estimate(build, vivado, capsys, board):
    assert build("--board", board, "--clock", "50") == 0
    lines = [line for line in capsys.readouterr().out.splitlines() if line.startswith("| ")]
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]
    assert rows[0][0] == f"fast {FAST.build_hash:08x} on {board}" and "2024.1" in rows[0][1]
    assert rows[1:] == [
        ["LUTs", "23,456", f"{AREAS['fast'].luts:,}"],
        ["Flip-flops", "25,001", "-"],
        ["DSPs", "190", str(AREAS["fast"].dsps)],
        ["BRAM36", "111.5", "-"],
        ["Clock, MHz", "50", f"{round(FAST.clock_mhz, 1):g}"],
        ["Setup slack, ns", "0.25", "-"],
        ["Hold slack, ns", "0.02", "-"],
    ]


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("HOLD_SLACK", "-0.01", "hold time"),
        ("SETUP_SLACK", "-90", "No clock is slow enough"),
        ("SYNTHESIS_LOG", 'WARNING: [Synth 8-6430] The Block RAM "ring" may collide', '"ring"'),
        ("IP_VERSIONS", "", "has no xilinx.com:ip:processing_system7"),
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


@pytest.mark.parametrize(("asked", "divisor"), [(50, 20), (49, 21), (55.5, 18), (55, 19), (16, 63)])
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


def test_only_ultrascale_may_aim_above_the_estimate(build, tmp_path):
    higher = ["--no-vivado", "--clock", str(1.5 * FAST.clock_mhz)]
    assert build(*higher) == 2
    assert build(*higher, "--board", "kv260") == 0
    assert 1.3 * FAST.clock_mhz < built_mhz(tmp_path) < 1.51 * FAST.clock_mhz


def test_a_vivado_that_is_not_on_path_can_be_named(build, vivado, tmp_path, capsys):
    named = vivado.executable.rename(vivado.executable.with_name("vivado 2024"))
    assert build("--vivado", str(tmp_path)) == 2
    assert "is not a program" in capsys.readouterr().err
    assert build("--vivado", str(named)) == 0
    assert "ecc_fast.bit" in names(tmp_path)


def test_the_scripts_run_from_any_directory(vivado, tmp_path):
    out = tmp_path / "a directory"
    assert main(["build", "--no-vivado", "--out", str(out)]) == 0
    assert main(["build", "--ip-only", "--out", str(out)]) == 0
    assert not vivado.calls()

    subprocess.run([vivado.executable, "-source", out / "ecc_fast_ip.tcl"], cwd="/", check=True)
    assert vivado.calls("add_files") == [["ecc_fast.v"]]
    assert vivado.calls("create_bd_cell") == [["-type", "module", "-reference", "ecc_fast", "ecc"]]
    subprocess.run([vivado.executable, "-source", out / "ecc_fast.tcl"], cwd="/", check=True)
    assert (out / "ecc_fast.bit").exists()


def test_text_in_a_tcl_line_stays_text(vivado, tmp_path):
    texts = ["", "a b", "$x [y]", 'a"; b', "}{", "{", "a\\", "\\n", "a\nb", "#", "{*}x", "é }"]
    lines = [f"    puts [binary encode hex [encoding convertto utf-8 {word(t)}]]" for t in texts]
    script = tmp_path / "words.tcl"
    script.write_text("\n".join(["proc show {} {", *lines, "}", "show"]), "utf-8")
    shown = subprocess.check_output(["tclsh", "-encoding", "utf-8", script], text=True)
    assert [bytes.fromhex(line).decode() for line in shown.splitlines()] == texts


def test_the_line_that_ip_only_offers_works_for_any_folder(vivado, tmp_path, capsys):
    assert main(["build", "--ip-only", "--out", str(tmp_path / "a} [b] $c {")]) == 0
    (tmp_path / "typed.tcl").write_text(capsys.readouterr().out.partition("run: ")[2])
    subprocess.run([vivado.executable, "-source", tmp_path / "typed.tcl"], check=True)
    assert vivado.calls("add_files") == [["ecc_fast.v"]]
