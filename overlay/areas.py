"""What `pynq-ecc report` estimates for each core, kept here as synthesis takes minutes.

The papers' cores are estimated without the hardware's checks against flipped bits.
"""

from typing import NamedTuple


class Area(NamedTuple):
    """A core's estimated LUTs and DSPs."""

    luts: int
    dsps: int


AREAS = {
    "fast": Area(luts=34_417, dsps=192),
    "small": Area(luts=15_127, dsps=67),
    "nist": Area(luts=28_402, dsps=34),
    "sm2": Area(luts=18_175, dsps=50),
    "divider": Area(luts=16_761, dsps=2),
    "lowpower": Area(luts=11_576, dsps=0),
    "binary": Area(luts=21_562, dsps=2),
    "ananyi": Area(luts=20_487, dsps=32),
}
