"""`relay`, which `ssh` runs on the service's machine for a client whose address is ssh://..."""

import argparse
import os
import sys
from contextlib import closing, suppress
from typing import Any

from pynq_driver.cli.status import Status
from pynq_driver.cli.streams import standard_input
from pynq_driver.device.service.address import SYSTEM_SOCKET, VARIABLE
from pynq_driver.errors import BackendUnavailable, InvalidArgument


def add_parser(subparsers: Any) -> None:
    """Add this file's commands and their options."""
    parser = subparsers.add_parser("relay", help="pass an ssh:// client's requests to the service")
    parser.add_argument(
        "--socket", metavar="PATH", help=f"default: ${VARIABLE}, else {SYSTEM_SOCKET}"
    )
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    from pynq_driver.device.service import wire
    from pynq_driver.device.service.link import UnixLink

    def pass_on(kind: int, body: bytes = b"") -> None:
        sys.stdout.buffer.write(wire.frame(kind, body))
        sys.stdout.buffer.flush()

    named = os.environ.get(VARIABLE, "")
    path = args.socket or (named if named.startswith("/") else SYSTEM_SOCKET)
    source = standard_input()
    with closing(UnixLink(path, on_heartbeat=lambda: pass_on(wire.WORKING))) as link:
        try:
            link.open()
            while len(head := source.read(4)) == 4:
                if (length := int.from_bytes(head, "big")) > wire.MOST_BYTES:
                    raise InvalidArgument("the input is not a client's: ssh runs this command")
                if len(request := source.read(length)) < length:
                    break
                with suppress(ConnectionError):  # The service may have said why it hung up.
                    link.send(head + request)
                pass_on(*link.read_frame())
        except OSError as error:
            cause = "it has stopped or restarted" if isinstance(error, ConnectionError) else error
            raise BackendUnavailable(f"the service at {path} cannot be used: {cause}") from None
    return Status.DONE
