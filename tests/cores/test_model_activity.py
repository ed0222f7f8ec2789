"""The model's activity, against bits counted by hand and against the Verilog's."""

import numpy as np
import pytest

import pynq_driver as ecc
from pynq_driver.device import selection
from pynq_driver.engine.backends import board
from tests.programs.toys import GF23

SUM = ".raw\n.modulus 251\n.input r0, r1\n.output r2\nADD r2, r0, r1 | DELAY 3\nSTOP\n"


@pytest.fixture
def counting():
    with ecc.connect("model", activity=True) as device:
        yield device


def counted(device, work, *arguments):
    with device.activity() as activity:
        work(*arguments)
    return activity


def test_each_changed_bit_counts_once_in_its_cycle(counting):
    program = ecc.assemble(SUM)
    activity = counted(counting, program, counting, 0b111, 0b1)
    # The inputs arrive, and reach the adder two cycles after issue. Their sum, 0b1000, lands.
    assert {at: int(bits) for at, bits in enumerate(activity.trace) if bits} == {
        4: 3,
        5: 1,
        9: 4,
        11: 1,
    }
    assert activity.by_part == {"registers": 5, "adder": 4}
    assert len(activity.trace) == counting.last_run.cycles
    assert "the model's registers and operands" in str(activity)

    again = counted(counting, program, counting, 0b111, 0b1)
    assert again.by_part == {"adder": 4, "registers": 0}


def test_a_wipe_counts(counting):
    secret = ecc.assemble(f".secret\n{SUM}")
    assert counted(counting, secret, counting, 0b111, 0b1).by_part == {"registers": 10, "adder": 8}


def test_counting_changes_no_result_and_no_cycle(counting, model):
    def work(device):
        return device.private_key(GF23, 5).exchange_many([GF23.generator] * 8)

    with counting.activity() as activity:
        assert work(counting) == work(model)
    assert counting.last_run.cycles == model.last_run.cycles == len(activity.trace)
    assert activity.toggles == activity.trace.sum() > 0


def test_the_trace_follows_the_verilogs(rtl, counting):
    curve = ecc.get_curve("P-256")

    def trace(device):
        with device.activity() as activity:
            device.multiply(curve, 0b101101, curve.generator, method="binary-lr")
        return np.convolve(activity.trace, np.ones(8), "same")

    with ecc.connect("best", activity=True) as verilog:
        assert verilog.backend == "rtl"
        ours, theirs = trace(counting), trace(verilog)
    # The Verilog's trace starts with the bus transfers.
    lags = range(len(theirs) - len(ours))
    assert max(np.corrcoef(ours, theirs[lag:][: len(ours)])[0, 1] for lag in lags) > 0.8


def test_best_counts_in_a_simulation_even_on_a_board(monkeypatch, tmp_path, caplog):
    monkeypatch.setattr(board, "open_bus", lambda *_: pytest.fail("the board was opened"))
    monkeypatch.setattr(board.linux, "FPGA_MANAGER", tmp_path)
    monkeypatch.setattr(selection, "why_not_rtl", lambda: "Amaranth is not installed")
    with ecc.connect("best", activity=True) as device:
        assert counted(device, device.double, GF23, GF23.generator).backend == "model"
    assert "not using the board: only a simulation can count activity" in caplog.text


def test_counts_do_not_nest(counting):
    with counting.activity(), pytest.raises(ecc.InvalidArgument, match="already"):
        counted(counting, print)
