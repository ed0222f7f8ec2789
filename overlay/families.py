"""The two families of Zynq: how the processing system (PS) of each is wired and set up."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Family:
    """Pins, ports and parameters go by the names that Vivado gives them."""

    name: str
    architecture: str
    """As a `.hwh` states it."""
    machine: str
    """As Linux reports it."""
    ps: str
    """Our name for the PS's cell."""
    vlnv: str
    pll_mhz: int
    """The source of the fabric's clocks. Loading an overlay changes only their divisors."""
    pll_varies: bool
    """Whether an image may boot with a slower source, so that the driver must set the clock."""
    headroom: float
    """How far above a core's estimated clock, which is an XC7Z020's, a build may aim."""

    host_port: str
    memory_port: str
    memory_block: str
    port_clocks: tuple[str, ...]
    clock_pin: str
    """With {} for the clock's number, here and in the parameters below."""
    timed_clock: str
    """The name of the first clock in the constraints that the PS's block brings."""
    timed_pin: str | None
    """That clock's source, if the block may constrain it to a period that the board lacks."""
    reset_pin: str
    interrupt_pin: str
    external_ports: Mapping[str, str]
    coprocessor_address: int
    intc_address: int

    settings: Mapping[str, str]
    derived_settings: Mapping[str, str]
    """Those that Vivado works out, and that PYNQ reads in the `.hwh`."""
    asked_mhz: str
    actual_mhz: str
    clock_enable: str
    clock_divisors: tuple[str, str]
    clock_source: tuple[str, str]
    """The parameter, and its value for the IO PLL."""


ZYNQ_7000 = Family(
    name="Zynq-7000",
    architecture="zynq",
    machine="armv7l",
    ps="ps7",
    vlnv="xilinx.com:ip:processing_system7:5.5",
    pll_mhz=1000,
    pll_varies=False,
    headroom=1,
    host_port="M_AXI_GP0",
    memory_port="S_AXI_HP0",
    memory_block="S_AXI_HP0/HP0_DDR_LOWOCM",
    port_clocks=("M_AXI_GP0_ACLK", "S_AXI_HP0_ACLK"),
    clock_pin="FCLK_CLK{}",
    timed_clock="clk_fpga_0",
    timed_pin=None,
    reset_pin="FCLK_RESET0_N",
    interrupt_pin="IRQ_F2P",
    external_ports={
        "DDR": "xilinx.com:interface:ddrx_rtl:1.0",
        "FIXED_IO": "xilinx.com:display_processing_system7:fixedio_rtl:1.0",
    },
    coprocessor_address=0x43C0_0000,
    intc_address=0x4180_0000,
    settings={
        "PCW_USE_M_AXI_GP0": "1",
        "PCW_USE_S_AXI_HP0": "1",
        # The port's width is a PS register that is 64 bits from boot, and that PYNQ sets only on
        # UltraScale+. A 32-bit port here would lose every other word.
        "PCW_S_AXI_HP0_DATA_WIDTH": "64",
        "PCW_USE_FABRIC_INTERRUPT": "1",
        "PCW_IRQ_F2P_INTR": "1",
        "PCW_IRQ_F2P_MODE": "DIRECT",
    },
    derived_settings={},
    asked_mhz="PCW_FPGA{}_PERIPHERAL_FREQMHZ",
    actual_mhz="PCW_ACT_FPGA{}_PERIPHERAL_FREQMHZ",
    clock_enable="PCW_FPGA_FCLK{}_ENABLE",
    clock_divisors=("PCW_FCLK{}_PERIPHERAL_DIVISOR0", "PCW_FCLK{}_PERIPHERAL_DIVISOR1"),
    clock_source=("PCW_FCLK{}_PERIPHERAL_CLKSRC", "IO PLL"),
)

# The width from boot. The design then works even where the fabric is loaded without PYNQ.
_PORT_BITS = "128"

ULTRASCALE_PLUS = Family(
    name="Zynq UltraScale+",
    architecture="zynquplus",
    machine="aarch64",
    ps="ps8",
    vlnv="xilinx.com:ip:zynq_ultra_ps_e:3.5",
    # The fastest in the boards' own designs, so that our divisors alone never give too much.
    pll_mhz=1500,
    pll_varies=True,
    headroom=2,
    host_port="M_AXI_HPM0_FPD",
    memory_port="S_AXI_HP0_FPD",
    memory_block="SAXIGP2/HP0_DDR_LOW",
    port_clocks=("maxihpm0_fpd_aclk", "saxihp0_fpd_aclk"),
    clock_pin="pl_clk{}",
    timed_clock="clk_pl_0",
    timed_pin="PS8_i/PLCLK[0]",
    reset_pin="pl_resetn0",
    interrupt_pin="pl_ps_irq0",
    external_ports={},
    coprocessor_address=0xA008_0000,
    intc_address=0xA000_0000,
    settings={
        "PSU__USE__M_AXI_GP0": "1",
        "PSU__USE__M_AXI_GP1": "0",
        "PSU__USE__M_AXI_GP2": "0",
        "PSU__USE__S_AXI_GP2": "1",
        "PSU__MAXIGP0__DATA_WIDTH": _PORT_BITS,
        "PSU__SAXIGP2__DATA_WIDTH": _PORT_BITS,
        "PSU__USE__IRQ0": "1",
        "PSU__USE__FABRIC__RST": "1",
        "PSU__FPGA_PL0_ENABLE": "1",
    },
    # PYNQ sets the ports' widths from these at each load, and skips one that is missing.
    derived_settings={"C_MAXIGP0_DATA_WIDTH": _PORT_BITS, "C_SAXIGP2_DATA_WIDTH": _PORT_BITS},
    asked_mhz="PSU__CRL_APB__PL{}_REF_CTRL__FREQMHZ",
    actual_mhz="PSU__CRL_APB__PL{}_REF_CTRL__ACT_FREQMHZ",
    clock_enable="PSU__FPGA_PL{}_ENABLE",
    clock_divisors=(
        "PSU__CRL_APB__PL{}_REF_CTRL__DIVISOR0",
        "PSU__CRL_APB__PL{}_REF_CTRL__DIVISOR1",
    ),
    clock_source=("PSU__CRL_APB__PL{}_REF_CTRL__SRCSEL", "IOPLL"),
)

FAMILIES = {family.architecture: family for family in (ZYNQ_7000, ULTRASCALE_PLUS)}
