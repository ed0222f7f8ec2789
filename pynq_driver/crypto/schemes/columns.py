"""Columns: rows of one width, side by side in one `bytes`. Numbers in them are big-endian.

A single call has a column of one row, and a batch one for each block.
"""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from pynq_driver.errors import InvalidArgument

Octets: TypeAlias = "np.ndarray[tuple[int, ...], np.dtype[np.uint8]]"


class Column(Sequence[bytes]):
    """A column that acts as a list of its rows, so that an array need not be cut into them."""

    def __init__(self, data: bytes, width: int) -> None:
        self.data, self.width = data, width

    def __len__(self) -> int:
        return len(self.data) // self.width

    def __getitem__(self, row: Any) -> Any:
        return row_of(self.data, self.width, range(len(self))[row])

    def __iter__(self) -> Iterator[bytes]:
        return iter(split(self.data, self.width))


def joined(rows: Sequence[bytes]) -> bytes:
    """Make a column of some rows."""
    return rows.data if type(rows) is Column else b"".join(rows)


def split(column: bytes, width: int) -> list[bytes]:
    """Cut a column into its rows."""
    return [column] if len(column) == width else np.frombuffer(column, f"V{width}").tolist()


def row_of(column: bytes, width: int, row: int) -> bytes:
    """Take one row out of a column."""
    return column[row * width : (row + 1) * width]


def with_row(column: bytes, row: int, value: bytes) -> bytes:
    """Give the column with one row replaced."""
    return column[: row * len(value)] + value + column[(row + 1) * len(value) :]


def part_of(column: bytes, width: int, start: int, stop: int | None, step: int = 1) -> bytes:
    """Make a column of the same slice of every row."""
    if len(column) == width:
        return column[start:stop:step]
    # On a view with gaps, `tobytes` would copy one byte at a time.
    return as_array(column, width)[:, start:stop:step].copy().tobytes()


def reversed_rows(column: bytes, width: int) -> bytes:
    """Turn each row from one byte order to the other."""
    return part_of(column, width, width - 1, None, -1)


def surely_between(column: bytes, bound: bytes) -> bool:
    """A quick range check: whether each number's top four bytes put it between zero and a bound."""
    if len(bound) % 4 or not column:
        return False
    tops = np.frombuffer(column, ">u4")[:: len(bound) // 4].astype(np.uint32)
    return bool(tops.min() > 0 and tops.max() < int.from_bytes(bound[:4], "big"))


def as_array(column: bytes, width: int) -> Octets:
    """View a column as an array with the same rows."""
    return np.frombuffer(column, np.uint8).reshape(-1, width)


def checked_array(name: str, array: Octets) -> Octets:
    """Check an array that a user passed."""
    if not isinstance(array, np.ndarray) or array.ndim != 2 or array.dtype != np.uint8:
        raise InvalidArgument(f"{name} must be a uint8 numpy array with one row for each item")
    return array


def unpack_pair(row: bytes) -> tuple[int, int]:
    """Read two numbers of one length: r and s, or x and y."""
    half = len(row) // 2
    return int.from_bytes(row[:half], "big"), int.from_bytes(row[half:], "big")
