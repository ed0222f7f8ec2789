"""What a paper's module gives `pynq-ecc reproduce`: `tables(effort)` yields these."""

from collections.abc import Sequence
from dataclasses import dataclass

from tabulate import tabulate

from pynq_driver.common import display

Cell = str | int | float | None


@dataclass(frozen=True, kw_only=True)
class Effort:
    """How much is run to fill a paper's tables."""

    backend: str = "model"
    """Where cycles are counted."""
    synthesis: bool = False
    """Whether to add area and clock, which takes Yosys minutes."""
    activity: bool = False
    """Whether to add switching activity, which needs `rtl`."""
    samples: int = 4
    """Seeded random inputs for each mean."""


@dataclass(frozen=True)
class Table:
    """One table, for a terminal or for Jupyter."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""

    def __str__(self) -> str:
        """Markdown, aligned so that it also reads well in a terminal."""
        sides = [
            "right" if any(isinstance(cell, int | float) for cell in column) else "left"
            for column in zip(*self.rows, strict=True)
        ]
        rows = [[_text(cell) for cell in row] for row in self.rows]
        grid = tabulate(rows, self.columns, "pipe", colalign=sides, disable_numparse=True)
        parts = [self.title, grid, self.note]
        return "\n\n".join(filter(None, parts))

    def _repr_html_(self) -> str:
        rows = ([_text(cell) for cell in row] for row in self.rows)
        return display.table(self.title, self.columns, rows) + display.note(self.note)


def _text(cell: Cell) -> str:
    if cell is None or isinstance(cell, str):
        return cell or ""
    if isinstance(cell, int) or abs(cell) >= 1000:
        return f"{cell:,.0f}"
    return f"{cell:.2f}" if abs(cell) < 100 else f"{cell:.1f}"
