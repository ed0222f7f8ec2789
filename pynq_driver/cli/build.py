"""`build`: a core's overlay, as far as the tools on this machine allow."""

import argparse
from pathlib import Path
from typing import Any

from overlay import build
from overlay.boards import BOARDS, DEFAULT_BOARD
from overlay.design import Design
from overlay.vivado import VERSIONS, find_vivado
from pynq_driver.cli.options import add_core_option
from pynq_driver.cli.status import Status
from pynq_driver.cores import get_core
from pynq_driver.device.selection import why_not_amaranth
from pynq_driver.errors import BackendUnavailable, InvalidArgument


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser("build", help="write the overlay, and run Vivado on it")
    add_core_option(parser)
    parser.add_argument(
        "--board",
        type=str.lower,
        choices=BOARDS,
        default=DEFAULT_BOARD,
        help="default: %(default)s",
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: build/ecc_CORE")
    parser.add_argument(
        "--clock",
        type=float,
        metavar="MHZ",
        help="a clock below the core's limit, rounded down to one that the board can make",
    )
    parser.add_argument(
        "--ip-only", action="store_true", help="write only the block, for a design of your own"
    )
    parser.add_argument(
        "--no-vivado", action="store_true", help="do not run Vivado, even if it is on PATH"
    )
    parser.add_argument("--force", action="store_true", help="replace files that already exist")
    parser.set_defaults(run=_build)


def _build(args: argparse.Namespace) -> int:
    if args.ip_only and args.clock is not None:
        raise InvalidArgument("--clock does not apply to --ip-only: your design sets the clock")
    try:
        design = Design(get_core(args.core), BOARDS[args.board], args.clock)
    except ValueError as error:
        raise InvalidArgument(str(error)) from None
    if why_not_amaranth():
        raise BackendUnavailable("build needs Amaranth: run it on a PC, not on the board")
    out = args.out or Path("build", design.name)
    if out.exists() and not out.is_dir():
        raise InvalidArgument(f"{out} is not a directory")
    try:
        if args.ip_only:
            _build_ip(design, out, args.force)
        else:
            _build_overlay(design, out, args.force, args.no_vivado)
    except FileExistsError as error:
        raise InvalidArgument(f"{error}: give --force, or another --out") from None
    return Status.DONE


def _build_ip(design: Design, out: Path, force: bool) -> None:
    source, script = build.write_ip(design.core, out, force)
    print(f"Wrote {source} and {script}.")
    print(f"With your block design open in Vivado, run: source {{{script.resolve().as_posix()}}}")


def _build_overlay(design: Design, out: Path, force: bool, no_vivado: bool) -> None:
    written = build.write_overlay(design, out, force)
    print(f"Wrote {', '.join(path.name for path in written)} to {out}.")
    print(f"The clock is {design.clock_mhz:.1f} MHz.")
    vivado = None if no_vivado else find_vivado()
    if vivado is None:
        print("Vivado was not run." if no_vivado else "Vivado is not on PATH.")
        print(f"To make {design.name}.bit, run this in that directory, with Vivado {VERSIONS}:")
        print(f"    vivado -mode batch -source {design.name}.tcl")
    else:
        bitstream = build.make_bitstream(
            design, out, force, vivado, lambda line: print(line, flush=True)
        )
        print(f"Built {bitstream}.")
    print("Then copy the .bit and the .hwh to one directory on the board, and run there:")
    print(f"    pynq-ecc selftest --core {design.core.name} --overlay {design.name}.bit")
