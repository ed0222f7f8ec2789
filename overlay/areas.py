"""What `pynq-ecc report` estimates for each core, kept here as synthesis takes minutes."""

from typing import NamedTuple


class Area(NamedTuple):
    """A core's estimated LUTs and DSPs."""

    luts: int
    dsps: int


AREAS = {
    "fast": Area(luts=33_270, dsps=192),
    "small": Area(luts=14_780, dsps=67),
    "nist": Area(luts=29_635, dsps=34),
    "sm2": Area(luts=18_994, dsps=50),
    "divider": Area(luts=18_091, dsps=2),
    "lowpower": Area(luts=12_696, dsps=0),
    "binary": Area(luts=22_353, dsps=2),
    "ananyi": Area(luts=20_613, dsps=32),
}
