"""The options that name a key, and loading it."""

import argparse
import sys
from typing import Any, NamedTuple

from pynq_driver.cli.inputs import read_small
from pynq_driver.cli.passwords import PasswordFile, ask_password
from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.keys.formats.bare import NoKeyFound, bare_bytes
from pynq_driver.crypto.schemes.families import family_of
from pynq_driver.crypto.schemes.family import PrivateHalf
from pynq_driver.crypto.schemes.weierstrass import Weierstrass
from pynq_driver.device import Device
from pynq_driver.errors import InvalidArgument, InvalidKey, InvalidPassword

_ED25519_PAIR_BYTES = 64
"""A private key followed by its public key, as libsodium and Go write it."""


def add_key_options(parser: argparse.ArgumentParser, help: str, *, either: bool = False) -> None:
    """Add `--key` and what goes with it. With `either`, the key may be private or public."""
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--key", metavar="FILE", help=help)
    source.add_argument("--key-name", metavar="NAME", help="or a key that the service holds")
    parser.add_argument(
        "--password-file",
        metavar="FILE",
        help="its first line unlocks an encrypted key; without it, a terminal is asked",
    )
    parser.add_argument("--curve", help="the curve of a bare point or scalar, which names none")
    if either:
        parser.add_argument(
            "--bare",
            choices=("private", "public"),
            help="which a bare key is, where both have one length, as on X25519",
        )


class OpenedKey(NamedTuple):
    """A key, and the password that its file needed, if any."""

    key: Any
    password: str | bytes | None = None


def load_key(device: Device, args: argparse.Namespace, usual_half: str | None = None) -> Any:
    """Load `--key`. A bare key that could be private or public is taken for its `usual_half`."""
    return open_key(device, args, usual_half).key


def open_key(device: Device, args: argparse.Namespace, usual_half: str | None = None) -> OpenedKey:
    """As `load_key`, with the password that unlocked the key."""
    if args.key_name is not None:
        return OpenedKey(_named(device, args))
    data = read_small(args.key)
    try:
        try:
            opened = _from_file(device, data, args.key, args.password_file)
        except NoKeyFound:
            if args.curve is None or (bare := bare_bytes(data)) is None:
                raise
            half = getattr(args, "bare", None) or usual_half
            return OpenedKey(_from_bare(device, bare, args.curve, half))
        if args.curve is not None:
            # It refuses a key on another curve.
            device.public_key(args.curve, public_half(opened.key))
        return opened
    except InvalidKey as error:
        raise InvalidKey(f"{args.key}: {error}") from None


def _named(device: Device, args: argparse.Namespace) -> Any:
    if args.password_file is not None:
        raise InvalidArgument("a key that the service holds takes no --password-file")
    key = device.key(args.key_name)
    args.key = args.key_name  # Messages call the key by it.
    if args.curve is not None:
        device.public_key(args.curve, key.public_key())  # It refuses a key on another curve.
    return key


def load_private(device: Device, args: argparse.Namespace) -> Any:
    """Load `--key`, which must be private."""
    if not is_private(key := load_key(device, args, "private")):
        raise InvalidKey(f"{args.key}: this is a public key, and the private key is needed")
    return key


def load_peer(device: Device, path: str, curve: str | Curve) -> Any:
    """Load the other side's public key, which if it is bare is on our own key's curve."""
    data = read_small(path)
    try:
        try:
            return public_half(device.load_key(data))
        except InvalidPassword:
            if not sys.stdin.isatty():
                raise InvalidKey("it is encrypted: give its public half, from `pubkey`") from None
            return public_half(device.load_key(data, ask_password(path)))
        except NoKeyFound:
            if (bare := bare_bytes(data)) is None:
                raise
        return device.public_key(curve, _as_sec1(bare, curve))
    except InvalidKey as error:
        raise InvalidKey(f"{path}: {error}") from None


def is_private(key: object) -> bool:
    """Whether this is a private key, of any family."""
    return isinstance(key, PrivateHalf)


def public_half(key: Any) -> Any:
    """The key itself if it is public, and else its public key."""
    return key.public_key() if is_private(key) else key


def _from_file(device: Device, data: bytes, path: str, password_file: str | None) -> OpenedKey:
    passwords = None if password_file is None else PasswordFile.read(password_file)
    try:
        return OpenedKey(device.load_key(data))
    except InvalidPassword as error:
        if passwords is None and not sys.stdin.isatty():
            raise InvalidKey(f"{error} (see --password-file)") from None
    if passwords is not None:
        return _unlock(device, data, passwords)
    password = ask_password(path)
    return OpenedKey(device.load_key(data, password), password)


def _unlock(device: Device, data: bytes, passwords: PasswordFile) -> OpenedKey:
    for password in passwords.for_unlocking():
        try:
            return OpenedKey(device.load_key(data, password), password)
        except InvalidPassword as error:
            failure = str(error)
    raise InvalidKey("; ".join(filter(None, (failure, passwords.suspicion()))))


def _from_bare(device: Device, data: bytes, name: Any, half: str | None) -> Any:
    family = family_of(name)
    private: Any = data
    if isinstance(family, Weierstrass):
        size, scalar_size = family.curve.field_bytes, family.curve.order_bytes
        if len(data) in (1 + 2 * size, 2 * size) or (len(data) == 1 + size and data[0] in (2, 3)):
            half = "public"
        # Java and OpenSSL's listings put a zero in front, to keep the number positive.
        elif len(data) in (size, scalar_size) or (len(data), data[0]) == (1 + scalar_size, 0):
            half, private = "private", int.from_bytes(data, "big")
        else:
            raise InvalidKey(
                f"found no key: on {family.name} a bare scalar has {scalar_size} bytes, and a bare "
                f"point {1 + size}, {2 * size} or {1 + 2 * size}, but this has {len(data)}"
            )
    elif family.name == "Ed25519" and len(data) == _ED25519_PAIR_BYTES:
        half = "private"
    if half is None:
        raise InvalidKey(
            f"a bare {family.name} key may be private or public: "
            "say which, with --bare private or --bare public"
        )
    if half == "private":
        return device.private_key(name, private)
    return device.public_key(name, _as_sec1(data, name))


def _as_sec1(point: bytes, curve: str | Curve) -> bytes:
    """Many tools leave out the byte that comes before x and y."""
    family = family_of(curve)
    unmarked = isinstance(family, Weierstrass) and len(point) == 2 * family.curve.field_bytes
    return b"\4" + point if unmarked else point
