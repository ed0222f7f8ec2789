"""Writes the Vivado scripts and constraints."""

from importlib import resources

from hw.spec.core import Core
from overlay.design import COPROCESSOR, LINKS, MAX_DIVISOR, NETS, PS7, Design, module_vlnv
from overlay.verilog import module_name

CONSTRAINTS = """\
# The design uses no fabric pins. Its one clock, clk_fpga_0, is constrained by the PS7 block.
set_property BITSTREAM.GENERAL.COMPRESS TRUE [current_design]
"""

_PS7_PINS = {
    "DDR": "xilinx.com:interface:ddrx_rtl:1.0",
    "FIXED_IO": "xilinx.com:display_processing_system7:fixedio_rtl:1.0",
}


def project_directory(design: Design) -> str:
    return f"{design.name}_project"


def build_script(design: Design) -> str:
    """The design's settings and block design, followed by the flow that all designs share."""
    lines = [
        f"# Written by pynq-ecc build. Run: vivado -mode batch -source {design.name}.tcl",
        "",
        f"set name {design.name}",
        f"set project {project_directory(design)}",
        f"set part {design.board.part}",
        f"set ps7 {PS7}",
        f"set pll_mhz {design.board.io_pll_mhz}",
        f"set divisor {design.divisor}",
        f"set max_divisor {MAX_DIVISOR}",
        "",
        "proc populate_block_design {} {",
        *(f"    {line}".rstrip() for line in _block_design(design)),
        "}",
        "",
        resources.files("overlay").joinpath("flow.tcl").read_text(),
    ]
    return "\n".join(lines)


def ip_script(core: Core) -> str:
    """Adds the core to the block design that a user has open."""
    name = module_name(core)
    lines = [
        "# Written by pynq-ecc build. Source it in Vivado with your block design open, then",
        "# connect S_AXI to a GP port, M_AXI to a 64-bit HP port, irq to an axi_intc, and aclk",
        f"# to a clock of at most {core.clock_mhz:.1f} MHz.",
        f"add_files -norecurse [list [file join [file dirname [info script]] {name}.v]]",
        "update_compile_order -fileset sources_1",
        _create_coprocessor(core),
    ]
    return "\n".join(lines) + "\n"


def _create_coprocessor(core: Core) -> str:
    return f"create_bd_cell -type module -reference {module_name(core)} {COPROCESSOR}"


def _block_design(design: Design) -> list[str]:
    lines = []
    for cell in design.cells:
        if cell.vlnv == module_vlnv(design.core):
            lines.append(_create_coprocessor(design.core))
        else:
            lines.append(f"create_bd_cell -type ip -vlnv {cell.vlnv} {cell.name}")
        if cell.settings:
            lines.append("set_property -dict {")
            lines += [f"    CONFIG.{name} {{{value}}}" for name, value in cell.settings.items()]
            lines.append(f"}} [get_bd_cells {cell.name}]")
    lines.append("")
    for port, vlnv in _PS7_PINS.items():
        lines.append(f"create_bd_intf_port -mode Master -vlnv {vlnv} {port}")
        lines.append(
            f"connect_bd_intf_net [get_bd_intf_pins {PS7}/{port}] [get_bd_intf_ports {port}]"
        )
    for master, slave in LINKS:
        lines.append(f"connect_bd_intf_net [get_bd_intf_pins {master}] [get_bd_intf_pins {slave}]")
    lines.append("")
    for driver, loads in NETS.items():
        lines += [f"connect_bd_net [get_bd_pins {driver}] [get_bd_pins {load}]" for load in loads]
    lines.append("")
    for segment in design.segments:
        lines += [
            f"assign_bd_address -offset 0x{segment.address:08X} -range 0x{segment.size:08X} \\",
            f"    -target_address_space [get_bd_addr_spaces {segment.space}] \\",
            f"    [get_bd_addr_segs {segment.block}] -force",
        ]
    return lines
