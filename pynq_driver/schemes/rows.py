"""Blocks of numbers, one to a row: big-endian bytes outside the core, little-endian words in it."""

from typing import TypeAlias

import numpy as np

from pynq_driver.backends.bus import Words
from pynq_driver.errors import InvalidArgument

Octets: TypeAlias = "np.ndarray[tuple[int, ...], np.dtype[np.uint8]]"


def as_rows(name: str, array: Octets) -> Octets:
    """Check an array that a user passed."""
    if not isinstance(array, np.ndarray) or array.ndim != 2 or array.dtype != np.uint8:
        raise InvalidArgument(f"{name} must be a uint8 numpy array with one row for each item")
    return array


def join_rows(items: list[bytes]) -> Octets:
    return np.frombuffer(b"".join(items), np.uint8).reshape(len(items), -1)


def split_rows(rows: Octets) -> list[bytes]:
    return np.ascontiguousarray(rows).view(f"V{rows.shape[1]}").ravel().tolist()


def unpack_pair(row: bytes) -> tuple[int, int]:
    half = len(row) // 2
    return int.from_bytes(row[:half], "big"), int.from_bytes(row[half:], "big")


def rows_to_words(rows: Octets, words: int) -> Words:
    padded = np.zeros((len(rows), 4 * words), np.uint8)
    padded[:, 4 * words - rows.shape[1] :] = rows
    return padded.view(">u4")[:, ::-1].astype(np.uint32)


def pair_to_words(rows: Octets, words: int) -> tuple[Words, Words]:
    """Split rows that hold two numbers of one length: r and s, or x and y."""
    half = rows.shape[1] // 2
    return rows_to_words(rows[:, :half], words), rows_to_words(rows[:, half:], words)


def words_to_rows(values: Words, words: int, size: int) -> Octets:
    """Encode each of the values in a row in `size` bytes, side by side."""
    swapped = values.reshape(len(values), -1, words)[:, :, ::-1].astype(">u4", order="C")
    return swapped.view(np.uint8)[:, :, 4 * words - size :].reshape(len(values), -1)


def as_jobs(*inputs: Words) -> Words:
    """Lay a routine's inputs side by side. An input with one row goes to every job."""
    words = inputs[0].shape[1]
    jobs = np.empty((max(map(len, inputs)), len(inputs), words), np.uint32)
    for position, values in enumerate(inputs):
        jobs[:, position] = values
    return jobs.reshape(len(jobs), -1)
