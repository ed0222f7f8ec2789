"""The boards that `pynq-ecc build` knows. Adding one is an entry in `BOARDS`."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Board:
    """A Zynq-7000 board, as its PYNQ image sets it up at boot."""

    part: str
    memory_bytes: int
    io_pll_mhz: int
    """The source of the fabric clocks. Loading an overlay changes only their divisors."""
    ps7: Mapping[str, str]
    """PS7 settings without their PCW_ prefix, so that Vivado needs no board files."""


# PYNQ's boot designs for the Z1 and the Z2 differ only in name. A bitstream does not set up the
# PS, so these settings matter only in that they give Vivado the boot image's memory and clocks:
# the peripherals are the ones that share the IO PLL, and so decide its frequency.
_PYNQ_Z = Board(
    part="xc7z020clg400-1",
    memory_bytes=512 << 20,
    io_pll_mhz=1000,
    ps7={
        "CRYSTAL_PERIPHERAL_FREQMHZ": "50",
        "APU_PERIPHERAL_FREQMHZ": "650",
        "PRESET_BANK0_VOLTAGE": "LVCMOS 3.3V",
        "PRESET_BANK1_VOLTAGE": "LVCMOS 1.8V",
        "UIPARAM_DDR_PARTNO": "MT41J256M16 RE-125",
        "UIPARAM_DDR_BUS_WIDTH": "16 Bit",
        "UIPARAM_DDR_FREQ_MHZ": "525",
        "ENET0_PERIPHERAL_ENABLE": "1",
        "ENET0_ENET0_IO": "MIO 16 .. 27",
        "ENET0_PERIPHERAL_FREQMHZ": "1000 Mbps",
        "QSPI_PERIPHERAL_ENABLE": "1",
        "QSPI_GRP_SINGLE_SS_ENABLE": "1",
        "QSPI_PERIPHERAL_FREQMHZ": "200",
        "SD0_PERIPHERAL_ENABLE": "1",
        "SD0_SD0_IO": "MIO 40 .. 45",
        "SDIO_PERIPHERAL_FREQMHZ": "50",
        "UART0_PERIPHERAL_ENABLE": "1",
        "UART0_UART0_IO": "MIO 14 .. 15",
        "UART_PERIPHERAL_FREQMHZ": "100",
    },
)

DEFAULT_BOARD = "pynq-z2"
BOARDS = {"pynq-z1": _PYNQ_Z, "pynq-z2": _PYNQ_Z}
