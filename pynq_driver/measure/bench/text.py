"""The benchmarks' tables, for a terminal."""

from collections.abc import Iterator, Sequence

from pynq_driver.common import display


def table(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """A blank line, then aligned columns: the first to the left, and the rest to the right."""
    sides = ["left", *["right"] * (len(heading) - 1)]
    yield ""
    yield from display.columns([heading, *rows], *sides).splitlines()
