"""The timing rule, on netlists small enough to add up by hand."""

import pytest

from overlay.errors import ToolError
from overlay.timing import analyze

OUTPUTS = {"Q", "O", "P", "DOADO", "DOA"}
FLIP_FLOP, LUT, SETUP_AND_MARGIN = 456, 124, 50 + 150


def cell(kind, parameters=(), **pins):
    return {
        "type": kind,
        "parameters": dict.fromkeys(parameters, "01"),
        "port_directions": {pin: "output" if pin in OUTPUTS else "input" for pin in pins},
        "connections": {pin: [net] for pin, net in pins.items()},
    }


def timed(*cells):
    names = {f"net_{net}": {"hide_name": 0, "bits": [net]} for net in range(10)}
    named = {f"cell_{number}": each for number, each in enumerate(cells)}
    return analyze({"cells": named, "netnames": names})


def flip_flop(data, output):
    return cell("FDRE", C=9, CE="1", D=data, Q=output)


@pytest.mark.parametrize(("loads", "wire"), [(1, 790), (4, 880), (100, 1600)])
def test_a_wire_costs_by_its_loads_and_the_clock_is_no_data_net(loads, wire):
    timing = timed(flip_flop("0", 1), *[flip_flop(1, 2)] * loads)
    (path,) = timing.worst_paths
    assert path.period_ps == FLIP_FLOP + wire + SETUP_AND_MARGIN
    assert (path.start, path.end, path.fan_out) == ("net_1[0]", "net_2[0] (FDRE.D)", loads)
    assert timing.widest_nets == (("net_1[0]", loads),)


def test_a_lut_shares_a_slice_with_its_flip_flop():
    luts = cell("LUT1", I0=1, O=2), cell("LUT1", I0=2, O=3)
    (path,) = timed(flip_flop(3, 1), *luts).worst_paths
    assert path.period_ps == FLIP_FLOP + 2 * (790 + LUT) + 50 + SETUP_AND_MARGIN
    assert path.cells == ("LUT1", "LUT1")


@pytest.mark.parametrize(
    ("block", "into", "out_of"),
    [
        (cell("RAMB18E1", ADDRARDADDR=1, DOADO=2), 566, 2454),
        (cell("RAMB36E1", ["DOA_REG"], DIADI=1, DOADO=2), 737, 882),
        (cell("DSP48E1", ["AREG"], A=1, P=2), 450, 4009),
        (cell("DSP48E1", ["MREG"], A=1, P=2), 1928, 2305),
        (cell("DSP48E1", ["PREG"], A=1, P=2), 3722, 434),
        (cell("DSP48E1", ["MREG", "PREG"], C=1, P=2), 1701, 434),
    ],
)
def test_blocks_stand_far_away(block, into, out_of):
    periods = {path.start: path.period_ps for path in timed(block, flip_flop(2, 1)).worst_paths}
    assert periods == {
        "net_1[0]": FLIP_FLOP + 1390 + into + 150,
        "net_2[0]": out_of + 1390 + SETUP_AND_MARGIN,
    }


def test_a_path_runs_through_lut_ram_and_a_dsp_without_registers():
    cells = flip_flop(3, 1), cell("RAM32M", ADDRA=1, DOA=2), cell("DSP48E1", A=2, P=3)
    path = timed(*cells).worst_paths[0]
    assert path.period_ps == FLIP_FLOP + 790 + LUT + 1390 + 3841 + 1390 + SETUP_AND_MARGIN


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ([cell("LDCE", D=1, Q=2)], "unknown timing: LDCE"),
        ([cell("INV", I=1, O=1)], "loop without a register, at net_1"),
        ([], "no path"),
    ],
)
def test_what_cannot_be_timed_is_refused(cells, cause):
    with pytest.raises(ToolError, match=cause):
        timed(*cells)
