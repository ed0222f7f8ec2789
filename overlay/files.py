"""Writing files that appear whole or not at all.

Every failure is an `OSError` that carries the name which the caller gave.
"""

import errno
import io
import os
import re
import select
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

Name: TypeAlias = "str | os.PathLike[str]"

_MOST_LINKS = 40


def write_whole(name: Name, data: bytes, *, replace: bool = True, mode: int = 0o666) -> None:
    """Write `data` as the file's contents. See `whole_file`."""
    with whole_file(name, replace=replace, mode=mode) as file:
        file.write(data)


def write_unless_same(path: Path, data: bytes, *, replace: bool) -> None:
    """As `write_whole`, but a file that has these contents already is left alone."""
    if not (path.is_file() and path.read_bytes() == data):
        write_whole(path, data, replace=replace)


@contextmanager
def whole_file(name: Name, *, replace: bool = True, mode: int = 0o666) -> Iterator["FullWriter"]:
    """Open a binary file, which gets its name only if the block ends without an error.

    Without `replace`, a file that holds anything raises `FileExistsError`. A pipe, a device or a
    descriptor such as /dev/stdout must stay what it is, so it is written directly.
    """
    if not replace and holds_data(name):
        raise _exists(name)
    if (descriptor := descriptor_behind(name)) is not None:
        with FullWriter(descriptor, name) as file:
            yield file
    elif _is_special(name):
        with FullWriter(name, name) as file:
            yield file
    else:
        with whole_path(name, replace=replace, mode=mode) as draft, FullWriter(draft, name) as file:
            yield file


@contextmanager
def whole_path(name: Name, *, replace: bool = True, mode: int = 0o666) -> Iterator[Path]:
    """Give an empty draft, for a writer that needs a path. It becomes `name` if the block ends."""
    target = Path(os.path.realpath(name))
    draft = target.with_name(f".pynq-ecc-{os.urandom(8).hex()}")
    try:
        with _failing_as(name):
            draft.touch(mode, exist_ok=False)
        yield draft
        with _failing_as(name):
            with draft.open("ab") as written:
                os.fsync(written.fileno())
            _publish(draft, target, replace)
    finally:
        if os.path.lexists(draft):
            draft.unlink()


def holds_data(name: Name) -> bool:
    """Whether writing to this name would lose anything. A link stands for its target."""
    try:
        status = os.stat(name)
    except FileNotFoundError:
        return False
    if not stat.S_ISREG(status.st_mode):
        return stat.S_ISBLK(status.st_mode)
    if (descriptor := descriptor_behind(name)) is None:
        return status.st_size > 0
    import fcntl  # Windows lacks it, and has no such names.

    appends = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_APPEND
    return not appends and os.lseek(descriptor, 0, os.SEEK_CUR) < status.st_size


def descriptor_behind(name: Name) -> int | None:
    """The descriptor of this process that a name stands for, as /dev/stdout stands for 1."""
    descriptor = rf"/(?:dev|proc/{os.getpid()}(?:/task/\d+)?)/fd/(\d{{1,9}})"
    path = os.path.abspath(name)
    for _ in range(_MOST_LINKS):
        folder = os.path.realpath(os.path.dirname(path))
        path = os.path.join(folder, os.path.basename(path))
        if found := re.fullmatch(descriptor, path):
            return int(found[1])
        if not os.path.islink(path):
            break
        path = os.path.join(folder, os.readlink(path))
    return None


class FullWriter(io.FileIO):
    """An unbuffered file whose `write` takes all that it is given, or raises.

    A descriptor stays open afterwards. If it does not block, `write` waits for it.
    """

    def __init__(self, file: "int | Name", shown_as: Name) -> None:
        self._shown_as = shown_as
        with _failing_as(shown_as):
            super().__init__(file, "wb", closefd=not isinstance(file, int))

    def write(self, data: Any) -> int:
        rest = whole = memoryview(data).cast("B")
        with _failing_as(self._shown_as):
            while rest:
                if (written := super().write(rest)) is None:
                    select.select([], [self], [])
                rest = rest[written or 0 :]
        return len(whole)


def _is_special(name: Name) -> bool:
    try:
        return not stat.S_ISREG(os.stat(name).st_mode)
    except FileNotFoundError:
        return False


def _publish(draft: Path, target: Path, replace: bool) -> None:
    if not replace:
        try:
            # Unlike a rename, a link fails if the file has appeared meanwhile.
            return os.link(draft, target)
        except OSError:  # It may be empty. And FAT, as on the board's SD card, has no links.
            if holds_data(target):
                raise _exists(target) from None
    draft.replace(target)


def _exists(name: Name) -> FileExistsError:
    return FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), os.fspath(name))


@contextmanager
def _failing_as(name: Name) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(name)) from None
