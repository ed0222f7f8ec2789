"""`keygen` and `pubkey`."""

import argparse
from typing import Any

from pynq_driver.cli.inputs import check_separate_inputs, read_small
from pynq_driver.cli.key_files import add_key_options, load_public
from pynq_driver.cli.options import add_curve_option, add_device_options, connect_from
from pynq_driver.cli.outputs import Output, add_output_options
from pynq_driver.cli.passwords import PasswordFile, ask_new_password
from pynq_driver.cli.status import Status
from pynq_driver.keys.formats.reading import read_curve


def add_parser(subparsers: Any) -> None:
    keygen = subparsers.add_parser("keygen", help="make a private key, as PKCS#8 in PEM")
    curve = keygen.add_mutually_exclusive_group()
    add_curve_option(curve, "X25519")
    curve.add_argument(
        "--parameters", metavar="FILE", help="a curve of your own, from EC parameters or a key"
    )
    password = keygen.add_mutually_exclusive_group()
    password.add_argument("--password-file", metavar="FILE", help="encrypt with its first line")
    password.add_argument("--ask-password", action="store_true", help="encrypt, asking a terminal")
    add_output_options(keygen)
    add_device_options(keygen)
    keygen.set_defaults(run=_keygen)

    pubkey = subparsers.add_parser("pubkey", help="write a key's public half, in PEM")
    add_key_options(pubkey, "a private key, a public key or a certificate")
    add_output_options(pubkey, required=False)
    add_device_options(pubkey)
    pubkey.set_defaults(run=_pubkey)


def _keygen(args: argparse.Namespace) -> int:
    check_separate_inputs(args.parameters, args.password_file)
    curve = read_curve(read_small(args.parameters)) if args.parameters else args.curve
    output = Output(args.out, replace=args.force)
    password: str | bytes | None = ask_new_password(args.out) if args.ask_password else None
    if args.password_file is not None:
        password = PasswordFile.read(args.password_file).for_locking()
    with connect_from(args) as device:
        output.write(device.generate_key(curve).to_pem(password=password), secret=True)
    return Status.DONE


def _pubkey(args: argparse.Namespace) -> int:
    check_separate_inputs(args.key, args.password_file)
    output = Output(args.out, replace=args.force)
    with connect_from(args) as device:
        output.write(load_public(device, args.key, args.password_file).to_pem())
    return Status.DONE
