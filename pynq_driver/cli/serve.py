"""`serve`."""

import argparse
import os
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hw.spec.image_core import ImageCore
from pynq_driver.cli.options import add_device_options, connect_from, core_from
from pynq_driver.cli.passwords import PasswordFile
from pynq_driver.cli.status import PROGRAM, Status
from pynq_driver.device.service.address import (
    NO_SERVICE,
    SSH,
    SYSTEM_SOCKET,
    VARIABLE,
    chosen_address,
)
from pynq_driver.errors import BackendUnavailable, InvalidArgument

if TYPE_CHECKING:
    from pynq_driver.server.store import KeyStore

_CYCLE_LIMIT = 10_000_000
_LARGEST_CYCLE_LIMIT = 1 << 40
_KEY_LIMIT = 256


def add_parser(subparsers: Any) -> None:
    """Add this file's commands and their options."""
    parser = subparsers.add_parser("serve", help="share one device with other processes")
    parser.add_argument(
        "--socket", metavar="PATH", help=f"default: ${VARIABLE}, else {SYSTEM_SOCKET}"
    )
    parser.add_argument("--keys", metavar="DIR", help="the folder of named keys")
    parser.add_argument(
        "--password-file",
        metavar="FILE",
        help="its first line encrypts the keys; default: systemd's credential `password`",
    )
    parser.add_argument(
        "--old-password-file", metavar="FILE", help="change the keys' password from this one"
    )
    parser.add_argument(
        "--key-limit",
        type=int,
        default=_KEY_LIMIT,
        metavar="N",
        help="the most keys that one user may own; default: %(default)s",
    )
    parser.add_argument(
        "--audit", metavar="FILE", help="log each use of a key here; default: in the log folder"
    )
    parser.add_argument("--ssh-agent", metavar="PATH", help="a socket to offer those keys to ssh")
    parser.add_argument("--pkcs11", metavar="PATH", help="a socket to offer them to p11-kit")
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
    unit.add_argument(
        "--print-unit",
        nargs="?",
        const="service",
        choices=("service", "pkcs11"),
        help="show one of the units that --install would write; default: service",
    )
    parser.add_argument("--force", action="store_true", help="let --install replace another unit")
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    if sys.platform == "win32":
        raise BackendUnavailable("the service needs Unix sockets: on Windows, only clients run")
    if not 0 < args.cycle_limit <= _LARGEST_CYCLE_LIMIT:
        raise InvalidArgument(f"--cycle-limit must be 1 to {_LARGEST_CYCLE_LIMIT:,}")
    if args.key_limit < 0:
        raise InvalidArgument("--key-limit must not be negative")
    if args.install or args.print_unit:
        from pynq_driver.cli import install

        limits = {"cycle_limit": _CYCLE_LIMIT, "key_limit": _KEY_LIMIT}
        return install.run(args, _socket_path, limits)
    return _serve(args)


def _socket_path(given: str | None) -> str:
    if (path := chosen_address(given)) is None or path.startswith(SSH):
        raise InvalidArgument(
            f"the service listens only at a socket's path, and {given or '$' + VARIABLE} is none: "
            "give one with --socket"
        )
    return path


def _serve(args: argparse.Namespace) -> int:
    import logging

    from pynq_driver.server.audit import Audit
    from pynq_driver.server.heartbeat import Heartbeat
    from pynq_driver.server.log import log
    from pynq_driver.server.pkcs11.lifeline import Settings, token_beside
    from pynq_driver.server.process import Signals, set_limits
    from pynq_driver.server.readiness import notify_ready
    from pynq_driver.server.server import Server
    from pynq_driver.server.sockets import listening

    paths = [_socket_path(args.socket), *map(_socket_path, filter(None, [args.ssh_agent]))]
    token = args.pkcs11 and Settings(_socket_path(args.pkcs11), paths[0], args.group)
    if len(set(paths)) < len(paths) or (token and token.path in paths):
        raise InvalidArgument("--socket, --ssh-agent and --pkcs11 need a path each")
    if isinstance(core := core_from(args), ImageCore):
        raise InvalidArgument(
            f"the service runs no memory images, which the {core.name} core needs"
        )
    logging.basicConfig(format=f"{PROGRAM}: %(message)s")
    log.setLevel(logging.INFO)
    set_limits()
    with ExitStack() as held:
        signals = held.enter_context(closing(Signals()))
        # First, so that a client that comes now waits, and does not take the board itself.
        listeners = [held.enter_context(listening(path, args.group)) for path in paths]
        heartbeat = held.enter_context(closing(Heartbeat(paths[0])))
        if token:
            held.enter_context(token_beside(token))
        store = _open_store(args, held)
        audit = held.enter_context(closing(Audit(_audit_path(args))))
        no_service = {"address": NO_SERVICE} if args.backend in ("auto", "best") else {}
        device = held.enter_context(connect_from(args, **no_service))
        server = Server(device, store, audit, args.cycle_limit, args.key_limit, *listeners)
        held.callback(server.close)
        heartbeat.follow(server, server.longest_step())
        signals.direct_to(server)
        what = f"the {device.core.name} core on {device.backend}" if device.core else "software"
        names = ", ".join(server.keyring.keys) or "none"
        log.info("logging the use of keys in %s", audit.path)
        log.info("serving %s at %s, with the keys: %s", what, paths[0], names)
        notify_ready()
        server.run()
    return Status.DONE


def _audit_path(args: argparse.Namespace) -> Path | None:
    """Lines that were appended to a key's file or to the password's could cost the keys."""
    from pynq_driver.server.store import BY_HAND, GRANTS, MADE

    if args.audit is None:
        return None
    path = Path(args.audit).resolve()
    passwords = [Path(p).resolve() for p in (args.password_file, args.old_password_file) if p]
    if path.suffix.lower() in (MADE, BY_HAND, GRANTS) or path in passwords:
        raise InvalidArgument(f"{args.audit} is for a key or a password: give --audit another file")
    return Path(args.audit)


def _open_store(args: argparse.Namespace, held: ExitStack) -> "KeyStore | None":
    from pynq_driver.server.store import KeyStore, claimed

    if args.keys is None:
        if args.password_file or args.old_password_file:
            raise InvalidArgument("a password is for a folder of keys: give --keys DIR")
        return None
    path = args.password_file
    if path is None and (credentials := os.environ.get("CREDENTIALS_DIRECTORY")):
        path = os.path.join(credentials, "password")
        path = path if os.path.lexists(path) else None
    if path is None and args.old_password_file:
        raise InvalidArgument("--old-password-file needs the new password too: --password-file")
    held.enter_context(claimed(Path(args.keys), alone=args.old_password_file is not None))
    return KeyStore(Path(args.keys), _password_in(path), _password_in(args.old_password_file))


def _password_in(path: str | None) -> bytes | None:
    if path is None:
        return None
    if not (password := PasswordFile.read(path).for_locking()):
        raise InvalidArgument(f"the first line of {path} is empty")
    return password
