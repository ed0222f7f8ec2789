"""Writes the Vivado scripts and constraints."""

import math
import re
from importlib import resources

from hw.spec.core import Core
from overlay.clocks import MAX_DIVISOR, SLOWEST_MHZ
from overlay.design import COPROCESSOR, Design, module_vlnv
from overlay.verilog import module_name


def constraints(design: Design) -> str:
    """The `.xdc`. The design uses no fabric pins, and has one clock."""
    family, lines = design.family, ["set_property BITSTREAM.GENERAL.COMPRESS TRUE [current_design]"]
    if family.timed_pin:
        pin = f"[get_pins -hierarchical -filter {{NAME =~ */{family.timed_pin}}}]"
        period = math.floor(1e6 / design.clock_mhz + 1e-6) / 1000  # Vivado counts in picoseconds.
        lines += [
            "# The PS's block constrains this clock by the PLL that Vivado chose, not the board's.",
            f"create_clock -name {family.timed_clock} -period {period:.3f} {pin}",
        ]
    return "\n".join(lines) + "\n"


def word(text: str) -> str:
    """Quote any text as one Tcl word, which is safe inside the braces of a body too."""
    if re.fullmatch(r"[\w./:+-]+", text, re.ASCII):
        return text
    if text.isprintable() and not set(text) & set("{}\\"):
        return f"{{{text}}}"
    return re.sub(r"[\0-/:-@\[-`{-\x7f]", lambda found: f"\\u{ord(found[0]):04x}", text)


def project_directory(design: Design) -> str:
    """Where Vivado keeps its project and its reports, beside the script."""
    return f"{design.name}_project"


def build_script(design: Design) -> str:
    """The design's settings and block design, followed by the flow that all designs share."""
    family = design.family
    variables = {
        "name": design.name,
        "project": project_directory(design),
        "part": design.board.part,
        "clock": family.timed_clock,
        "pll_mhz": family.pll_mhz,
        "divisor": design.divisor,
        "max_divisor": MAX_DIVISOR,
        "slowest_mhz": f"{SLOWEST_MHZ:.3f}",
        "may_slow_down": int(design.may_slow_down),
        "asked_parameter": family.asked_mhz.format(0),
        "actual_parameter": family.actual_mhz.format(0),
        "divisor_parameters": " ".join(name.format(0) for name in family.clock_divisors),
    }
    lines = [
        f"# Written by pynq-ecc build. Run: vivado -mode batch -source {design.name}.tcl",
        "",
        *(f"set {name} {word(str(value))}" for name, value in variables.items()),
        "",
        "proc populate_block_design {} {",
        *(f"    {line}".rstrip() for line in _block_design(design)),
        "}",
        "",
        resources.files("overlay").joinpath("flow.tcl").read_text("utf-8"),
    ]
    return "\n".join(lines)


def ip_script(core: Core) -> str:
    """Adds the core to the block design that a user has open."""
    name = module_name(core)
    lines = [
        "# Written by pynq-ecc build. Source it in Vivado with your block design open, then",
        "# connect S_AXI to a master port of the PS, M_AXI to an HP port (of 64 bits on a",
        f"# Zynq-7000), irq to an axi_intc, and aclk to at most {core.clock_mhz:.1f} MHz.",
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
        elif cell.name == design.family.ps:
            # The PS's version changes with Vivado's.
            newest = f"[newest_ip {cell.vlnv.rpartition(':')[0]}]"
            lines.append(f"create_bd_cell -type ip -vlnv {newest} {cell.name}")
        else:
            lines.append(f"create_bd_cell -type ip -vlnv {cell.vlnv} {cell.name}")
        if cell.settings:
            lines.append("set_property -dict {")
            lines += [
                f"    {word(f'CONFIG.{name}')} {word(value)}"
                for name, value in cell.settings.items()
            ]
            lines.append(f"}} [get_bd_cells {cell.name}]")
    lines.append("")
    for port, vlnv in design.family.external_ports.items():
        pin = f"{design.family.ps}/{port}"
        lines.append(f"create_bd_intf_port -mode Master -vlnv {vlnv} {port}")
        lines.append(f"connect_bd_intf_net [get_bd_intf_pins {pin}] [get_bd_intf_ports {port}]")
    for master, slave in design.links:
        lines.append(f"connect_bd_intf_net [get_bd_intf_pins {master}] [get_bd_intf_pins {slave}]")
    lines.append("")
    for driver, loads in design.nets.items():
        lines += [f"connect_bd_net [get_bd_pins {driver}] [get_bd_pins {load}]" for load in loads]
    lines.append("")
    for segment in design.segments:
        lines += [
            f"assign_bd_address -offset 0x{segment.address:08X} -range 0x{segment.size:08X} \\",
            f"    -target_address_space [get_bd_addr_spaces {segment.space}] \\",
            f"    [get_bd_addr_segs {segment.block}] -force",
        ]
    return lines
