"""`sign` and `verify`."""

import argparse
import os
import sys
from functools import partial
from io import BytesIO
from typing import Any, BinaryIO

from pynq_driver.cli.digests import read_digest
from pynq_driver.cli.encodings import add_encoding_option, decode_all
from pynq_driver.cli.inputs import check_separate_inputs, open_input, read_small
from pynq_driver.cli.key_files import add_key_options, load_key, load_private, public_half
from pynq_driver.cli.options import add_device_options, connect_from
from pynq_driver.cli.outputs import Output, add_output_options
from pynq_driver.cli.status import Status, fail
from pynq_driver.common.spelling import Misspelled, encoded
from pynq_driver.crypto.keys import PrivateKey, PublicKey
from pynq_driver.crypto.schemes.hashes import HASH_NAMES, choose_hash
from pynq_driver.crypto.schemes.progress import read_at_most
from pynq_driver.crypto.schemes.signature_formats import SIGNATURE_FORMATS, choose_format
from pynq_driver.crypto.schemes.sm2.identity import DEFAULT_ID
from pynq_driver.errors import InvalidArgument, InvalidKey, InvalidSignature


def add_parser(subparsers: Any) -> None:
    """Add this file's commands and their options."""
    sign = subparsers.add_parser("sign", help="sign a file, with ECDSA, SM2 or Ed25519")
    add_key_options(sign, "the private key")
    _add_message_options(sign)
    sign.add_argument("--deterministic", action="store_true", help="use RFC 6979's exact nonce")
    sign.add_argument("--low-s", action="store_true", help="give the smaller of ECDSA's two s")
    add_output_options(sign)
    add_device_options(sign)
    sign.set_defaults(run=_sign)

    verify = subparsers.add_parser("verify", help="check a file's signature")
    add_key_options(verify, "a public key, a certificate or a private key")
    _add_message_options(verify)
    verify.add_argument("--signature", required=True, metavar="FILE")
    add_device_options(verify)
    verify.set_defaults(run=_verify)


def _add_message_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="the message, or - for standard input")
    parser.add_argument("--hash", help=f"{', '.join(HASH_NAMES)}; default: the curve's usual one")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--digest", action="store_true", help="FILE is the digest, as bytes")
    source.add_argument(
        "--id", type=os.fsencode, help=f"the signer's, for SM2; default: {DEFAULT_ID.decode()}"
    )
    parser.add_argument(
        "--format",
        type=str.lower,
        choices=SIGNATURE_FORMATS,
        default="der",
        help="the signature's; default: %(default)s",
    )
    add_encoding_option(parser, "signature")


def _sign(args: argparse.Namespace) -> int:
    check_separate_inputs(args.key, args.password_file, args.file)
    output = Output(args.out, replace=args.force)
    with open_input(args.file) as message, connect_from(args) as device:
        key = load_private(device, args)
        if isinstance(key, PrivateKey):
            sign = partial(key.sign_digest, _digest(args, key.public_key(), message))
        else:
            data = _whole_message(args, key.public_key(), message)
            sign = partial(key.sign, data, id=args.id)
        signature = sign(
            hash=args.hash,
            deterministic=args.deterministic,
            format=args.format,
            low_s=args.low_s,
        )
    output.write(b"".join(encoded([signature], args.encoding)))
    return Status.DONE


def _verify(args: argparse.Namespace) -> int:
    check_separate_inputs(args.key, args.password_file, args.signature, args.file)
    stored = BytesIO(read_small(args.signature))
    with open_input(args.file) as message, connect_from(args) as device:
        public = public_half(load_key(device, args, "public"))
        if isinstance(public, PublicKey):
            verify = partial(public.verify_digest, digest=_digest(args, public, message))
        else:
            data = _whole_message(args, public, message)
            verify = partial(public.verify, message=data, id=args.id)
        try:
            signature = decode_all(stored, args.encoding, "signature")
            _check_form(signature, public, args.format)
        except (InvalidSignature, Misspelled) as error:
            return fail(f"cannot read {args.signature}: {error}", Status.INVALID_SIGNATURE)
        try:
            verify(signature, hash=args.hash, format=args.format)
        except InvalidSignature as error:
            hint = _hint_on_hash(args, public) if isinstance(public, PublicKey) else ""
            return fail(f"invalid signature: {error}{hint}", Status.INVALID_SIGNATURE)
    print("The signature is valid.")
    return Status.DONE


def _check_form(signature: bytes, public: Any, format: str) -> None:
    """A signature in a form that we do not read may well be good, so it is not called invalid."""
    if isinstance(public, PublicKey):
        choose_format(format).decode(signature, public.curve)
    else:
        from pynq_driver.crypto.schemes.ed25519.encoding import as_signature

        as_signature(signature)


def _hint_on_hash(args: argparse.Namespace, public: PublicKey) -> str:
    if args.digest:
        return ""
    used = choose_hash(args.hash, public.curve).name
    openssl = "" if used == "sha256" else ", such as sha256, which is `openssl dgst`'s default"
    return f". It was checked with {used}, and --hash chooses another{openssl}"


def _whole_message(args: argparse.Namespace, public: Any, file: BinaryIO) -> bytes:
    """What a key signs that takes no digest."""
    from pynq_driver.crypto.schemes.ed25519.encoding import MOST_FILE_BYTES

    if not hasattr(public, "verify"):
        raise InvalidKey(f"{args.key}: an X25519 key exchanges and encrypts, but has no signatures")
    if args.digest:
        raise InvalidArgument("Ed25519 signs a message itself, and no digest: leave out --digest")
    if (message := read_at_most(file, MOST_FILE_BYTES)) is None:
        raise InvalidArgument(
            f"{args.file} is larger than Ed25519's limit of {MOST_FILE_BYTES >> 20} MiB: "
            "sign a file that holds its checksum, or use an ECDSA key, which has no limit"
        )
    return message


def _digest(args: argparse.Namespace, public: PublicKey, file: BinaryIO) -> bytes:
    if not args.digest:
        return public.digest_file(file, hash=args.hash, id=args.id, progress=sys.stderr.isatty())
    return read_digest(file, args.file)
