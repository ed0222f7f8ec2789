"""`build`: a core's overlay, as far as the tools on this machine allow."""

import argparse
import shutil
from pathlib import Path
from typing import Any

from hw.spec.cores import CORES
from overlay import build, tcl
from overlay.areas import AREAS
from overlay.boards import BOARDS
from overlay.design import Design
from overlay.errors import ToolError
from overlay.routed import read_routed
from overlay.vivado import VERSIONS, find_vivado
from pynq_driver.cli.options import add_board_option, add_core_option, core_from
from pynq_driver.cli.status import Status
from pynq_driver.device.selection import why_not_amaranth
from pynq_driver.errors import BackendUnavailable, InvalidArgument


def add_parser(subparsers: Any) -> None:
    """Add this file's commands and their options."""
    parser = subparsers.add_parser("build", help="write the overlay, and run Vivado on it")
    add_core_option(parser)
    add_board_option(parser)
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: build/ecc_CORE")
    parser.add_argument(
        "--clock",
        type=float,
        metavar="MHZ",
        help="a clock that must be met, rounded down to one that the board can make; "
        "default: the core's estimate, or the fastest below it that meets timing",
    )
    parser.add_argument(
        "--dist",
        type=Path,
        metavar="DIR",
        help="also write wheels there, which install pynq-ecc and the overlay on the board",
    )
    parser.add_argument(
        "--ip-only", action="store_true", help="write only the block, for a design of your own"
    )
    vivado = parser.add_mutually_exclusive_group()
    vivado.add_argument(
        "--vivado", metavar="PATH", help="Vivado's program, or vivado.bat; default: the one on PATH"
    )
    vivado.add_argument(
        "--no-vivado", action="store_true", help="do not run Vivado, even if it is on PATH"
    )
    parser.add_argument("--force", action="store_true", help="replace files that already exist")
    parser.set_defaults(run=_build)


def _build(args: argparse.Namespace) -> int:
    for option in ("clock", "dist", "vivado") if args.ip_only else ():
        if getattr(args, option) is not None:
            raise InvalidArgument(f"--{option} does not apply to --ip-only, which builds no design")
    core = core_from(args)
    try:
        design = Design(core, BOARDS[args.board], args.clock)
    except ValueError as error:
        raise InvalidArgument(str(error)) from None
    if why_not_amaranth():
        raise BackendUnavailable("build needs Amaranth: run it on a PC, not on the board")
    out = args.out or Path("build", design.name)
    for directory in filter(None, (out, args.dist)):
        if directory.exists() and not directory.is_dir():
            raise InvalidArgument(f"{directory} is not a directory")
    try:
        if args.ip_only:
            _build_ip(design, out, args.force)
        else:
            _build_overlay(design, out, args)
    except FileExistsError as error:
        raise InvalidArgument(f"{error}: give --force, or another --out") from None
    return Status.DONE


def _build_ip(design: Design, out: Path, force: bool) -> None:
    source, script = build.write_ip(design.core, out, force)
    print(f"Wrote {source} and {script}.")
    path = tcl.word(script.resolve().as_posix())
    print(f"With your block design open in Vivado, run: source {path}")


def _build_overlay(design: Design, out: Path, args: argparse.Namespace) -> None:
    vivado = _vivado(args)
    bitstream = out / f"{design.name}.bit"
    if args.dist and vivado is None and not bitstream.exists():
        raise InvalidArgument(f"--dist needs Vivado, or a {bitstream} that it has made already")
    written = build.write_overlay(design, out, args.force)
    print(f"Wrote {', '.join(path.name for path in written)} to {out}.")
    if vivado is not None:
        print(f"The clock is {design.clock_mhz:.1f} MHz.")
        build.make_bitstream(design, out, args.force, vivado, lambda line: print(line, flush=True))
        print(f"Built {bitstream}. For a report:\n\n{_summary(design, args.board, out)}\n")
    elif bitstream.exists():
        print(f"{bitstream} was made from these sources, and stays.")
    else:
        print(f"The clock is {design.clock_mhz:.1f} MHz.")
        print("Vivado was not run." if args.no_vivado else "Vivado is not on PATH.")
        print(f"To make {bitstream.name}, run this in that directory, with Vivado {VERSIONS}:")
        print(f"    vivado -mode batch -source {design.name}.tcl")
    if args.dist:
        _pack(design, bitstream, args.dist, args.force)
    else:
        print("Then copy the .bit and the .hwh to one directory on the board, and run there:")
        print(f"    pynq-ecc selftest --core {design.core.name} --overlay {bitstream.name}")


def _vivado(args: argparse.Namespace) -> str | None:
    if args.vivado is None:
        return None if args.no_vivado else find_vivado()
    if found := shutil.which(args.vivado):
        return found
    raise InvalidArgument(f"{args.vivado} is not a program: name bin/vivado, or bin/vivado.bat")


def _summary(design: Design, board: str, out: Path) -> str:
    """Vivado's figures beside ours, in Markdown."""
    from tabulate import tabulate

    core, routed = design.core, read_routed(out / tcl.project_directory(design))
    area = AREAS.get(core.name) if core == CORES.get(core.name) else None
    estimated = {"LUTs": area.luts, "DSPs": area.dsps} if area else {}
    rows: list[list[Any]] = [
        *([name, routed.area[name], estimated.get(name)] for name in routed.area),
        ["Clock, MHz", round(routed.clock_mhz, 1), round(core.clock_mhz, 1)],
        ["Setup slack, ns", routed.setup_ns, None],
        ["Hold slack, ns", routed.hold_ns, None],
    ]
    cells = [
        [name, *("-" if each is None else f"{each:,g}" for each in row)] for name, *row in rows
    ]
    headers = [
        f"{core.name} {core.build_hash:08x} on {board}",
        f"Routed by Vivado {routed.vivado}, whole design",
        "Estimated, core alone on XC7Z020",
    ]
    return tabulate(cells, headers, "github", disable_numparse=True)


def _pack(design: Design, bitstream: Path, directory: Path, force: bool) -> None:
    from overlay import wheels

    overlay = [bitstream, bitstream.with_suffix(".hwh")]
    again = "The bitstream stays: try again with --no-vivado"
    try:
        wheel, overlays = wheels.write_wheel(directory, overlay, force)
        print(f"Wrote {wheel}, with {', '.join(overlays)}.", flush=True)
        wheels.download_dependencies(directory, force)
    except FileExistsError as error:
        raise InvalidArgument(f"{error}\n{again}, and --force or another --dist.") from None
    except ToolError as error:
        raise ToolError(f"{error}\n{again}.") from None
    print(f"Then copy {directory} to the board, and run in it as root:")
    print("    pip install --no-index --find-links . pynq-ecc")
    print(f"    pynq-ecc selftest --core {design.core.name}")
