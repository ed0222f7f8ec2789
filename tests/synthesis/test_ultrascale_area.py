"""`report --board`, on Zynq UltraScale+."""

import json

import pytest

from overlay.boards import BOARDS
from overlay.errors import ToolError
from overlay.ultrascale_area import UltrascaleArea, count_cells, ultrascale_area
from pynq_driver.cli import main

# The product needs two of a Zynq-7000's DSPs, and one of this family's.
DESIGN = """
module top(input clk, input [25:0] a, input [16:0] b, input [9:0] at, output [42:0] product,
           output reg [35:0] word, output [13:0] small_word);
  reg [35:0] deep [0:1023];
  reg [13:0] shallow [0:31];
  assign product = a * b;
  assign small_word = shallow[at[9:5]];
  always @(posedge clk) begin
    deep[at] <= product[35:0];
    word <= deep[at];
    shallow[at[4:0]] <= a[13:0];
  end
endmodule
"""


@pytest.mark.full
def test_the_familys_own_blocks_are_used_and_counted():
    area = ultrascale_area(DESIGN, "top")
    assert (area.dsps, area.brams, area.luts) == (1, 1, 8)


@pytest.mark.full
def test_the_command_sizes_a_unit_against_the_boards_chip(capsys):
    options = ["report", "--core", "binary", "--unit", "adder", "--board", "KV260"]
    assert main([*options, "--json"]) == 0
    figures = json.loads(capsys.readouterr().out)
    assert figures["board"] == "kv260" and figures["fits"] and "clock_mhz" not in figures
    assert main(options) == 0
    assert f"{figures['luts']:,} of 117,120" in capsys.readouterr().out


def test_each_kind_of_cell_is_counted():
    cells = {"LUT3": 5, "RAM64M8": 2, "FDRE": 7, "CARRY4": 9, "DSP48E2": 3, "RAMB18E2": 3}
    assert count_cells(cells) == UltrascaleArea(luts=21, flip_flops=7, dsps=3, brams=1.5)
    with pytest.raises(ToolError, match="URAM288"):
        count_cells({"URAM288": 1})


def test_what_fits_one_board_may_not_fit_another():
    area = count_cells({"DSP48E2": 361})
    assert area.fits(BOARDS["kv260"].capacity) and not area.fits(BOARDS["ultra96"].capacity)
