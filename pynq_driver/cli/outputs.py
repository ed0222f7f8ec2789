"""The files that commands write: whole or not at all, and never over a key unasked."""

import argparse
import os
import secrets
import sys
from pathlib import Path

from pynq_driver.cli.inputs import STANDARD_STREAM, read_small
from pynq_driver.errors import InvalidArgument
from pynq_driver.keys.formats.reading import holds_key


def add_output_options(parser: argparse.ArgumentParser, *, required: bool = True) -> None:
    parser.add_argument(
        "--out",
        metavar="FILE",
        required=required,
        default=STANDARD_STREAM,
        help="- for standard output" if required else "default: standard output",
    )
    parser.add_argument("--force", action="store_true", help="replace whatever --out holds")


class Output:
    """A destination, checked before the work that fills it."""

    def __init__(self, name: str, *, replace: bool) -> None:
        self._name = name
        self._path = Path(name)
        self._replace = replace or (self._path.is_file() and self._path.stat().st_size == 0)
        if self._is_stdout():
            return
        if self._path.is_dir() or name.endswith(os.sep):
            raise InvalidArgument(f"{name} is a directory")
        if self._path.is_file() and not self._replace:
            raise self._refusal()

    @classmethod
    def for_signature(
        cls, name: str, *, signed: str, password_file: str | None, force: bool
    ) -> "Output":
        """Signing again replaces the old signature, but never a key or a file that it reads."""
        if name != STANDARD_STREAM and os.path.isfile(name) and not force:
            for what, source in (("file to sign", signed), ("password file", password_file)):
                if source is not None and _is_read_as(name, source):
                    raise InvalidArgument(f"{name} is the {what}; --force replaces it")
            if holds_key(read_small(name)):
                raise InvalidArgument(f"{name} holds a key; --force replaces it")
        return cls(name, replace=True)

    def write(self, data: bytes, *, secret: bool = False) -> None:
        if self._is_stdout():
            sys.stdout.buffer.write(data)
        elif self._path.exists() and not self._path.is_file():
            self._path.write_bytes(data)  # A pipe or a device, which must stay one.
        else:
            try:
                self._write_atomically(data, 0o600 if secret else 0o666)
            except OSError as error:
                raise OSError(error.errno, error.strerror, self._name) from None

    def _is_stdout(self) -> bool:
        return self._name in (STANDARD_STREAM, "/dev/stdout")

    def _write_atomically(self, data: bytes, mode: int) -> None:
        target = Path(os.path.realpath(self._path))
        draft = target.with_name(f".pynq-ecc-{secrets.token_hex(8)}")
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
        try:
            with open(descriptor, "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(descriptor)
            if self._replace:
                draft.replace(target)
            else:
                self._publish_new(draft, target)
        finally:
            draft.unlink(missing_ok=True)

    def _publish_new(self, draft: Path, target: Path) -> None:
        """Unlike a rename, a link fails if the file has appeared since it was checked."""
        try:
            os.link(draft, target)
        except OSError:
            if target.exists():
                raise self._refusal() from None
            draft.replace(target)  # FAT, as on the board's SD card, has no links.

    def _refusal(self) -> InvalidArgument:
        return InvalidArgument(f"{self._name} exists; --force replaces it")


def _is_read_as(name: str, source: str) -> bool:
    try:
        read = os.stat(sys.stdin.fileno() if source == STANDARD_STREAM else source)
    except OSError:
        return False
    return os.path.samestat(os.stat(name), read)
