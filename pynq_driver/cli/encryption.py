"""`encrypt` and `decrypt`."""

import argparse
from typing import Any

from pynq_driver.cli.encodings import add_encoding_option, decoding
from pynq_driver.cli.inputs import check_separate_inputs, open_input
from pynq_driver.cli.key_files import add_key_options, load_key, load_private, public_half
from pynq_driver.cli.options import add_device_options, connect_from
from pynq_driver.cli.outputs import Output, add_output_options
from pynq_driver.cli.status import Status
from pynq_driver.common.spelling import encoded
from pynq_driver.crypto.schemes.sm2.ciphertexts import CIPHERTEXT_FORMATS
from pynq_driver.errors import InvalidKey


def add_parser(subparsers: Any) -> None:
    """Add this file's commands and their options."""
    for name, help, key in (
        ("encrypt", "encrypt a file, with ECIES or SM2", "the recipient's key or certificate"),
        ("decrypt", "check and decrypt such a file", "the private key"),
    ):
        parser = subparsers.add_parser(name, help=help)
        add_key_options(parser, key, either=name == "encrypt")
        parser.add_argument("file", metavar="FILE", help="the input, or - for standard input")
        parser.add_argument(
            "--format",
            type=str.lower,
            choices=CIPHERTEXT_FORMATS,
            help="the ciphertext's, which an SM2 key needs; OpenSSL's is der",
        )
        add_encoding_option(parser, "ciphertext")
        add_output_options(parser)
        add_device_options(parser)
        parser.set_defaults(run=_run, decrypting=name == "decrypt")


def _run(args: argparse.Namespace) -> int:
    check_separate_inputs(args.key, args.password_file, args.file)
    output = Output(args.out, replace=args.force)
    output.check_apart_from(args.file)
    with open_input(args.file) as file, connect_from(args) as device:
        key = load_private(device, args) if args.decrypting else public_half(load_key(device, args))
        if not hasattr(key, "decrypt" if args.decrypting else "encrypt"):
            raise InvalidKey(f"{args.key}: this key signs, but has no encryption")
        if args.decrypting:
            source = decoding(file, args.encoding, "ciphertext")
            pieces = key.decrypt_stream(source, format=args.format)
        else:
            pieces = encoded(key.encrypt_stream(file, format=args.format), args.encoding)
        with output.open(secret=args.decrypting) as target:
            for piece in pieces:
                target.write(piece)
    return Status.DONE
