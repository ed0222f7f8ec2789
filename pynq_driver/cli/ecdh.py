"""`ecdh`."""

import argparse
from typing import Any

from pynq_driver.cli.inputs import check_separate_inputs
from pynq_driver.cli.key_files import add_key_options, load_peer, load_private
from pynq_driver.cli.options import add_device_options, connect_from
from pynq_driver.cli.status import Status
from pynq_driver.errors import InvalidKey


def add_parser(subparsers: Any) -> None:
    """Add this file's commands and their options."""
    parser = subparsers.add_parser("ecdh", help="print the secret shared with a peer, in hex")
    add_key_options(parser, "your private key")
    parser.add_argument(
        "--peer", required=True, metavar="FILE", help="the peer's public key or certificate"
    )
    parser.add_argument(
        "--no-cofactor",
        action="store_true",
        help="on a binary curve, plain ECDH, which is OpenSSL's default",
    )
    add_device_options(parser)
    parser.set_defaults(run=_ecdh)


def _ecdh(args: argparse.Namespace) -> int:
    check_separate_inputs(args.key, args.password_file, args.peer)
    with connect_from(args) as device:
        key = load_private(device, args)
        if not hasattr(key, "exchange"):
            raise InvalidKey(f"{args.key}: this key signs, but has no key exchange")
        peer = load_peer(device, args.peer, getattr(key, "curve", "X25519"))
        print(key.exchange(peer, cofactor=not args.no_cofactor).hex())
    return Status.DONE
