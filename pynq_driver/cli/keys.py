"""`keygen`, `pubkey` and `convert`."""

import argparse
from typing import Any

from pynq_driver.cli.inputs import check_separate_inputs, read_small
from pynq_driver.cli.key_files import add_key_options, is_private, load_key, open_key, public_half
from pynq_driver.cli.options import add_curve_option, add_device_options, connect_from
from pynq_driver.cli.outputs import Output, add_output_options
from pynq_driver.cli.passwords import PasswordFile, ask_new_password
from pynq_driver.cli.status import Status
from pynq_driver.crypto.keys.formats.reading import read_curve
from pynq_driver.errors import InvalidArgument

_FORMATS = ("pem", "der", "openssh", "jwk")
_ANY_KEY = "a private key, a public key or a certificate"


def add_parser(subparsers: Any) -> None:
    """Add this file's commands and their options."""
    keygen = subparsers.add_parser("keygen", help="make a private key")
    curve = keygen.add_mutually_exclusive_group()
    add_curve_option(curve, "Ed25519", "X25519")
    curve.add_argument(
        "--parameters", metavar="FILE", help="a curve of your own, from EC parameters or a key"
    )
    _add_locking_options(keygen, "--password-file")
    _add_writing_options(keygen, to_stdout=False)
    keygen.set_defaults(run=_keygen)

    pubkey = subparsers.add_parser("pubkey", help="write a key's public half")
    add_key_options(pubkey, _ANY_KEY, either=True)
    _add_writing_options(pubkey, to_stdout=True)
    pubkey.set_defaults(run=_pubkey)

    convert = subparsers.add_parser("convert", help="write a key in another format")
    add_key_options(convert, _ANY_KEY, either=True)
    _add_locking_options(convert, "--new-password-file").add_argument(
        "--no-password", action="store_true", help="write an encrypted key in plain"
    )
    _add_writing_options(convert, to_stdout=False)
    convert.set_defaults(run=_convert)


def _add_locking_options(parser: argparse.ArgumentParser, flag: str) -> Any:
    password = parser.add_mutually_exclusive_group()
    password.add_argument(
        flag, dest="new_password_file", metavar="FILE", help="encrypt with its first line"
    )
    password.add_argument("--ask-password", action="store_true", help="encrypt, asking a terminal")
    return password


def _add_writing_options(parser: argparse.ArgumentParser, *, to_stdout: bool) -> None:
    parser.add_argument(
        "--format",
        type=str.lower,
        choices=_FORMATS,
        default="pem",
        help="the key's; default: %(default)s",
    )
    add_output_options(parser, required=not to_stdout)
    add_device_options(parser)


def _keygen(args: argparse.Namespace) -> int:
    check_separate_inputs(args.parameters, args.new_password_file)
    curve = read_curve(read_small(args.parameters)) if args.parameters else args.curve
    output = Output(args.out, replace=args.force)
    password = _new_password(args)
    with connect_from(args) as device:
        output.write(_written(device.generate_key(curve), args.format, password), secret=True)
    return Status.DONE


def _pubkey(args: argparse.Namespace) -> int:
    check_separate_inputs(args.key, args.password_file)
    output = Output(args.out, replace=args.force)
    with connect_from(args) as device:
        output.write(_written(public_half(load_key(device, args)), args.format, None))
    return Status.DONE


def _convert(args: argparse.Namespace) -> int:
    check_separate_inputs(args.key, args.password_file, args.new_password_file)
    output = Output(args.out, replace=args.force)
    with connect_from(args) as device:
        key, old_password = open_key(device, args)
        if not is_private(key) and (args.ask_password or args.new_password_file):
            raise InvalidArgument(f"{args.key} is a public key, which takes no password")
        password = _new_password(args)
        if password is None and old_password is not None and is_private(key):
            password = _kept_password(args, old_password)
        output.write(_written(key, args.format, password), secret=is_private(key))
    return Status.DONE


def _kept_password(args: argparse.Namespace, password: str | bytes) -> str | bytes | None:
    if args.no_password:
        return None
    if args.format == "jwk" or not password:
        cause = "a JWK cannot be" if args.format == "jwk" else "its password is empty"
        raise InvalidArgument(
            f"{args.key} is encrypted, and {cause}: --no-password writes the key in plain"
        )
    return password


def _new_password(args: argparse.Namespace) -> str | bytes | None:
    if not args.ask_password and args.new_password_file is None:
        return None
    if args.format == "jwk":
        raise InvalidArgument("a JWK cannot have a password: use --format pem or openssh")
    if args.ask_password:
        return ask_new_password(args.out)
    return PasswordFile.read(args.new_password_file).for_locking()


def _written(key: Any, format: str, password: str | bytes | None) -> bytes:
    if format == "jwk":
        import json

        return f"{json.dumps(key.to_jwk(), indent=2)}\n".encode()
    write = getattr(key, f"to_{format}")
    return write() if password is None else write(password=password)
