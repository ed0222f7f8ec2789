"""`selftest`: check the set-up and the results, and time them, in a report fit for a bug."""

import argparse
import time
from typing import Any

from pynq_driver.cli.options import add_device_options, connect_from, core_from
from pynq_driver.cli.status import Status
from pynq_driver.crypto.curves import curve_names, get_curve
from pynq_driver.crypto.curves.served import serves, usual_curve
from pynq_driver.device import Device
from pynq_driver.errors import Error, HardwareError, InvalidArgument, InvalidProgram
from pynq_driver.measure.selftest import answers, timing
from pynq_driver.measure.selftest.system import describe_system

_BOARD_BATCH, _SIMULATED_BATCH = 1000, 12


def add_parser(subparsers: Any) -> None:
    """Add this file's commands and their options."""
    parser = subparsers.add_parser("selftest", help="check a board, and time it beside OpenSSL")
    add_device_options(parser, "board")
    parser.add_argument(
        "--curve",
        action="append",
        help="a curve to check; may be repeated; default: all that the core serves",
    )
    parser.add_argument(
        "--batch",
        type=int,
        metavar="N",
        help=f"items in a timed batch; default: {_BOARD_BATCH} on a board, else {_SIMULATED_BATCH}",
    )
    parser.set_defaults(run=_selftest)


def _selftest(args: argparse.Namespace) -> int:
    core = core_from(args)
    served = [name for name in curve_names() if serves(core, get_curve(name))]
    curves = [get_curve(name).name for name in args.curve or served]
    args.allow_variable_time = True  # the keys are made for the test
    if args.batch is not None and args.batch < 2:
        raise InvalidArgument("--batch must be at least 2")
    print("Set-up")
    for name, value in describe_system().items():
        _row(name, value)

    try:
        started = time.perf_counter()
        with connect_from(args) as device:
            cold = timing.cold_start(device, time.perf_counter() - started)
            _describe(device, args)
            failures = _check(device, curves)
            _check_clock(device)
            if failures:
                raise HardwareError(f"{failures} of the checks failed")
            default_batch = _BOARD_BATCH if device.backend == "board" else _SIMULATED_BATCH
            _time(device, cold, args.batch or default_batch)
            _check_clock(device)
    except HardwareError as error:
        print(f"\nFAILED: {error}")
        return Status.FAULT
    print("\nPASSED")
    return Status.DONE


def _describe(device: Device, args: argparse.Namespace) -> None:
    _row("back end", device.backend)
    if core := device.core:
        _row("core", f"{core.name}, build {core.build_hash:08x}")
        _row("completion", args.completion or "polling")
        _row("clock", f"{device.clock_mhz:.1f} MHz, estimated {core.clock_mhz:.1f} MHz")


def _check(device: Device, curves: list[str]) -> int:
    print("\nResults")
    failures = 0
    for name, check in answers.checks(device, curves).items():
        try:
            check()
        except Error as error:
            if isinstance(error, InvalidProgram) and not all(map(device.serves, curves)):
                raise  # Asking for a curve that the core lacks is no fault of the board.
            _row(name, f"FAILED: {error}")
            failures += 1
        else:
            _row(name, "right")
    return failures


def _check_clock(device: Device) -> None:
    """Anyone may have raised it since the device was opened, and right results do not excuse it."""
    if coprocessor := device._supervisor.coprocessor:
        coprocessor.check_clock()


def _time(device: Device, cold: timing.Timing, batch: int) -> None:
    print(f"\n{usual_curve(device.core).name}, by the wall clock")
    if device.core and device.backend != "board":
        print("  These are the simulator's times, which say nothing of a board's.")
    _row("", f"{'us':>14}{'core cycles':>14}{'OpenSSL, us':>14}")
    for row in (cold, *timing.warm(device, batch)):
        theirs = row.openssl_seconds and row.openssl_seconds * 1e6
        figures = (row.seconds * 1e6, row.cycles, theirs)
        _row(row.work, "".join(f"{f'{figure:,.0f}' if figure else '-':>14}" for figure in figures))


def _row(name: str, value: str) -> None:
    print(f"  {name:<33} {value}", flush=True)
