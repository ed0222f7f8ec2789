"""The benchmarks' tables, for a terminal."""

from collections.abc import Iterator, Sequence


def table(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """A blank line, then aligned columns: the first to the left, and the rest to the right."""
    widths = [max(map(len, column)) for column in zip(heading, *rows, strict=True)]
    yield ""
    for first, *rest in (heading, *rows):
        cells = (cell.rjust(width) for cell, width in zip(rest, widths[1:], strict=True))
        yield "  ".join([first.ljust(widths[0]), *cells]).rstrip()
