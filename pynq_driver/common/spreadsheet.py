"""CSV in which text stays text when a spreadsheet opens it."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any


def as_csv(rows: Iterable[Sequence[object]]) -> bytes:
    """The rows as UTF-8. Text that begins with no letter gets an apostrophe in front.

    A spreadsheet would take such text for a formula, a number or a date.
    """
    text = io.StringIO()
    for row in rows:
        cells = list(map(_cell, row))
        # Some spreadsheets also split at these, unless they are quoted.
        splits = any(set(";\t\r") & set(cell) for cell in cells if isinstance(cell, str))
        quoting: Any = csv.QUOTE_NONNUMERIC if splits else csv.QUOTE_MINIMAL
        csv.writer(text, lineterminator="\n", quoting=quoting).writerow(cells)
    return text.getvalue().encode(errors="backslashreplace")


def _cell(value: object) -> object:
    if value is None or isinstance(value, int | float):
        return value
    text = str(value)
    return f"'{text}" if text and not text[0].isalpha() else text
