"""The block design around a core. The Tcl and the `.hwh` are both written from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from hw.spec import registers
from hw.spec.core import Core
from overlay.boards import Board
from overlay.clocks import CLOCK_TOLERANCE, SLOWEST_MHZ, divisors_for
from overlay.verilog import module_name

COPROCESSOR = "ecc"
CLOCK_PIN = "aclk"
INTERRUPT_PIN = "irq"


@dataclass(frozen=True)
class Cell:
    """One block of the block design."""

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


def module_vlnv(core: Core) -> str:
    """The name that Vivado gives the core's Verilog in a block design."""
    return f"xilinx.com:module_ref:{module_name(core)}:1.0"


class Design:
    """A core on a board, at the fastest clock that is not above `clock_mhz` or the core's own.

    Without `clock_mhz`, a build that misses timing settles for a slower clock.
    """

    def __init__(self, core: Core, board: Board, clock_mhz: float | None = None) -> None:
        self.core, self.board, self.family = core, board, board.family
        self.name = module_name(core)
        self.may_slow_down = clock_mhz is None
        if clock_mhz is None:
            clock_mhz = core.clock_mhz
        fastest = core.clock_mhz * self.family.headroom
        if not SLOWEST_MHZ <= clock_mhz <= fastest * CLOCK_TOLERANCE:
            raise ValueError(
                f"a clock of {clock_mhz:g} MHz is outside the {core.name} core's range on "
                f"{self.family.name}, {SLOWEST_MHZ:.1f} to {fastest:.1f} MHz"
            )
        self.divisors = divisors_for(self.family.pll_mhz, clock_mhz * CLOCK_TOLERANCE)
        self.divisor = self.divisors[0] * self.divisors[1]
        self.clock_mhz = self.family.pll_mhz / self.divisor
        self.clock_source = self._on_ps(self.family.clock_pin.format(0))

    @property
    def cells(self) -> tuple[Cell, ...]:
        """The blocks, with the settings that Vivado is given."""
        family = self.family
        source, io_pll = family.clock_source
        clock = {source.format(0): io_pll, family.asked_mhz.format(0): f"{self.clock_mhz:.6f}"}
        interconnect = "xilinx.com:ip:axi_interconnect:2.1"
        return (
            Cell(family.ps, family.vlnv, {**self.board.settings, **clock, **family.settings}),
            Cell("resets", "xilinx.com:ip:proc_sys_reset:5.0"),
            # Register slices keep the interconnects off the critical path.
            Cell("axi_control", interconnect, {"NUM_MI": "2", "S00_HAS_REGSLICE": "1"}),
            Cell("axi_memory", interconnect, {"NUM_MI": "1", "M00_HAS_REGSLICE": "1"}),
            Cell("intc", "xilinx.com:ip:axi_intc:4.1"),
            Cell(COPROCESSOR, module_vlnv(self.core)),
        )

    @property
    def links(self) -> tuple[tuple[str, str], ...]:
        """AXI links, as (master, slave). The interconnects convert protocols and widths."""
        return (
            (self._on_ps(self.family.host_port), "axi_control/S00_AXI"),
            ("axi_control/M00_AXI", f"{COPROCESSOR}/S_AXI"),
            ("axi_control/M01_AXI", "intc/s_axi"),
            (f"{COPROCESSOR}/M_AXI", "axi_memory/S00_AXI"),
            ("axi_memory/M00_AXI", self._on_ps(self.family.memory_port)),
        )

    @property
    def nets(self) -> dict[str, tuple[str, ...]]:
        """Single wires, from each driver to its loads."""
        return {
            self.clock_source: (
                *map(self._on_ps, self.family.port_clocks),
                "resets/slowest_sync_clk",
                *(f"axi_control/{port}ACLK" for port in ("", "S00_", "M00_", "M01_")),
                *(f"axi_memory/{port}ACLK" for port in ("", "S00_", "M00_")),
                "intc/s_axi_aclk",
                f"{COPROCESSOR}/{CLOCK_PIN}",
            ),
            self._on_ps(self.family.reset_pin): ("resets/ext_reset_in",),
            "resets/interconnect_aresetn": ("axi_control/ARESETN", "axi_memory/ARESETN"),
            "resets/peripheral_aresetn": (
                *(f"axi_control/{port}_ARESETN" for port in ("S00", "M00", "M01")),
                *(f"axi_memory/{port}_ARESETN" for port in ("S00", "M00")),
                "intc/s_axi_aresetn",
                f"{COPROCESSOR}/aresetn",
            ),
            # PYNQ finds an interrupt only behind an axi_intc, and serves only the PS's first.
            f"{COPROCESSOR}/{INTERRUPT_PIN}": ("intc/intr",),
            "intc/irq": (self._on_ps(self.family.interrupt_pin),),
        }

    @property
    def segments(self) -> tuple[Segment, ...]:
        """The address map."""
        family = self.family
        host = (self._on_ps(family.host_port), self._on_ps("Data"))
        master, slave = f"{COPROCESSOR}/M_AXI", f"{COPROCESSOR}/S_AXI"
        ddr = (self._on_ps(family.memory_port), self._on_ps(family.memory_block))
        return (
            Segment(*host, slave, f"{slave}/reg0", family.coprocessor_address, registers.SPAN),
            Segment(*host, "intc/s_axi", "intc/S_AXI/Reg", family.intc_address, 0x1_0000),
            Segment(master, master, *ddr, 0, self.board.memory_bytes, True),
        )

    def _on_ps(self, pin: str) -> str:
        return f"{self.family.ps}/{pin}"
