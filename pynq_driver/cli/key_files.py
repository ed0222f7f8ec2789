"""The options that name a key, and loading it."""

import argparse
import sys

from pynq_driver.cli.inputs import read_small
from pynq_driver.cli.passwords import PasswordFile, ask_password
from pynq_driver.device import Device, Key
from pynq_driver.errors import InvalidKey, InvalidPassword
from pynq_driver.keys import PrivateKey, PublicKey
from pynq_driver.keys.x25519 import X25519PrivateKey, X25519PublicKey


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
    try:
        if password_file is not None:
            return _unlock(device, data, PasswordFile.read(password_file))
        try:
            return device.load_key(data)
        except InvalidPassword as error:
            if not sys.stdin.isatty():
                raise InvalidKey(f"{error} (see --password-file)") from None
        return device.load_key(data, ask_password(path))
    except InvalidKey as error:
        raise InvalidKey(f"{path}: {error}") from None


def _unlock(device: Device, data: bytes, passwords: PasswordFile) -> Key:
    for password in passwords.for_unlocking():
        try:
            return device.load_key(data, password)
        except InvalidPassword as error:
            failure = str(error)
    raise InvalidKey("; ".join(filter(None, (failure, passwords.suspicion()))))
