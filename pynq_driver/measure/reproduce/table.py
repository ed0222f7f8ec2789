"""What a paper's module gives `pynq-ecc reproduce`: `tables(effort)` yields these."""

from collections.abc import Sequence
from dataclasses import dataclass

from pynq_driver import display

Cell = str | int | float | None


@dataclass(frozen=True, kw_only=True)
class Effort:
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
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""

    def __str__(self) -> str:
        """Markdown, aligned so that it also reads well in a terminal."""
        lines = [list(self.columns), *([_text(cell) for cell in row] for row in self.rows)]
        widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
        numeric = [
            any(isinstance(row[index], int | float) for row in self.rows)
            for index in range(len(widths))
        ]
        shapes = list(zip(widths, numeric, strict=True))
        lines.insert(1, ["-" * (width - 1) + (":" if right else "-") for width, right in shapes])
        grid = [
            " | ".join(
                text.rjust(width) if right else text.ljust(width)
                for text, (width, right) in zip(line, shapes, strict=True)
            )
            for line in lines
        ]
        parts = [self.title, "\n".join(f"| {line} |" for line in grid), self.note]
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
