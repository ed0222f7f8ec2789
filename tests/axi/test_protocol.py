"""cocotbext-axi, an AXI implementation that is not ours, drives both ports under Icarus."""

import os
import shutil

import pytest
from amaranth.back.verilog import convert
from cocotb_tools.check_results import get_results
from cocotb_tools.runner import get_runner

from hw.axi.master import Master
from hw.axi.slave import Slave
from hw.spec.cores import get_core
from overlay.verilog import module_name, verilog

pytestmark = pytest.mark.skipif(
    not shutil.which("iverilog") and os.environ.get("CI") != "true", reason="needs Icarus"
)
LONG_ROUNDS = 10
short_and_long = pytest.mark.parametrize(
    "rounds", [1, pytest.param(LONG_ROUNDS, marks=pytest.mark.full)]
)


def run_bench(bench, source, top, rounds, directory):
    (directory / "design.v").write_text(source)
    runner = get_runner("icarus")
    runner.build(
        sources=[directory / "design.v"],
        hdl_toplevel=top,
        build_dir=directory,
        # As SystemVerilog, the runner's default, `always @*` blocks would not run at time zero.
        build_args=["-g2001"],
        timescale=("1ns", "1ns"),
    )
    results = runner.test(
        test_module=f"tests.axi.{bench}",
        hdl_toplevel=top,
        seed=rounds,
        extra_env={"BENCH_ROUNDS": str(rounds)},
    )
    tests, failures = get_results(results)
    assert tests > 0
    assert failures == 0


@short_and_long
def test_slave(rounds, tmp_path):
    run_bench("slave_bench", convert(Slave()), "top", rounds, tmp_path)


@short_and_long
def test_master(rounds, tmp_path):
    run_bench("master_bench", convert(Master()), "top", rounds, tmp_path)


@pytest.mark.full
def test_coprocessor(tmp_path):
    core = get_core("fast")
    run_bench("coprocessor_bench", verilog(core), module_name(core), LONG_ROUNDS, tmp_path)
