"""`serve --install` and `serve --print-unit`."""

import argparse
import os
from collections.abc import Callable

from pynq_driver.cli.status import Status
from pynq_driver.device.service.address import SYSTEM_SOCKET
from pynq_driver.server import unit
from pynq_driver.server.sockets import group_id


def run(args: argparse.Namespace, socket_path: Callable[[str], str], cycle_limit: int) -> int:
    """Put the options of `serve` into a unit. `cycle_limit` is the default one."""
    if args.group is not None:
        group_id(args.group)
    file, colon, name = args.core.rpartition(":")
    values = {
        # A fault must stop the service, and not move its keys to software.
        "--backend": "board" if args.backend == "auto" else args.backend,
        "--keys": os.path.abspath(args.keys or unit.KEYS),
        "--ssh-agent": socket_path(args.ssh_agent or unit.AGENT_SOCKET),
        "--socket": args.socket and socket_path(args.socket),
        "--group": args.group,
        "--cycle-limit": args.cycle_limit != cycle_limit and str(args.cycle_limit),
        "--core": f"{os.path.abspath(file)}:{name}" if colon else name != "fast" and name,
        "--overlay": args.overlay and os.path.abspath(args.overlay),
        "--completion": args.completion,
    }
    arguments = [word for option, value in values.items() if value for word in (option, value)]
    flags = ("allow_variable_time", "verify_results", "blinding")
    arguments += [f"--{flag.replace('_', '-')}" for flag in flags if getattr(args, flag)]
    text = unit.unit_text(arguments)
    if args.print_unit:
        print(text, end="")
    else:
        path = unit.install(text, values["--socket"] or SYSTEM_SOCKET, replace=args.force)
        print(f"Installed {path}, and it answers. `journalctl -u {path.stem}` shows its messages.")
    return Status.DONE
