"""`report`."""

import argparse
import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from hw.spec.core import Core
from overlay.boards import BOARDS
from overlay.families import ULTRASCALE_PLUS
from pynq_driver.cli.options import add_board_option, add_core_option, add_unit_option, core_from
from pynq_driver.cli.status import Status
from pynq_driver.measure.sweep import unit_of

if TYPE_CHECKING:
    from overlay.report import Report

FIGURES = ("luts", "flip_flops", "dsps", "brams", "arrival_ps", "clock_mhz", "fits")
_PATHS_SHOWN = 10


def add_parser(subparsers: Any) -> None:
    """Add this file's commands and their options."""
    parser = subparsers.add_parser("report", help="estimate a core's area and clock with Yosys")
    add_core_option(parser)
    add_unit_option(parser)
    add_board_option(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.set_defaults(run=_report)


def sized(core: Core, role: str | None) -> "Report":
    """Synthesize a core, or its unit of one role, and give the report."""
    from overlay.report import report, report_unit

    return report_unit(unit_of(core, role), core) if role else report(core)


def _report(args: argparse.Namespace) -> int:
    from overlay.report import MAX_BRAMS, MAX_DSPS, MAX_LUTS

    core = core_from(args)
    subject = {"core": core.name} | ({"unit": args.unit} if args.unit else {})
    part = f"'s {args.unit}" if args.unit else ""
    if BOARDS[args.board].family is ULTRASCALE_PLUS:
        return _report_ultrascale(args, core, subject, part)
    found = sized(core, args.unit)
    if args.json:
        figures = {name: getattr(found, name) for name in (*FIGURES, "fan_out", "widest_net")}
        paths = [asdict(path) for path in found.worst_paths]
        print(json.dumps(subject | figures | {"worst_paths": paths}))
        return Status.DONE
    print(
        f"The {core.name} core{part} on the XC7Z020, estimated with Yosys and not routed:",
        f"  LUTs            {found.luts:8,} of {MAX_LUTS:,}",
        f"  flip-flops      {found.flip_flops:8,}",
        f"  DSPs            {found.dsps:8} of {MAX_DSPS}",
        f"  BRAM36          {found.brams:8g} of {MAX_BRAMS}",
        f"  largest fan-out {found.fan_out:8,} at {found.widest_net}",
        f"  shortest period {found.arrival_ps:8,} ps, with estimated wires",
        f"  clock           {found.clock_mhz:8.1f} MHz",
        f"It {'fits' if found.fits else 'exceeds'} this budget. Its slowest paths:",
        *(
            f"  {path.period_ps:6,} ps, {len(path.cells):2} cells, fan-out {path.fan_out:3}: "
            f"{path.start} -> {path.end}"
            for path in found.worst_paths[:_PATHS_SHOWN]
        ),
        sep="\n",
    )
    return Status.DONE


def _report_ultrascale(
    args: argparse.Namespace, core: Core, subject: dict[str, Any], part: str
) -> int:
    from overlay.report import unit_design
    from overlay.ultrascale_area import ultrascale_area
    from overlay.verilog import module_name, verilog

    board = BOARDS[args.board]
    if args.unit:
        area = ultrascale_area(*unit_design(unit_of(core, args.unit), core))
    else:
        area = ultrascale_area(verilog(core), module_name(core))
    chip, fits = board.capacity, area.fits(board.capacity)
    if args.json:
        print(json.dumps(subject | {"board": args.board} | asdict(area) | {"fits": fits}))
        return Status.DONE
    print(
        f"The {core.name} core{part} on the {board.part}, estimated with Yosys and not routed:",
        f"  LUTs            {area.luts:8,} of {chip.luts:,}",
        f"  flip-flops      {area.flip_flops:8,}",
        f"  DSPs            {area.dsps:8} of {chip.dsps:,}",
        f"  BRAM36          {area.brams:8g} of {chip.brams}",
        f"It {'fits' if fits else 'exceeds'} this chip. Only Vivado can give its clock there.",
        sep="\n",
    )
    return Status.DONE
