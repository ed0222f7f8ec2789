"""HTML for the `_repr_html_` methods. It has no colours, so it suits any theme of Jupyter."""

import re
from collections.abc import Iterable, Mapping, Sequence

# Longer integers are keys' and curves' values, which are written in hexadecimal.
_DECIMAL_BITS = 48
_FIGURE = re.compile(r"[+-]?[\d,.]+ ?(%|[mµ]?s)?")
_LISTED_LINES = 40

BACKENDS = {
    "board": "the core, in this board's FPGA",
    "virtual": "the core's Verilog under Verilator, behind the real pynq package",
    "rtl": "the core's Verilog under Verilator",
    "amaranth": "the core in Amaranth's simulator",
    "model": "an instruction-level model of the core, not its Verilog",
    "software": "no coprocessor",
    "service": "the device of `pynq-ecc serve`, shared with other processes",
}
"""What computes on each back end."""


def facts(title: str, values: Mapping[str, object]) -> str:
    """A row for each name and its value. Those that are None are left out."""
    return table(title, (), [row for row in values.items() if row[1] is not None], align=False)


def table(
    title: str, header: Sequence[str], rows: Iterable[Sequence[object]], *, align: bool = True
) -> str:
    """Give a table in HTML. With `align`, a column of figures stands to the right."""
    rows = list(rows)
    columns = zip(*rows, strict=True) if rows else [()] * len(header)
    sides = ["right" if align and _are_figures(column) else "left" for column in columns]

    def line(tag: str, row: Sequence[object]) -> str:
        cells = (
            f'<{tag} style="text-align:{side}">{_cell(value)}</{tag}>'
            for side, value in zip(sides, row, strict=True)
        )
        return f"<tr>{''.join(cells)}</tr>"

    head = f"<thead>{line('th', header)}</thead>" if header else ""
    body = "".join(line("td", row) for row in rows)
    return f'{_heading(title)}<table style="margin-left:0">{head}<tbody>{body}</tbody></table>'


def columns(rows: Sequence[Sequence[str]], *sides: str) -> str:
    """The plain text of a table, with each column aligned to its side, "left" or "right"."""
    from tabulate import tabulate  # Slow to import on a board, and signing prints no table.

    return tabulate(rows, tablefmt="plain", colalign=sides, disable_numparse=True)


def listing(title: str, text: str) -> str:
    """The start of a text in which columns matter."""
    lines = text.splitlines()
    if len(lines) > _LISTED_LINES:
        lines[_LISTED_LINES:] = [f"({len(lines) - _LISTED_LINES:,} more lines)"]
    body = escape("\n".join(lines))
    return f"{_heading(title)}<pre>{body}</pre>"


def note(text: str) -> str:
    """Give a paragraph of HTML, or nothing for no text."""
    return f"<p>{escape(text)}</p>" if text else ""


def duration(seconds: float) -> str:
    """To three figures."""
    seconds = float(f"{seconds:.3g}")
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:g} {unit}"
    return f"{seconds * 1e6:g} µs"


class _Point(tuple[int, int]):
    __slots__ = ()

    def _repr_html_(self) -> str | None:
        x, y = self
        return facts("Point", {"x": x, "y": y}) if max(self) >> _DECIMAL_BITS else None

    def __reduce__(self) -> tuple[type, tuple[object]]:
        return tuple, (tuple(self),)  # A pickle names no private class.


def shown_point(point: tuple[int, int] | None) -> tuple[int, int] | None:
    """The same tuple, which Jupyter shows in hexadecimal if it is long."""
    return point and _Point(point)


def _heading(title: str) -> str:
    return f"<p><b>{escape(title)}</b></p>" if title else ""


def _are_figures(column: Iterable[object]) -> bool:
    return all(_FIGURE.fullmatch(str(value)) for value in column if value not in (None, ""))


def _cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        if value.bit_length() > _DECIMAL_BITS:
            return f'<code style="word-break:break-all">{value:#x}</code>'
        return f"{value:,}"
    return escape(f"{value:,.2f}" if isinstance(value, float) else str(value))


def escape(text: str) -> str:
    """Keep text as text in HTML."""
    import html  # Slow to import on a board, and signing shows no page.

    return html.escape(text)
