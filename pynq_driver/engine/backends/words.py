"""Integers as 32-bit bus words, low word first."""

import zlib
from collections.abc import Iterable

import numpy as np

from pynq_driver.engine.backends.bus import Words


def to_words(values: Iterable[int], words: int) -> Words:
    """One row of `words` words for each value."""
    data = b"".join(value.to_bytes(4 * words, "little") for value in values)
    return np.frombuffer(data, dtype="<u4").reshape(-1, words)


def from_words(array: Words, words: int) -> list[int]:
    """Read integers of so many words each."""
    data, size = array.astype("<u4").tobytes(), 4 * words
    return [int.from_bytes(data[at : at + size], "little") for at in range(0, len(data), size)]


def setup_crc(offset: int, words: Words, crc: int) -> int:
    """Carry a CRC on over words that are loaded from this offset up, as the register CRC does."""
    addresses = np.arange(offset // 4, offset // 4 + words.size, dtype=np.uint32)
    return zlib.crc32((words.ravel() ^ addresses).astype("<u4", copy=False).tobytes(), crc)
