"""`keygen` and `pubkey`."""

import argparse
from typing import Any

from pynq_driver.cli.inputs import add_key_options, check_one_reads_stdin, load_public
from pynq_driver.cli.options import add_curve_option, add_device_options, connect_from
from pynq_driver.cli.outputs import Output, add_output_options
from pynq_driver.cli.status import Status
from pynq_driver.curves import get_curve


def add_parser(subparsers: Any) -> None:
    keygen = subparsers.add_parser("keygen", help="make a private key, as PKCS#8 in PEM")
    add_curve_option(keygen)
    add_output_options(keygen)
    add_device_options(keygen)
    keygen.set_defaults(run=_keygen)

    pubkey = subparsers.add_parser("pubkey", help="write a key's public half, in PEM")
    add_key_options(pubkey, "a private key, a public key or a certificate")
    add_output_options(pubkey, required=False)
    add_device_options(pubkey)
    pubkey.set_defaults(run=_pubkey)


def _keygen(args: argparse.Namespace) -> int:
    curve, output = get_curve(args.curve), Output(args.out, replace=args.force)
    with connect_from(args) as device:
        output.write(device.generate_key(curve).to_pem(), secret=True)
    return Status.DONE


def _pubkey(args: argparse.Namespace) -> int:
    check_one_reads_stdin(args.key, args.password_file)
    output = Output(args.out, replace=args.force)
    with connect_from(args) as device:
        output.write(load_public(device, args.key, args.password_file).to_pem())
    return Status.DONE
