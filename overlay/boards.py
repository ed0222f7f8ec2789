"""The boards that `pynq-ecc build` knows. Adding one is an entry in `BOARDS`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from overlay.families import ULTRASCALE_PLUS, ZYNQ_7000, Family


class Capacity(NamedTuple):
    """What a chip's fabric has. Its block RAMs are counted as BRAM36."""

    luts: int
    dsps: int
    brams: int


@dataclass(frozen=True)
class Board:
    """A board, as its PYNQ image sets it up at boot."""

    family: Family
    part: str
    capacity: Capacity
    memory_bytes: int
    """The DDR from address 0 up, which is all that the core's 32-bit master reaches."""
    settings: Mapping[str, str] = field(default_factory=dict)
    """For the PS, so that Vivado needs no board files."""


# PYNQ's boot designs for the Z1 and the Z2 differ only in name. A bitstream does not set up the
# PS, so these settings matter only in that they give Vivado the boot image's memory and clocks:
# the peripherals are the ones that share the IO PLL, and so decide its frequency.
_PYNQ_Z = Board(
    family=ZYNQ_7000,
    part="xc7z020clg400-1",
    capacity=Capacity(53_200, 220, 140),
    memory_bytes=512 << 20,
    settings={
        "PCW_CRYSTAL_PERIPHERAL_FREQMHZ": "50",
        "PCW_APU_PERIPHERAL_FREQMHZ": "650",
        "PCW_PRESET_BANK0_VOLTAGE": "LVCMOS 3.3V",
        "PCW_PRESET_BANK1_VOLTAGE": "LVCMOS 1.8V",
        "PCW_UIPARAM_DDR_PARTNO": "MT41J256M16 RE-125",
        "PCW_UIPARAM_DDR_BUS_WIDTH": "16 Bit",
        "PCW_UIPARAM_DDR_FREQ_MHZ": "525",
        "PCW_ENET0_PERIPHERAL_ENABLE": "1",
        "PCW_ENET0_ENET0_IO": "MIO 16 .. 27",
        "PCW_ENET0_PERIPHERAL_FREQMHZ": "1000 Mbps",
        "PCW_QSPI_PERIPHERAL_ENABLE": "1",
        "PCW_QSPI_GRP_SINGLE_SS_ENABLE": "1",
        "PCW_QSPI_PERIPHERAL_FREQMHZ": "200",
        "PCW_SD0_PERIPHERAL_ENABLE": "1",
        "PCW_SD0_SD0_IO": "MIO 40 .. 45",
        "PCW_SDIO_PERIPHERAL_FREQMHZ": "50",
        "PCW_UART0_PERIPHERAL_ENABLE": "1",
        "PCW_UART0_UART0_IO": "MIO 14 .. 15",
        "PCW_UART_PERIPHERAL_FREQMHZ": "100",
    },
)
_ZU3EG = Capacity(70_560, 360, 216)

DEFAULT_BOARD = "pynq-z2"
BOARDS = {
    "pynq-z1": _PYNQ_Z,
    "pynq-z2": _PYNQ_Z,
    # These need no settings: each has DDR in all of the low 2 GB, and the driver sets the clock.
    "kv260": Board(ULTRASCALE_PLUS, "xck26-sfvc784-2LV-c", Capacity(117_120, 1248, 144), 2 << 30),
    "zcu104": Board(ULTRASCALE_PLUS, "xczu7ev-ffvc1156-2-e", Capacity(230_400, 1728, 312), 2 << 30),
    "ultra96": Board(ULTRASCALE_PLUS, "xczu3eg-sbva484-1-i", _ZU3EG, 2 << 30),
    "aup-zu3": Board(ULTRASCALE_PLUS, "xczu3eg-sfvc784-2-e", _ZU3EG, 2 << 30),
}
