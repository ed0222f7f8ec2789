"""The files that commands read. A path of "-" is standard input."""

import os
import stat
import sys
from itertools import combinations
from typing import BinaryIO

from overlay.files import descriptor_behind
from pynq_driver.cli.streams import standard_input
from pynq_driver.crypto.keys.formats.reading import MAX_KEY_FILE_BYTES
from pynq_driver.errors import InvalidArgument

STANDARD_STREAM = "-"


def open_input(path: str) -> BinaryIO:
    """Open a file whose `read` is short only at its end."""
    return standard_input() if path == STANDARD_STREAM else open(path, "rb")


def read_small(path: str) -> bytes:
    """Enough of a key or signature file to use it, or to tell that it is too large."""
    with open_input(path) as file:
        return file.read(MAX_KEY_FILE_BYTES + 1)


def check_separate_inputs(*paths: str | None) -> None:
    """Refuse one stream under two names, whose second reader would find it empty.

    Call it before any file is opened, or a name such as /dev/fd/3 may come to mean that file.
    """
    streams = [(path, _stream_behind(path)) for path in paths if path is not None]
    for (first, one), (second, other) in combinations(streams, 2):
        if one & other:
            raise InvalidArgument(
                f"{first} and {second} are the same stream, and only one file can come from it"
            )


def input_status(path: str) -> os.stat_result | None:
    """What stands behind an input's name. None if standard input has no descriptor."""
    if path != STANDARD_STREAM:
        return os.stat(path)
    try:
        return os.fstat(sys.stdin.fileno())
    except OSError:
        return None


def _stream_behind(path: str) -> set[object]:
    """What identifies it: its descriptor, and its inode if reading uses it up."""
    descriptor = 0 if path == STANDARD_STREAM else descriptor_behind(path)
    marks: set[object] = set() if descriptor is None else {descriptor}
    status = input_status(path)
    if status and (stat.S_ISFIFO(status.st_mode) or stat.S_ISSOCK(status.st_mode)):
        marks.add((status.st_dev, status.st_ino))
    return marks
