"""The options that choose a curve, a core and a device."""

import argparse
import io
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from typing import Any, NoReturn

from hw.spec.core import Core
from hw.spec.cores import CORES
from overlay.boards import BOARDS, DEFAULT_BOARD
from pynq_driver.common.named_cores import get_core
from pynq_driver.crypto.curves import curve_names
from pynq_driver.device import Device, connect
from pynq_driver.device.selection import BACKENDS, COMPLETIONS
from pynq_driver.device.service.address import VARIABLE


def add_curve_option(parser: argparse._ActionsContainer, *others: str) -> None:
    """Add `--curve`."""
    known = ", ".join((*curve_names(), *others))
    parser.add_argument("--curve", default="P-256", help=f"{known}; default: %(default)s")


def add_board_option(parser: argparse.ArgumentParser) -> None:
    """Add `--board`."""
    parser.add_argument(
        "--board",
        type=str.lower,
        choices=BOARDS,
        default=DEFAULT_BOARD,
        help="default: %(default)s",
    )


def add_core_option(parser: argparse.ArgumentParser, *, from_file: bool = False) -> None:
    """Add `--core`."""
    default = "a program file's own, else fast" if from_file else "fast"
    parser.add_argument(
        "--core",
        default=None if from_file else "fast",
        help=f"{', '.join(CORES)} or file.py:NAME; default: {default}",
    )


def add_unit_option(parser: argparse.ArgumentParser) -> None:
    """Add `--unit`."""
    parser.add_argument("--unit", metavar="ROLE", help="size only this unit, such as multiplier")


def add_device_options(
    parser: argparse.ArgumentParser,
    default_backend: str = "auto",
    *,
    for_programs: bool = False,
    in_service: bool = False,
) -> None:
    """Add the options that choose and open a device."""
    parser.add_argument(
        "--backend",
        type=str.lower,
        choices=[each for each in BACKENDS if not (in_service and each == "service")],
        default=default_backend,
        help="default: %(default)s",
    )
    if not in_service:
        parser.add_argument(
            "--address", help=f"the service's socket, or ssh://user@host; default: ${VARIABLE}"
        )
    add_core_option(parser, from_file=for_programs)
    parser.add_argument("--overlay", metavar="BITSTREAM", help="the .bit file, beside its .hwh")
    parser.add_argument("--completion", choices=COMPLETIONS, help="how to wait for the board")
    parser.add_argument(
        "--allow-variable-time",
        action="store_true",
        help="use private keys on a core whose timing depends on them",
    )
    if for_programs:
        # These two protect the built-in protocols, and would do nothing for a user's program.
        parser.set_defaults(verify_results=False, blinding=None)
        return
    parser.add_argument(
        "--verify-results",
        action="store_true",
        help="against faults: verify each signature, and compute other results twice",
    )
    parser.add_argument(
        "--blinding",
        action="store_true",
        default=None,
        help="give the core only random shares of a key",
    )


def connect_from(args: argparse.Namespace, **options: Any) -> Device:
    """`options` go to `connect` too, and win over the command line's."""
    names = ("overlay", "allow_variable_time", "verify_results", "blinding", "completion")
    given = {name: getattr(args, name) for name in names}
    given["address"] = getattr(args, "address", None)
    return connect(args.backend, core_from(args), **given | options)


def core_from(args: argparse.Namespace) -> Core:
    """The core that `--core` names."""
    with apart_from_the_command():
        return get_core(args.core)


@contextmanager
def apart_from_the_command() -> Iterator[None]:
    """Keep a core file's code from the command's input, output, directory and exit status."""
    stdin, sys.stdin = sys.stdin, io.TextIOWrapper(io.BytesIO(), "utf-8")
    exit_at_once, process = os._exit, os.getpid()

    def exit_by_raising(status: int) -> NoReturn:
        if os.getpid() != process:  # The child of a fork must still end so.
            exit_at_once(status)
        raise SystemExit(status)

    os._exit = exit_by_raising
    try:
        with ExitStack() as restoring, redirect_stdout(sys.stderr):
            with suppress(OSError):  # The directory may have been removed.
                restoring.callback(_return_to, os.getcwd())
            yield
    finally:
        sys.stdin, os._exit = stdin, exit_at_once


def _return_to(directory: str) -> None:
    if os.getcwd() != directory:
        os.chdir(directory)
