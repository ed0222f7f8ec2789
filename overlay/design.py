"""The block design around a core. The Tcl and the `.hwh` are both written from it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from hw.spec import registers
from hw.spec.core import Core
from overlay.boards import Board
from overlay.verilog import module_name

PS7 = "ps7"
COPROCESSOR = "ecc"
CLOCK_PIN = "aclk"
INTERRUPT_PIN = "irq"
MAX_DIVISOR = 63
CLOCK_TOLERANCE = 1.005
"""Lets a rounded figure such as 111 or 142.9 MHz stand for 1000/9 or 1000/7."""


@dataclass(frozen=True)
class Cell:
    name: str
    vlnv: str
    settings: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Segment:
    """Where a master sees a slave. Ports are written `cell/port`."""

    master: str
    space: str
    slave: str
    block: str
    address: int
    size: int
    is_memory: bool = False


# AXI links, as (master, slave). The interconnects convert between the PS7's AXI3 and our ports.
LINKS = (
    (f"{PS7}/M_AXI_GP0", "axi_control/S00_AXI"),
    ("axi_control/M00_AXI", f"{COPROCESSOR}/S_AXI"),
    ("axi_control/M01_AXI", "intc/s_axi"),
    (f"{COPROCESSOR}/M_AXI", "axi_memory/S00_AXI"),
    ("axi_memory/M00_AXI", f"{PS7}/S_AXI_HP0"),
)

CLOCK_SOURCE = f"{PS7}/FCLK_CLK0"

# Single wires, from each driver to its loads.
NETS = {
    CLOCK_SOURCE: (
        f"{PS7}/M_AXI_GP0_ACLK",
        f"{PS7}/S_AXI_HP0_ACLK",
        "resets/slowest_sync_clk",
        *(f"axi_control/{port}ACLK" for port in ("", "S00_", "M00_", "M01_")),
        *(f"axi_memory/{port}ACLK" for port in ("", "S00_", "M00_")),
        "intc/s_axi_aclk",
        f"{COPROCESSOR}/{CLOCK_PIN}",
    ),
    f"{PS7}/FCLK_RESET0_N": ("resets/ext_reset_in",),
    "resets/interconnect_aresetn": ("axi_control/ARESETN", "axi_memory/ARESETN"),
    "resets/peripheral_aresetn": (
        *(f"axi_control/{port}_ARESETN" for port in ("S00", "M00", "M01")),
        *(f"axi_memory/{port}_ARESETN" for port in ("S00", "M00")),
        "intc/s_axi_aresetn",
        f"{COPROCESSOR}/aresetn",
    ),
    # PYNQ finds an interrupt only behind an axi_intc, and its image serves only IRQ_F2P[0].
    f"{COPROCESSOR}/{INTERRUPT_PIN}": ("intc/intr",),
    "intc/irq": (f"{PS7}/IRQ_F2P",),
}


def module_vlnv(core: Core) -> str:
    """The name that Vivado gives the core's Verilog in a block design."""
    return f"xilinx.com:module_ref:{module_name(core)}:1.0"


class Design:
    """A core on a board, at the fastest clock that is not above `clock_mhz` or the core's limit."""

    def __init__(self, core: Core, board: Board, clock_mhz: float | None = None) -> None:
        if clock_mhz is None:
            clock_mhz = core.clock_mhz
        slowest = board.io_pll_mhz / MAX_DIVISOR
        if not slowest <= clock_mhz <= core.clock_mhz * CLOCK_TOLERANCE:
            raise ValueError(
                f"a clock of {clock_mhz:g} MHz is outside the {core.name} core's range, "
                f"{slowest:.1f} to {core.clock_mhz:.1f} MHz"
            )
        self.core = core
        self.board = board
        self.name = module_name(core)
        self.divisor = math.ceil(board.io_pll_mhz / (clock_mhz * CLOCK_TOLERANCE))
        self.clock_mhz = board.io_pll_mhz / self.divisor

    @property
    def cells(self) -> tuple[Cell, ...]:
        ps7 = {
            **self.board.ps7,
            "FCLK0_PERIPHERAL_CLKSRC": "IO PLL",
            "FPGA0_PERIPHERAL_FREQMHZ": f"{self.clock_mhz:.6f}",
            "USE_M_AXI_GP0": "1",
            "USE_S_AXI_HP0": "1",
            # The port's width is a PS register that is 64 bits from boot, and that PYNQ sets only
            # on UltraScale. A 32-bit port here would lose every other word.
            "S_AXI_HP0_DATA_WIDTH": "64",
            "USE_FABRIC_INTERRUPT": "1",
            "IRQ_F2P_INTR": "1",
            "IRQ_F2P_MODE": "DIRECT",
        }
        interconnect = "xilinx.com:ip:axi_interconnect:2.1"
        return (
            Cell(
                PS7,
                "xilinx.com:ip:processing_system7:5.5",
                {f"PCW_{name}": value for name, value in ps7.items()},
            ),
            Cell("resets", "xilinx.com:ip:proc_sys_reset:5.0"),
            # Register slices keep the interconnects off the critical path.
            Cell("axi_control", interconnect, {"NUM_MI": "2", "S00_HAS_REGSLICE": "1"}),
            Cell("axi_memory", interconnect, {"NUM_MI": "1", "M00_HAS_REGSLICE": "1"}),
            Cell("intc", "xilinx.com:ip:axi_intc:4.1"),
            Cell(COPROCESSOR, module_vlnv(self.core)),
        )

    @property
    def segments(self) -> tuple[Segment, ...]:
        host = (f"{PS7}/M_AXI_GP0", f"{PS7}/Data")
        master = f"{COPROCESSOR}/M_AXI"
        slave = f"{COPROCESSOR}/S_AXI"
        ddr = f"{PS7}/S_AXI_HP0"
        return (
            Segment(*host, slave, f"{slave}/reg0", 0x43C0_0000, registers.SPAN),
            Segment(*host, "intc/s_axi", "intc/S_AXI/Reg", 0x4180_0000, 0x1_0000),
            Segment(master, master, ddr, f"{ddr}/HP0_DDR_LOWOCM", 0, self.board.memory_bytes, True),
        )
