"""Area on Zynq UltraScale+, estimated with Yosys. We have no delays to estimate a clock from."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from overlay.boards import Capacity
from overlay.errors import ToolError
from overlay.report import mapped

_LUTS_IN = {
    **dict.fromkeys(["INV", "LUT1", "LUT2", "LUT3", "LUT4", "LUT5", "LUT6", "LUT6_2"], 1),
    **dict.fromkeys(["RAM32X1S", "RAM64X1S"], 1),
    **dict.fromkeys(["RAM32X1D", "RAM64X1D", "RAM128X1S"], 2),
    **dict.fromkeys(["RAM32M", "RAM64M", "RAM128X1D", "RAM256X1S"], 4),
    **dict.fromkeys(["RAM32M16", "RAM64M8", "RAM256X1D", "RAM512X1S"], 8),
    **dict.fromkeys(["RAM32X16DR8", "RAM64X8SW"], 8),
}
_FLIP_FLOPS = {"FDRE", "FDSE", "FDCE", "FDPE"}
_BLOCKS = {"DSP48E2", "RAMB36E2", "RAMB18E2"}
_UNCOUNTED = {
    *("CARRY4", "CARRY8", "MUXF7", "MUXF8", "MUXF9"),
    *("BUFG", "IBUF", "OBUF", "GND", "VCC", "$scopeinfo"),
}


@dataclass(frozen=True)
class UltrascaleArea:
    """Counted as `Report` counts them for the XC7Z020."""

    luts: int
    flip_flops: int
    dsps: int
    brams: float

    def fits(self, chip: Capacity) -> bool:
        """Whether the chip has that much. It leaves no margin for routing."""
        return self.luts <= chip.luts and self.dsps <= chip.dsps and self.brams <= chip.brams


def ultrascale_area(verilog_text: str, top: str) -> UltrascaleArea:
    """Synthesize a design for the family, and count its cells."""
    cells = mapped(verilog_text, top, "xcup")["cells"]
    return count_cells(Counter(cell["type"] for cell in cells.values()))


def count_cells(cells: Mapping[str, int]) -> UltrascaleArea:
    """The area of so many cells of each type."""
    if unknown := cells.keys() - _LUTS_IN.keys() - _FLIP_FLOPS - _BLOCKS - _UNCOUNTED:
        raise ToolError(f"the netlist has cells of unknown area: {', '.join(sorted(unknown))}")
    return UltrascaleArea(
        luts=sum(_LUTS_IN.get(cell, 0) * count for cell, count in cells.items()),
        flip_flops=sum(cells.get(cell, 0) for cell in _FLIP_FLOPS),
        dsps=cells.get("DSP48E2", 0),
        brams=cells.get("RAMB36E2", 0) + cells.get("RAMB18E2", 0) / 2,
    )
