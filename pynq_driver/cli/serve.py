"""`serve`."""

import argparse
import os
import signal
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from hw.spec.image_core import ImageCore
from pynq_driver.cli.options import add_device_options, connect_from, core_from
from pynq_driver.cli.status import PROGRAM, Status
from pynq_driver.device.service.address import NO_SERVICE, SYSTEM_SOCKET, VARIABLE, chosen_address
from pynq_driver.errors import BackendUnavailable, InvalidArgument

_CYCLE_LIMIT = 10_000_000
_LARGEST_CYCLE_LIMIT = 1 << 40


def add_parser(subparsers: Any) -> None:
    """Add this file's commands and their options."""
    parser = subparsers.add_parser("serve", help="share one device with other processes")
    parser.add_argument(
        "--socket", metavar="PATH", help=f"default: ${VARIABLE}, else {SYSTEM_SOCKET}"
    )
    parser.add_argument("--keys", metavar="DIR", help="hold each DIR/NAME.pem as the key NAME")
    parser.add_argument("--ssh-agent", metavar="PATH", help="a socket to offer those keys to ssh")
    parser.add_argument("--group", help="its members may connect too, besides this user")
    parser.add_argument(
        "--cycle-limit",
        type=int,
        default=_CYCLE_LIMIT,
        metavar="N",
        help="the most cycles for one request; default: %(default)s",
    )
    add_device_options(parser, in_service=True)
    unit = parser.add_mutually_exclusive_group()
    unit.add_argument(
        "--install", action="store_true", help="have systemd run this now, and at every boot"
    )
    unit.add_argument("--print-unit", action="store_true", help="show what --install would write")
    parser.add_argument("--force", action="store_true", help="let --install replace another unit")
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    if sys.platform == "win32":
        raise BackendUnavailable("the service needs Unix sockets: on Windows, only clients run")
    if not 0 < args.cycle_limit <= _LARGEST_CYCLE_LIMIT:
        raise InvalidArgument(f"--cycle-limit must be 1 to {_LARGEST_CYCLE_LIMIT:,}")
    if args.install or args.print_unit:
        from pynq_driver.cli import install

        return install.run(args, _socket_path, _CYCLE_LIMIT)
    return _serve(args)


def _socket_path(given: str | None) -> str:
    if not isinstance(path := chosen_address(given), str):
        raise InvalidArgument(
            f"the service listens only at a socket's path, and {given or '$' + VARIABLE} is none: "
            "give one, and reach it from elsewhere through ssh -L"
        )
    return path


def _serve(args: argparse.Namespace) -> int:
    import logging
    import resource

    from pynq_driver.server.keyring import load_keys
    from pynq_driver.server.loop import MOST_CONNECTIONS, log
    from pynq_driver.server.readiness import notify_ready
    from pynq_driver.server.server import Server
    from pynq_driver.server.sockets import listening

    paths = [_socket_path(args.socket), *map(_socket_path, filter(None, [args.ssh_agent]))]
    if len(set(paths)) < len(paths):
        raise InvalidArgument("--socket and --ssh-agent need a path each")
    if isinstance(core := core_from(args), ImageCore):
        raise InvalidArgument(
            f"the service runs no memory images, which the {core.name} core needs"
        )
    if args.keys is not None:
        os.listdir(args.keys)  # refuses a wrong folder before an overlay is loaded
    logging.basicConfig(format=f"{PROGRAM}: %(message)s")
    log.setLevel(logging.INFO)
    # A core dump would hold every key.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # Some systems allow fewer files than the service has connections.
    files, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= files < 2 * MOST_CONNECTIONS:
        wanted = 2 * MOST_CONNECTIONS if most_files < 0 else min(2 * MOST_CONNECTIONS, most_files)
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most_files))
    server: Server | None = None

    def stop(*_: object) -> None:
        """Let the work on the core finish. While starting, or at a second signal, wipe it."""
        if server is None or server.stopping:
            raise KeyboardInterrupt
        server.stop()

    with ExitStack() as held:
        for number in (signal.SIGTERM, signal.SIGINT):
            held.callback(signal.signal, number, signal.signal(number, stop))
        # First, so that a client that comes now waits, and does not take the board itself.
        listeners = [held.enter_context(listening(path, args.group)) for path in paths]
        no_service = {"address": NO_SERVICE} if args.backend in ("auto", "best") else {}
        device = held.enter_context(connect_from(args, **no_service))
        keys = {} if args.keys is None else load_keys(device, Path(args.keys))
        server = held.enter_context(closing(Server(device, keys, args.cycle_limit, *listeners)))
        what = f"the {device.core.name} core on {device.backend}" if device.core else "software"
        log.info("serving %s at %s, with the keys: %s", what, paths[0], ", ".join(keys) or "none")
        notify_ready()
        server.run()
    return Status.DONE
