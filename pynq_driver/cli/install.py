"""`serve --install` and `serve --print-unit`."""

import argparse
import os
from collections.abc import Callable, Mapping

from pynq_driver.cli.passwords import PasswordFile
from pynq_driver.cli.status import Status
from pynq_driver.device.service.address import SYSTEM_SOCKET
from pynq_driver.errors import InvalidArgument
from pynq_driver.server import unit
from pynq_driver.server.pkcs11.lifeline import Settings
from pynq_driver.server.sockets import group_id

_FLAGS = ("allow_variable_time", "verify_results", "blinding")


def run(
    args: argparse.Namespace, socket_path: Callable[[str], str], default_limits: Mapping[str, int]
) -> int:
    """Put the options of `serve` into units, and print one or install both."""
    if args.group is not None:
        group_id(args.group)
    address = socket_path(args.socket or SYSTEM_SOCKET)
    token = Settings(socket_path(args.pkcs11 or unit.TOKEN_SOCKET), address, args.group)
    file, colon, name = args.core.rpartition(":")
    values = {
        # A fault must stop the service, and not move its keys to software.
        "backend": "board" if args.backend == "auto" else args.backend,
        "keys": os.path.abspath(args.keys or unit.KEYS),
        "ssh_agent": socket_path(args.ssh_agent or unit.AGENT_SOCKET),
        "pkcs11": token.path,
        "socket": address,
        "group": args.group,
        "audit": args.audit and os.path.abspath(args.audit),
        "core": f"{os.path.abspath(file)}:{name}" if colon else name != "fast" and name,
        "overlay": args.overlay and os.path.abspath(args.overlay),
        "completion": args.completion,
    }
    for limit, default in default_limits.items():
        values[limit] = (given := getattr(args, limit)) != default and str(given)
    serve = ["-m", "pynq_driver", "serve"]
    serve += [word for name, value in values.items() if value for word in (_option(name), value)]
    serve += [_option(flag) for flag in _FLAGS if getattr(args, flag)]
    texts = {
        unit.NAME: unit.unit_text(unit.NAME, serve, _password_file(args)),
        unit.TOKEN: unit.unit_text(unit.TOKEN, token.arguments()),
    }
    if args.print_unit:
        print(texts[unit.TOKEN if args.print_unit == "pkcs11" else unit.NAME], end="")
    else:
        unit.install(texts, address, replace=args.force)
        print("The service is installed, and answers. `journalctl -u pynq-ecc` shows its messages.")
    return Status.DONE


def _option(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _password_file(args: argparse.Namespace) -> str | None:
    if args.old_password_file is not None:
        raise InvalidArgument(
            "a unit takes no --old-password-file: stop the service, run `serve` once by hand "
            "with both passwords, and then install it with the new one"
        )
    if args.password_file is None:
        return None
    path = os.path.abspath(args.password_file)
    if args.install:
        if not os.path.isfile(path) or path.startswith(("/dev/", "/proc/")):
            raise InvalidArgument(f"systemd reads the password at each boot, and {path} is no file")
        PasswordFile.read(path).for_locking()
    return path
