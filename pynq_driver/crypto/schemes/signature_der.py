"""The DER of r and s, written out, as a general library costs more than the rest of a signature.

A raw signature is r and s side by side, each of `size` bytes. One function writes it as DER, and
one reads it back by writing it again. Each has a counterpart for a column, which takes a board
about a fifth of the instructions for each signature.
"""

import re
from collections.abc import Sequence
from functools import cache
from itertools import accumulate, compress, count, product
from operator import ne
from typing import Any

import numpy as np

from pynq_driver.crypto.schemes.columns import row_of, split

_LONG_FORM = 0x81
_FEW = 32
"""So many signatures are done one by one in the time that numpy takes to begin."""


@cache
def _headers(r_size: int, r_is_bare: bool, s_size: int, s_is_bare: bool) -> tuple[bytes, bytes]:
    """Give what stands before r and before s. A number that is not bare follows a zero byte."""
    before_r, before_s = (
        bytes([2, size] if is_bare else [2, size + 1, 0])
        for size, is_bare in ((r_size, r_is_bare), (s_size, s_is_bare))
    )
    length = len(before_r) + r_size + len(before_s) + s_size
    sequence = [0x30, length] if length < 0x80 else [0x30, _LONG_FORM, length]
    return bytes(sequence) + before_r, before_s


def _written(r: bytes, s: bytes) -> bytes:
    """Write two numbers that have no leading zeros."""
    before_r, before_s = _headers(len(r), b"" < r < b"\x80", len(s), b"" < s < b"\x80")
    return b"".join((before_r, r, before_s, s))


def encode(raw: bytes) -> bytes:
    """Write a raw signature as DER."""
    size = len(raw) >> 1
    return _written(raw[:size].lstrip(b"\0"), raw[size:].lstrip(b"\0"))


def decode(der: bytes, size: int) -> bytes | None:
    """Give the raw signature, or None unless its canonical DER is exactly these bytes."""
    try:
        r_start = 5 if der[1] == _LONG_FORM else 4
        r_end = r_start + der[r_start - 1]
    except IndexError:
        return None
    r, s = der[r_start:r_end].lstrip(b"\0"), der[r_end + 2 :].lstrip(b"\0")
    if len(r) > size or len(s) > size or _written(r, s) != der:
        return None
    return r + s if len(r) == len(s) == size else r.rjust(size, b"\0") + s.rjust(size, b"\0")


@cache
def _usual_layouts(size: int) -> tuple[Any, Any]:
    """Give the DER around an r and s of full size, and where they start, by their two top bits."""
    headers = [_headers(size, r, size, s) for r, s in product((True, False), repeat=2)]
    blanks = [before_r + bytes(size) + before_s + bytes(size) for before_r, before_s in headers]
    starts = [
        (len(before_r), len(before_r) + size + len(before_s)) for before_r, before_s in headers
    ]
    return np.array(blanks, f"S{len(blanks[-1])}"), np.array(starts)


def _at_every_byte(memory: Any, length: int, size: int) -> Any:
    """View memory as the overlapping numbers of `size` bytes that start at each of its bytes."""
    return np.ndarray(length - size + 1, f"V{size}", memory, strides=1)


def encode_column(column: bytes, width: int) -> list[bytes]:
    """Write each row of a column of raw signatures as DER."""
    if len(column) <= _FEW * width:
        return list(map(encode, split(column, width)))
    size = width // 2
    blanks, starts = _usual_layouts(size)
    top_bits = np.frombuffer(column, np.uint8)[::size] >> 7
    layouts = top_bits[::2] + top_bits[::2] + top_bits[1::2]
    table = blanks.take(layouts)
    places = starts.take(layouts, axis=0)
    places += np.arange(0, table.nbytes, table.itemsize)[:, None]
    _at_every_byte(table, table.nbytes, size)[places.ravel()] = np.frombuffer(column, f"V{size}")
    encoded: list[bytes] = table.tolist()
    # A leading zero needs another layout, and `tolist` has cut off any zeros at the end of s.
    for at in (0, size, width - 1):
        for zero in re.finditer(b"\0", column[at::width]):
            encoded[zero.start()] = encode(row_of(column, width, zero.start()))
    return encoded


def decode_all(signatures: Sequence[bytes], size: int) -> list[Any] | None:
    """`decode` each signature. None if any is malformed, or if they are too few to gain by this."""
    if len(signatures) <= _FEW:
        return None
    # Cut r and s out of the end of each as if it had a usual layout, and write them again to see.
    margin = bytes(2 * size + 3)
    data = b"".join([margin, *signatures])
    s_starts = np.array([*accumulate(map(len, signatures))]) + (len(margin) - size)
    r_starts = s_starts - (size + 2) - (np.frombuffer(data, np.uint8)[s_starts] >> 7)
    places = np.array([r_starts, s_starts]).T.ravel()
    column = _at_every_byte(data, len(data), size)[places].tobytes()
    rows: list[Any] = split(column, 2 * size)
    for row in compress(count(), map(ne, encode_column(column, 2 * size), signatures)):
        if (raw := decode(signatures[row], size)) is None:
            return None
        rows[row] = raw
    return rows
