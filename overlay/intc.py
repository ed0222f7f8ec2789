"""The registers of Xilinx's AXI interrupt controller that the driver and PYNQ use."""

from enum import IntEnum


class IntcRegister(IntEnum):
    """The byte offsets of the interrupt controller's registers."""

    STATUS = 0x00
    PENDING = 0x04
    ENABLE = 0x08
    ACKNOWLEDGE = 0x0C
    SET_ENABLE = 0x10
    CLEAR_ENABLE = 0x14
    MASTER_ENABLE = 0x1C


INTC_SPAN = 0x20
MASTER_ON = 0b11
"""Both the output and the hardware inputs."""
