"""`--encoding`: signatures and ciphertexts as base64 or hex."""

import argparse
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Any, BinaryIO

from pynq_driver.common.spelling import (
    ENCODINGS,
    Misspelled,
    decoded,
    describe,
    pem_labels,
    spelling_of,
)

_CHUNK_BYTES = 1 << 20
_SAMPLE_BYTES = 4096
_SHORTEST_HEX = 32
"""Base64 that is shorter, as a toy curve gives, can be all hex digits by chance."""


def add_encoding_option(parser: argparse.ArgumentParser, what: str) -> None:
    """Add the option, for a "signature" or a "ciphertext"."""
    parser.add_argument(
        "--encoding",
        type=str.lower,
        choices=ENCODINGS,
        default="binary",
        help=f"the {what}'s; default: %(default)s",
    )


def decoding(file: BinaryIO, encoding: str, what: str) -> Any:
    """A file of the bytes that `file` spells. Reading it may raise `Misspelled`."""
    return file if encoding == "binary" else _Pieces(_decoded(file, encoding, what))


def decode_all(file: BinaryIO, encoding: str, what: str) -> bytes:
    """All the bytes that a short file spells, or raise `Misspelled`."""
    return b"".join(_decoded(file, encoding, what))


def _decoded(file: BinaryIO, encoding: str, what: str) -> Iterator[bytes]:
    first = file.read(_CHUNK_BYTES)
    spelling = spelling_of(first[:_SAMPLE_BYTES])
    try:
        if (spelling, encoding) == ("hex", "base64") and len(first) > _SHORTEST_HEX:
            raise Misspelled  # Hex digits would pass for base64, and give other bytes.
        if encoding == "base64" and pem_labels(first[:_SAMPLE_BYTES]):
            raise Misspelled  # So would PEM's dashes and labels, for base64url.
        rest = iter(partial(file.read, _CHUNK_BYTES), b"")
        yield from filter(None, decoded(chain([first], rest), encoding))
    except Misspelled:
        seen = describe(first) if len(first) < _CHUNK_BYTES else f"{describe(first)} at its start"
        other = spelling or "binary"
        advice = f": use --encoding {other}" if other in ENCODINGS and other != encoding else ""
        raise Misspelled(
            f"expected whole {encoding} and no other text, and the {what} has {seen}{advice}"
        ) from None


class _Pieces:
    """A file that gives one piece for each read, of whatever size."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces = pieces

    def read(self, _size: int) -> bytes:
        return next(self._pieces, b"")
