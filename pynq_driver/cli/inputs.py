"""The files that commands read. A path of "-" is standard input."""

import argparse
import getpass
import sys
from contextlib import AbstractContextManager, nullcontext
from typing import BinaryIO

from pynq_driver.device import Device, Key
from pynq_driver.errors import InvalidArgument, InvalidKey, InvalidPassword
from pynq_driver.keys import PrivateKey, PublicKey
from pynq_driver.keys.formats.reading import MAX_KEY_FILE_BYTES
from pynq_driver.keys.x25519 import X25519PrivateKey, X25519PublicKey

STANDARD_STREAM = "-"


def open_input(path: str) -> AbstractContextManager[BinaryIO]:
    return nullcontext(sys.stdin.buffer) if path == STANDARD_STREAM else open(path, "rb")


def read_small(path: str) -> bytes:
    """Enough of a key or signature file to use it, or to tell that it is too large."""
    with open_input(path) as file:
        return file.read(MAX_KEY_FILE_BYTES + 1)


def check_one_reads_stdin(*paths: str | None) -> None:
    # The second reader would find it empty, and sign or verify an empty message.
    if sum(path in (STANDARD_STREAM, "/dev/stdin") for path in paths) > 1:
        raise InvalidArgument("only one file can come from standard input")


def add_key_options(parser: argparse.ArgumentParser, help: str) -> None:
    parser.add_argument("--key", required=True, metavar="FILE", help=help)
    parser.add_argument(
        "--password-file",
        metavar="FILE",
        help="its first line unlocks an encrypted key; without it, a terminal is asked",
    )


def load_private(
    device: Device, path: str, password_file: str | None
) -> PrivateKey | X25519PrivateKey:
    key = _load(device, path, password_file)
    if isinstance(key, PublicKey | X25519PublicKey):
        raise InvalidKey(f"{path}: this is a public key, and the private key is needed")
    return key


def load_public(
    device: Device, path: str, password_file: str | None = None
) -> PublicKey | X25519PublicKey:
    key = _load(device, path, password_file)
    return key.public_key() if isinstance(key, PrivateKey | X25519PrivateKey) else key


def _load(device: Device, path: str, password_file: str | None) -> Key:
    data = read_small(path)
    password = read_password(password_file)
    try:
        try:
            return device.load_key(data, password)
        except InvalidPassword:
            if password_file or not sys.stdin.isatty():
                raise
        return device.load_key(data, _ask_password(path))
    except InvalidKey as error:
        unasked = isinstance(error, InvalidPassword) and not password_file
        raise InvalidKey(f"{path}: {error}{' (see --password-file)' * unasked}") from None


def read_password(path: str | None) -> bytes | None:
    if path is None:
        return None
    return next(iter(read_small(path).removeprefix(b"\xef\xbb\xbf").splitlines()), b"")


def ask_new_password(path: str) -> str:
    password = _ask_password(path)
    if _ask_password(f"{path}, again") != password:
        raise InvalidArgument("the two passwords differ")
    return password


def _ask_password(path: str) -> str:
    try:
        return getpass.getpass(f"Password for {path}: ")
    except EOFError:
        return ""
