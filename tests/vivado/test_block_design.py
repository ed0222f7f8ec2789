"""The Tcl as tclsh runs it, against the Verilog, and against the .hwh as PYNQ reads it."""

import re
import subprocess

import pytest

from hw.spec.cores import CORES
from overlay.boards import BOARDS
from pynq_driver.cli import main


@pytest.fixture(params=[(core, board) for core in CORES for board in BOARDS], ids="-".join)
def stem(request, vivado, tmp_path):
    core, board = request.param
    out = tmp_path / "a directory"
    assert main(["build", "--core", core, "--board", board, "--out", str(out)]) == 0
    return out / f"ecc_{core}"


@pytest.fixture
def metadata(stem):
    parser = pytest.importorskip("pynq.metadata.runtime_metadata_parser")
    return parser.RuntimeMetadataParser(
        pytest.importorskip("pynqmetadata.frontends").Metadata(input=f"{stem}.hwh")
    )


def top_ports(stem):
    """Each port of the top module: its direction, width and Vivado interface."""
    text = stem.with_suffix(".v").read_text()
    header = re.search(rf"^module {stem.name} \((.*?)^\);", text, re.S | re.M)[1]
    pattern = r'INFO = "\S+ (\w+) .*?(input|output) wire(?: \[(\d+):0\])? (\w+)'
    return {
        name: (direction, int(high or 0) + 1, interface)
        for interface, direction, high, name in re.findall(pattern, header, re.S)
    }


def settings(vivado, cell):
    return {name: value for owner, name, value in vivado.calls("set_property") if owner == cell}


def test_every_port_of_the_verilog_is_connected_the_right_way(stem, vivado):
    assert ["-type", "module", "-reference", stem.name, "ecc"] in vivado.calls("create_bd_cell")
    connected = {}
    for command in ("connect_bd_net", "connect_bd_intf_net"):
        for ends in vivado.calls(command):
            for end, drives in zip(ends, (True, False), strict=True):
                if end.startswith("ecc/"):
                    connected[end.removeprefix("ecc/")] = drives

    ports = top_ports(stem)
    expected = {
        interface: direction == "output"
        for name, (direction, _, interface) in ports.items()
        if name == interface or name.endswith("_awvalid")
    }
    assert expected.keys() == {interface for _, _, interface in ports.values()}
    assert connected == expected


def test_addresses_agree(stem, vivado, metadata):
    assigned = {
        segment.split("/")[0]: (int(offset, 16), int(size, 16))
        for _, offset, _, size, _, space, segment, _ in vivado.calls("assign_bd_address")
        if space == "ps7/Data"
    }
    assert assigned == {
        name: (ip["phys_addr"], ip["addr_range"])
        for name, ip in metadata.ip_dict.items()
        if name != "ps7"
    }
    assert assigned["ecc"][1] == 1 << top_ports(stem)["s_axi_awaddr"][1]
    for address, size in assigned.values():
        assert address % size == 0
        assert 0x4000_0000 <= address <= 0x8000_0000 - size  # what M_AXI_GP0 reaches


def test_clocks_agree(vivado, metadata):
    clock = metadata.clock_dict[0]
    assert clock["enable"]
    asked = float(settings(vivado, "ps7")["CONFIG.PCW_FPGA0_PERIPHERAL_FREQMHZ"])
    assert asked == pytest.approx(1000 / clock["divisor0"] / clock["divisor1"])


def test_the_interrupt_arrives_where_the_image_serves_it(vivado, metadata):
    nets = vivado.calls("connect_bd_net")
    assert ["ecc/irq", "intc/intr"] in nets
    assert ["intc/irq", "ps7/IRQ_F2P"] in nets
    pin = metadata.interrupt_pins["ecc/irq"]
    assert pin["index"] == 0
    assert metadata.interrupt_controllers[pin["controller"]]["raw_irq"] == 61


def test_the_master_reaches_all_memory_through_a_64_bit_port(stem, vivado):
    assert settings(vivado, "ps7")["CONFIG.PCW_S_AXI_HP0_DATA_WIDTH"] == "64"
    [(offset, size, segment)] = [
        (int(call[1], 16), int(call[3], 16), call[6])
        for call in vivado.calls("assign_bd_address")
        if call[5] == "ecc/M_AXI"
    ]
    assert (offset, size, segment) == (0, 512 << 20, "ps7/S_AXI_HP0/HP0_DDR_LOWOCM")


def test_each_interconnect_port_has_a_link_a_clock_and_a_reset(stem, vivado):
    linked = {end for link in vivado.calls("connect_bd_intf_net") for end in link}
    loads = [load for _, load in vivado.calls("connect_bd_net")]
    assert len(loads) == len(set(loads))
    cells = vivado.calls("create_bd_cell")
    assert {pin.split("/")[0] for pin in loads} == {cell[-1] for cell in cells}
    interconnects = [cell[-1] for cell in cells if "axi_interconnect" in cell[3]]
    assert len(interconnects) == 2
    for cell in interconnects:
        masters = range(int(settings(vivado, cell)["CONFIG.NUM_MI"]))
        for port in ("S00", *(f"M{number:02}" for number in masters)):
            assert f"{cell}/{port}_AXI" in linked
            assert {f"{cell}/{port}_ACLK", f"{cell}/{port}_ARESETN"} <= set(loads)


def test_the_flow_runs_in_order_and_needs_no_board_files(stem, vivado):
    steps = [" ".join(call[:2]) for call in vivado.calls()]
    order = [
        f"add_files {stem.name}.v",
        f"create_bd_design {stem.name}_system",
        "validate_bd_design",
        "make_wrapper -files",
        "wait_on_run synth_1",
        "wait_on_run impl_1",
        f"write_bitstream {stem.name}.bit",
    ]
    assert [step for step in steps if step in order] == order
    assert vivado.calls("create_project")[0][-2:] == ["-part", "xc7z020clg400-1"]
    assert "board_part" not in stem.with_suffix(".tcl").read_text().lower()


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
