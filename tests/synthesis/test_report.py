from dataclasses import replace

import pytest
from amaranth.back import verilog

from hw.axi.master import Master
from hw.axi.slave import Slave
from overlay.errors import ToolError
from overlay.report import estimated_clock_mhz, summarize, synthesize
from overlay.timing import TimedPath, Timing

ADDER = """
module adder(input clk, input [263:0] a, b, output reg [263:0] sum);
  reg [263:0] left, right;
  always @(posedge clk) begin left <= a; right <= b; sum <= left + right; end
endmodule
"""

MIXED = """
module mixed(input clk, input [8:0] to, from, input [71:0] word, output reg inverse,
             output [5:0] few, output reg [17:0] half, output reg [71:0] whole,
             output reg [31:0] product);
  reg [5:0] luts [0:31];
  reg [17:0] bram18 [0:511];
  reg [71:0] bram36 [0:511];
  assign few = luts[from[4:0]];
  always @(posedge clk) begin
    luts[to[4:0]] <= word;
    bram18[to] <= word; half <= bram18[from];
    bram36[to] <= word; whole <= bram36[from];
    inverse <= ~word[0];
    product <= word[15:0] * word[31:16];
  end
endmodule
"""

TIMING = Timing((TimedPath(1000, "left", "sum", (), 1),), (("left", 1),))


@pytest.mark.full
def test_a_wide_adder_shows_its_whole_carry_chain():
    report = synthesize(ADDER, "adder")
    # The first flip-flop, its wire and a LUT; 66 CARRY4; the last flip-flop and the clock's margin.
    assert report.arrival_ps == round(
        (456 + 700 + 90 * 2**0.5 + 124) + (50 + 530 + 64 * 114 + 330) + (50 + 50 + 150)
    )
    assert report.clock_mhz == 1000 / 10
    assert (report.luts, report.flip_flops, report.fan_out) == (264, 3 * 264, 2)
    worst = report.worst_paths[0]
    assert worst.cells.count("CARRY4") == 264 // 4
    assert worst.start.startswith(("left[", "right[")) and worst.end.endswith("(FDRE.D)")


@pytest.mark.full
def test_inverters_lut_ram_and_blocks_are_counted():
    report = synthesize(MIXED, "mixed")
    assert (report.luts, report.dsps, report.brams) == (1 + 4, 1, 1.5)


@pytest.mark.parametrize(
    ("arrival_ps", "period_ns"), [(96, 5), (5000, 5), (5001, 6), (7000, 7), (7001, 8), (14100, 15)]
)
def test_the_clock_rule(arrival_ps, period_ns):
    assert estimated_clock_mhz(arrival_ps) == 1000 / period_ns


def test_a_core_fits_up_to_each_limit():
    report = summarize({"LUT6": 39_996, "RAM64M": 1, "DSP48E1": 220, "RAMB18E1": 240}, TIMING)
    assert report.fits
    for excess in ({"luts": 40_001}, {"dsps": 221}, {"brams": 124.5}):
        assert not replace(report, **excess).fits


def test_a_cell_of_unknown_area_is_refused():
    with pytest.raises(ToolError, match="RAM32M16"):
        summarize({"RAM32M16": 1}, TIMING)


@pytest.mark.full
def test_a_yosys_failure_is_reported():
    with pytest.raises(ToolError, match="syntax error"):
        synthesize("module broken(;", "broken")


@pytest.mark.full
@pytest.mark.parametrize("port", [Slave, Master])
def test_the_axi_logic_does_not_set_the_clock(port):
    assert synthesize(verilog.convert(port(), emit_src=False), "top").arrival_ps <= 7000
