"""`status`."""

import argparse
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from pynq_driver.cli.status import Status
from pynq_driver.device.service.address import NO_SERVICE, VARIABLE, chosen_address
from pynq_driver.errors import BackendUnavailable


def add_parser(subparsers: Any) -> None:
    """Add this file's commands and their options."""
    parser = subparsers.add_parser("status", help="show the running service's health and counters")
    parser.add_argument("--json", action="store_true", help="print JSON")
    add_address_option(parser)
    parser.set_defaults(run=_run)


def add_address_option(parser: argparse.ArgumentParser) -> None:
    """Add `--address`."""
    parser.add_argument(
        "--address", help=f"the service's socket, or ssh://user@host; default: ${VARIABLE}"
    )


@contextmanager
def ask_service(given: str | None) -> Iterator[Callable[[bytes], bytes]]:
    """Connect to the service, whichever core it has, and give the function that asks it."""
    from pynq_driver.device.service.connection import Connection

    if (address := chosen_address(given)) is None:
        raise BackendUnavailable(f"the service's address is {NO_SERVICE!r}: give --address")
    connection = Connection(address)
    try:
        yield connection.ask
    finally:
        connection.drop()


def _run(args: argparse.Namespace) -> int:
    from pynq_driver.device.service.keys import service_status

    with ask_service(args.address) as ask:
        status = service_status(ask)
    print(json.dumps(status, indent=2) if args.json else _table(status))
    return Status.DONE


def _table(status: dict[str, Any]) -> str:
    from datetime import timedelta

    from tabulate import tabulate

    counters = "keys", "clients", "jobs", "faults", "fallbacks", "refusals", "dropped_clients"
    rows = {
        "Health": "; ".join(status["problems"]) or "good",
        "Back end": status["backend"],
        "Core": status["core"] or "none",
        "Clock": f"{status['clock_mhz']:.1f} MHz" if status["clock_mhz"] else "none",
        "Protections": ", ".join(status["protections"]) or "the defaults",
        "Running for": str(timedelta(seconds=status["uptime_seconds"])),
        **{name.replace("_", " ").capitalize(): f"{status[name]:,}" for name in counters},
        "Audit log": status["audit_log"],
    }
    return tabulate(rows.items(), tablefmt="plain", disable_numparse=True)
