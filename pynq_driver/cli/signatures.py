"""`sign` and `verify`."""

import argparse
from typing import Any

from pynq_driver.cli.inputs import (
    add_key_options,
    check_one_reads_stdin,
    load_private,
    load_public,
    open_input,
    read_small,
)
from pynq_driver.cli.options import add_device_options, connect_from
from pynq_driver.cli.outputs import Output, add_output_options
from pynq_driver.cli.status import Status
from pynq_driver.keys.formats.signatures import SIGNATURE_FORMATS
from pynq_driver.keys.hashes import HASH_NAMES, choose_hash


def add_parser(subparsers: Any) -> None:
    sign = subparsers.add_parser("sign", help="sign a file with ECDSA")
    add_key_options(sign, "the private key")
    _add_message_options(sign)
    sign.add_argument("--deterministic", action="store_true", help="use RFC 6979's exact nonce")
    add_output_options(sign)
    add_device_options(sign)
    sign.set_defaults(run=_sign)

    verify = subparsers.add_parser("verify", help="check a file's ECDSA signature")
    add_key_options(verify, "a public key, a certificate or a private key")
    _add_message_options(verify)
    verify.add_argument("--signature", required=True, metavar="FILE")
    add_device_options(verify)
    verify.set_defaults(run=_verify)


def _add_message_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="the message, or - for standard input")
    parser.add_argument("--hash", help=f"{', '.join(HASH_NAMES)}; default: the curve's usual one")
    parser.add_argument(
        "--format",
        type=str.lower,
        choices=SIGNATURE_FORMATS,
        default="der",
        help="the signature's; default: %(default)s",
    )


def _sign(args: argparse.Namespace) -> int:
    check_one_reads_stdin(args.key, args.password_file, args.file)
    output = Output.for_signature(args.out, signed=args.file, force=args.force)
    with open_input(args.file) as message, connect_from(args) as device:
        key = load_private(device, args.key, args.password_file)
        hash = choose_hash(args.hash, key.curve)
        signature = key.sign_digest(
            hash.digest_file(message),
            hash=hash.name,
            deterministic=args.deterministic,
            format=args.format,
        )
    output.write(signature)
    return Status.DONE


def _verify(args: argparse.Namespace) -> int:
    check_one_reads_stdin(args.key, args.password_file, args.signature, args.file)
    signature = read_small(args.signature)
    with open_input(args.file) as message, connect_from(args) as device:
        public = load_public(device, args.key, args.password_file)
        digest = choose_hash(args.hash, public.curve).digest_file(message)
        public.verify_digest(signature, digest, format=args.format)
    print("The signature is valid.")
    return Status.DONE
