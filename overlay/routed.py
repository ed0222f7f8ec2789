"""Reads what Vivado found for a routed design, from the reports that `flow.tcl` leaves."""

import re
from dataclasses import dataclass
from pathlib import Path

_ROWS = {
    "LUTs": "(?:Slice|CLB) LUTs",
    "Flip-flops": "(?:Slice|CLB) Registers",
    "DSPs": "DSPs",
    "BRAM36": "Block RAM Tile",
}


@dataclass(frozen=True)
class Routed:
    """The figures are the whole design's, with its interconnects."""

    vivado: str
    clock_mhz: float
    setup_ns: float
    """The slack at that clock."""
    hold_ns: float
    area: dict[str, float | None]
    """None where the report has no such row."""


def read_routed(project: Path) -> Routed:
    """The figures of a build that wrote its bitstream."""
    lines = (project / "routed.txt").read_text("utf-8").splitlines()
    facts = dict(line.split(" ", 1) for line in lines)
    utilization = (project / "utilization.rpt").read_text("utf-8", "replace")
    area = {}
    for name, row in _ROWS.items():
        found = re.search(rf"^\| {row}\*? +\| +([\d.]+) ", utilization, re.MULTILINE)
        area[name] = float(found[1]) if found else None
    clock_mhz, setup, hold = (float(facts[name]) for name in ("clock_mhz", "setup_ns", "hold_ns"))
    return Routed(facts["vivado"], clock_mhz, setup, hold, area)
