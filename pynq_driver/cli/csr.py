"""`csr`."""

import argparse
from typing import Any

from pynq_driver.cli.inputs import check_separate_inputs
from pynq_driver.cli.key_files import add_key_options, load_private
from pynq_driver.cli.options import add_device_options, connect_from
from pynq_driver.cli.outputs import Output, add_output_options
from pynq_driver.cli.status import Status


def add_parser(subparsers: Any) -> None:
    """Add this file's commands and their options."""
    parser = subparsers.add_parser("csr", help="write a request for a key's certificate")
    add_key_options(parser, "the private key")
    parser.add_argument("--subject", required=True, help="such as O=Plant,CN=gateway")
    parser.add_argument(
        "--san",
        action="append",
        default=[],
        metavar="KIND:NAME",
        help="an alternative name, whose KIND is DNS, IP, email or URI; may be repeated",
    )
    add_output_options(parser, required=False)
    add_device_options(parser)
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    from pynq_driver.crypto.keys import certificate_request as request

    check_separate_inputs(args.key, args.password_file)
    subject = request.parse_subject(args.subject)
    alternatives = [request.parse_alternative_name(each) for each in args.san]
    output = Output(args.out, replace=args.force)
    with connect_from(args) as device:
        output.write(request.request_pem(load_private(device, args), subject, alternatives))
    return Status.DONE
