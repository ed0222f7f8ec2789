"""The files that commands write: whole or not at all, and over nothing without `--force`."""

import argparse
import os
import signal
import stat
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from overlay.files import descriptor_behind, holds_data, whole_file, whole_path
from pynq_driver.cli.inputs import STANDARD_STREAM, input_status
from pynq_driver.errors import InvalidArgument


def add_output_options(parser: argparse.ArgumentParser, *, required: bool = True) -> None:
    """Add `--out` and `--force`."""
    parser.add_argument(
        "--out",
        metavar="FILE",
        required=required,
        default=STANDARD_STREAM,
        help="- for standard output" if required else "default: standard output",
    )
    parser.add_argument("--force", action="store_true", help="replace whatever --out holds")


class Output:
    """A destination, checked before the work that fills it and again afterwards.

    Every file that a command writes goes through here. `replace` is the command's `--force`.
    """

    def __init__(self, name: str, *, replace: bool) -> None:
        self._name = name
        self._replace = replace
        self._descriptor = 1 if name == STANDARD_STREAM else descriptor_behind(name)
        if self._descriptor is None:
            if os.path.isdir(name) or name.endswith((os.sep, f"{os.sep}.")):
                raise InvalidArgument(f"{name} is a directory")
        elif self._descriptor != 1:
            os.stat(name)  # If it is not open now, the command's own next file would take it.
        if name != STANDARD_STREAM and not replace and holds_data(name):
            raise self._refusal()

    @property
    def is_file(self) -> bool:
        """Whether each `write` replaces the last, which it does not in a stream."""
        is_special = os.path.exists(self._name) and not os.path.isfile(self._name)
        return self._descriptor is None and not is_special

    def check_apart_from(self, source: str) -> None:
        """Refuse to be written while `source` is read, if that would feed the input itself."""
        read = input_status(source)
        try:
            written = os.stat(sys.stdout.fileno() if self._descriptor == 1 else self._name)
        except OSError:
            return
        in_place = self._descriptor is not None and stat.S_ISREG(written.st_mode)
        if read and os.path.samestat(read, written) and (in_place or stat.S_ISFIFO(read.st_mode)):
            raise InvalidArgument(f"the output goes to {source}, which is also the input")

    def write(self, data: bytes, *, secret: bool = False) -> None:
        """Write all of the output. A `secret` file is readable by its owner alone."""
        with self.open(secret=secret) as file:
            file.write(data)

    @contextmanager
    def open(self, *, secret: bool = False) -> Iterator[Any]:
        """Open the output for writing in parts. A file gets its name when the block ends."""
        if self._descriptor == 1:
            yield sys.stdout.buffer
            return
        mode = 0o600 if secret else 0o666
        with self._writing(), whole_file(self._name, replace=self._replace, mode=mode) as file:
            yield file

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """Give a path for a writer that needs one. It becomes the output when the block ends."""
        with self._writing(), whole_path(self._name, replace=self._replace) as draft:
            yield draft

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            with tidy_on_sigterm():
                yield
        except FileExistsError:
            raise self._refusal() from None

    def _refusal(self) -> InvalidArgument:
        return InvalidArgument(f"{self._name} exists; --force replaces it")


@contextmanager
def tidy_on_sigterm() -> Iterator[None]:
    """Treat SIGTERM as Ctrl-C for a while, so that `kill` and `timeout` leave no draft behind."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
