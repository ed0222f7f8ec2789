"""`ecdh`."""

import argparse
from typing import Any

from pynq_driver.cli.inputs import check_separate_inputs
from pynq_driver.cli.key_files import add_key_options, load_private, load_public
from pynq_driver.cli.options import add_device_options, connect_from
from pynq_driver.cli.status import Status


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser("ecdh", help="print the secret shared with a peer, in hex")
    add_key_options(parser, "your private key")
    parser.add_argument(
        "--peer", required=True, metavar="FILE", help="the peer's public key or certificate"
    )
    add_device_options(parser)
    parser.set_defaults(run=_ecdh)


def _ecdh(args: argparse.Namespace) -> int:
    check_separate_inputs(args.key, args.password_file, args.peer)
    with connect_from(args) as device:
        key = load_private(device, args.key, args.password_file)
        peer: Any = load_public(device, args.peer)  # Each kind of key refuses the other itself.
        print(key.exchange(peer).hex())
    return Status.DONE
