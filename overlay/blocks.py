"""Finds the coprocessors in a `.hwh` file, ours or one that Vivado wrote for a user's design."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from hw.spec.core import Core
from hw.spec.cores import CORES
from overlay.design import CLOCK_PIN
from overlay.verilog import module_name


@dataclass(frozen=True)
class DesignBlock:
    path: str
    """Its key in PYNQ's `ip_dict`."""
    core: Core
    built_mhz: float | None
    """The clock for which Vivado closed timing."""
    fclk: int | None
    """Which of the PS's clocks drives it, if one does so directly."""


def core_of(vlnv: str, own: Iterable[Core] = ()) -> Core | None:
    """The core that an IP type names, under whichever vendor. `own` ones go before the named."""
    module = vlnv.split(":")[2:3]
    return next((core for core in (*own, *CORES.values()) if [module_name(core)] == module), None)


def find_blocks(hwh: Path, own: Sequence[Core] = ()) -> list[DesignBlock]:
    """Raises OSError for a file that cannot be read, and ValueError for one that is malformed."""
    try:
        root = ElementTree.parse(hwh).getroot()
    except ElementTree.ParseError as error:
        raise ValueError(f"not XML: {error}") from None
    blocks = []
    for module in root.iter("MODULE"):
        if core := core_of(module.get("VLNV", ""), own):
            clock = module.find(f"PORTS/PORT[@NAME='{CLOCK_PIN}']")
            hertz = None if clock is None else clock.get("CLKFREQUENCY")
            sources = [] if clock is None else [c.get("PORT", "") for c in clock.iter("CONNECTION")]
            fclk = re.search(r"\bFCLK_CLK([0-3])\b", " ".join(sources))
            blocks.append(
                DesignBlock(
                    path=module.get("FULLNAME", "").lstrip("/"),
                    core=core,
                    built_mhz=float(hertz) / 1e6 if hertz else None,
                    fclk=int(fclk[1]) if fclk else None,
                )
            )
    return blocks
