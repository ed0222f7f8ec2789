"""The Tcl as tclsh runs it, against the Verilog, and against the .hwh as PYNQ reads it."""

import re
from itertools import cycle
from types import SimpleNamespace

import pytest

from hw.spec.cores import CORES
from overlay.blocks import find_blocks
from overlay.boards import BOARDS
from overlay.design import Design
from overlay.hwh import hwh
from pynq_driver.cli import main
from tests.vivado.stand_in import stand_in_on_path

# From Vivado's own files for each family: the addresses that the host's port reaches, the
# interrupt's pin and number, the parameter for the clock, the PLL, and the segment of DDR.
ZYNQ_7000 = SimpleNamespace(
    ps="ps7",
    type="processing_system7",
    window=range(0x4000_0000, 0x8000_0000),
    interrupt=("IRQ_F2P", 61),
    clock="PCW_FPGA0_PERIPHERAL_FREQMHZ",
    pll_mhz=1000,
    memory=("S_AXI_HP0/HP0_DDR_LOWOCM", 512 << 20),
)
ULTRASCALE_PLUS = SimpleNamespace(
    ps="ps8",
    type="zynq_ultra_ps_e",
    window=range(0xA000_0000, 0xB000_0000),
    interrupt=("pl_ps_irq0", 121),
    clock="PSU__CRL_APB__PL0_REF_CTRL__FREQMHZ",
    pll_mhz=1500,
    memory=("SAXIGP2/HP0_DDR_LOW", 2 << 30),
)
PARTS = {
    "pynq-z1": "xc7z020clg400-1",
    "pynq-z2": "xc7z020clg400-1",
    "kv260": "xck26-sfvc784-2LV-c",
    "zcu104": "xczu7ev-ffvc1156-2-e",
    "ultra96": "xczu3eg-sbva484-1-i",
    "aup-zu3": "xczu3eg-sfvc784-2-e",
}
BUILDS = [
    *(("fast", board, timing) for board in BOARDS for timing in ("met", "missed")),
    *((core, board, "met") for core, board in zip(CORES, cycle(BOARDS)) if core != "fast"),
]


@pytest.fixture(
    scope="module",
    params=[pytest.param(each, marks=[pytest.mark.full] * (each[0] != "fast")) for each in BUILDS],
    ids="-".join,
)
def build(request, tmp_path_factory):
    core, board, timing = request.param
    out = tmp_path_factory.mktemp("build") / "a directory"
    with pytest.MonkeyPatch.context() as patch:
        vivado = stand_in_on_path(tmp_path_factory.mktemp("vivado"), patch)
        patch.setenv("SETUP_SLACK", "0.25" if timing == "met" else "-2.1")
        assert main(["build", "--core", core, "--board", board, "--out", str(out)]) == 0
    return SimpleNamespace(core=core, board=board, timing=timing, vivado=vivado, out=out)


@pytest.fixture(scope="module")
def stem(build):
    return build.out / f"ecc_{build.core}"


@pytest.fixture
def vivado(build):
    return build.vivado


@pytest.fixture
def family(build):
    return ZYNQ_7000 if build.board.startswith("pynq-z") else ULTRASCALE_PLUS


@pytest.fixture(scope="module")
def metadata(stem):
    pytest.importorskip("pynq")
    from overlay.virtual.metadata import read_metadata

    return read_metadata(stem.with_suffix(".hwh"))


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


def test_addresses_agree(stem, vivado, metadata, family):
    assigned = {
        segment.split("/")[0]: (int(offset, 16), int(size, 16))
        for _, offset, _, size, _, space, segment, _ in vivado.calls("assign_bd_address")
        if space == f"{family.ps}/Data"
    }
    assert assigned == {
        name: (ip["phys_addr"], ip["addr_range"])
        for name, ip in metadata.ip_dict.items()
        if name != family.ps
    }
    assert assigned["ecc"][1] == 1 << top_ports(stem)["s_axi_awaddr"][1]
    for address, size in assigned.values():
        assert address % size == 0
        assert address in family.window and address + size - 1 in family.window


def test_clocks_agree_and_are_the_fastest_that_meet_timing(build, stem, vivado, metadata, family):
    clock = metadata.clock_dict[0]
    assert [each["enable"] for each in metadata.clock_dict.values()] == [1, 0, 0, 0]
    divisor = clock["divisor0"] * clock["divisor1"]
    [block] = find_blocks(stem.with_suffix(".hwh"))
    assert block.built_mhz == pytest.approx(family.pll_mhz / divisor)
    asked = float(settings(vivado, family.ps)[f"CONFIG.{family.clock}"])
    if build.timing == "met":
        assert block.built_mhz == pytest.approx(asked)
    else:
        step_ns = 1000 / family.pll_mhz
        assert (divisor - 1) * step_ns < 1000 / asked + 2.1 <= divisor * step_ns
    at_that_clock = Design(CORES[build.core], BOARDS[build.board], block.built_mhz)
    assert stem.with_suffix(".hwh").read_bytes() == hwh(at_that_clock).encode()


def test_the_interrupt_arrives_where_the_image_serves_it(vivado, metadata, family):
    nets = vivado.calls("connect_bd_net")
    assert ["ecc/irq", "intc/intr"] in nets
    assert ["intc/irq", f"{family.ps}/{family.interrupt[0]}"] in nets
    pin = metadata.interrupt_pins["ecc/irq"]
    assert pin["index"] == 0
    assert metadata.interrupt_controllers[pin["controller"]]["raw_irq"] == family.interrupt[1]


def test_the_master_reaches_the_memory_that_the_driver_takes_it_to(stem, vivado, family):
    [(offset, size, segment)] = [
        (int(call[1], 16), int(call[3], 16), call[6])
        for call in vivado.calls("assign_bd_address")
        if call[5] == "ecc/M_AXI"
    ]
    assert (offset, segment, size) == (0, f"{family.ps}/{family.memory[0]}", family.memory[1])
    assert find_blocks(stem.with_suffix(".hwh"))[0].memory == range(size)
    assert size <= 1 << top_ports(stem)["m_axi_awaddr"][1]


def test_the_ports_have_the_widths_that_the_ps_will_have(vivado, metadata, family):
    built = settings(vivado, family.ps)
    if family is ZYNQ_7000:
        assert built["CONFIG.PCW_S_AXI_HP0_DATA_WIDTH"] == "64"  # as from boot
        return
    for port in ("MAXIGP0", "SAXIGP2"):
        loaded = metadata.ip_dict[family.ps]["parameters"][f"C_{port}_DATA_WIDTH"]
        assert loaded == built[f"CONFIG.PSU__{port}__DATA_WIDTH"]


def test_the_ps_is_the_newest_that_this_vivado_has(vivado, family):
    newest = ["-type", "ip", "-vlnv", f"xilinx.com:ip:{family.type}:3.10", family.ps]
    assert newest in vivado.calls("create_bd_cell")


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


def test_the_flow_runs_in_order_and_needs_no_board_files(build, stem, vivado):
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
    assert vivado.calls("create_project")[0][-2:] == ["-part", PARTS[build.board]]
    assert "board_part" not in stem.with_suffix(".tcl").read_text().lower()
