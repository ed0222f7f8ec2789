"""Standard streams that give all of their input and take all of their output, or raise."""

import io
import os
import select
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO, TextIO

from overlay.files import FullWriter


@contextmanager
def dependable_streams() -> Iterator[None]:
    """Replace Python's own streams for the length of a command.

    Unbuffered, they ignore a short write. Buffered, they fail on a descriptor that does not block,
    and a failure to flush at exit replaces the exit status.
    """
    before = sys.stdin, sys.stdout, sys.stderr
    # Python has None for a closed one. Opened the wrong way round, input and output fail when used.
    if sys.stdin is None:
        sys.stdin = os.fdopen(os.open(os.devnull, os.O_WRONLY), encoding="utf-8")
    if sys.stdout is sys.__stdout__:
        sys.stdout = _text(FullWriter(_descriptor(sys.stdout, os.O_RDONLY), "standard output"))
    if sys.stderr is sys.__stderr__:
        sys.stderr = _text(_Remarks(_descriptor(sys.stderr, os.O_WRONLY), "standard error"))
    try:
        yield
    finally:
        sys.stdin, sys.stdout, sys.stderr = before


def standard_input() -> BinaryIO:
    """Standard input, whose `read` is short only at the end. Closing it leaves the stream open."""
    return io.BufferedReader(_WaitingReader(sys.stdin.buffer))


def _descriptor(stream: TextIO | None, flags_if_closed: int) -> int:
    if stream is None:
        return os.open(os.devnull, flags_if_closed)
    stream.flush()
    return stream.fileno()


def _text(file: FullWriter) -> TextIO:
    encoding = getattr(sys.__stdout__, "encoding", "utf-8")
    return io.TextIOWrapper(file, encoding, "backslashreplace", write_through=True)


class _Remarks(FullWriter):
    """Messages that cannot be written are dropped, so that the exit status still tells."""

    def write(self, data: Any) -> int:
        with suppress(OSError):
            super().write(data)
        return len(data)


class _WaitingReader(io.RawIOBase):
    def __init__(self, file: Any) -> None:
        self._file = file

    def readable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._file.fileno()

    def seekable(self) -> bool:
        return self._file.seekable()

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        # A descriptor that does not block gives None while its writer pauses.
        while (count := self._file.readinto1(buffer)) is None:
            select.select([self], [], [])
        return count
