"""Reading a file of any size in chunks, with a progress bar once that takes long."""

import os
import stat
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from io import BytesIO
from typing import BinaryIO

from pynq_driver.errors import InvalidArgument

_CHUNK_BYTES = 1 << 20
_SECONDS_BEFORE_A_BAR = 1.0


def chunks(file: BinaryIO, *, progress: bool) -> Iterator[bytes]:
    """Read the rest of a file in chunks."""
    if not hasattr(file, "read"):
        raise InvalidArgument(f"expected an open binary file, not {type(file).__name__}")
    due, done, bar = time.monotonic() + _SECONDS_BEFORE_A_BAR, 0, None
    with ExitStack() as cleanup:
        while (chunk := file.read(_CHUNK_BYTES)) != b"":
            # A file that does not block gives None, which must not pass for its end.
            if not isinstance(chunk, bytes):
                raise InvalidArgument("the file must be open in binary mode, and block")
            yield chunk
            done += len(chunk)
            if bar is not None:
                bar.update(len(chunk))
            elif progress and time.monotonic() >= due:
                from tqdm import tqdm  # Slow to import on the board, so short files do without.

                from overlay.tools import progress_stream

                shape = {"unit": "B", "unit_scale": True, "leave": False, "file": progress_stream()}
                total = None if (left := bytes_left(file)) is None else done + left
                bar = tqdm(desc="hashing", initial=done, total=total, **shape)
                cleanup.callback(bar.close)


def bytes_left(file: BinaryIO) -> int | None:
    """Say how much of an open file is still to be read. None unless it is a regular file."""
    with suppress(OSError, AttributeError):
        status = os.fstat(file.fileno())
        if stat.S_ISREG(status.st_mode):
            return status.st_size - file.tell()
    return None


def read_at_most(file: BinaryIO, limit: int) -> bytes | None:
    """Read the rest of an open file, or give None if that is more than `limit` bytes."""
    if (bytes_left(file) or 0) > limit:
        return None
    whole = BytesIO()
    for chunk in chunks(file, progress=False):
        if whole.tell() + len(chunk) > limit:
            return None
        whole.write(chunk)
    return whole.getvalue()
