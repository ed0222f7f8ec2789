"""`report`."""

import argparse
import json
from typing import Any

from hw.spec.cores import get_core
from pynq_driver.cli.options import add_core_option
from pynq_driver.cli.status import Status

_JSON_FIELDS = ("luts", "flip_flops", "dsps", "brams", "arrival_ps", "clock_mhz", "fits")


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser("report", help="estimate a core's area and clock with Yosys")
    add_core_option(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.set_defaults(run=_report)


def _report(args: argparse.Namespace) -> int:
    from overlay.report import MAX_BRAMS, MAX_DSPS, MAX_LUTS, report

    core = get_core(args.core)
    found = report(core)
    if args.json:
        print(
            json.dumps({"core": core.name} | {name: getattr(found, name) for name in _JSON_FIELDS})
        )
        return Status.DONE
    print(
        f"The {core.name} core on the XC7Z020, estimated with Yosys and not routed:",
        f"  LUTs            {found.luts:8,} of {MAX_LUTS:,}",
        f"  flip-flops      {found.flip_flops:8,}",
        f"  DSPs            {found.dsps:8} of {MAX_DSPS}",
        f"  BRAM36          {found.brams:8g} of {MAX_BRAMS}",
        f"  latest arrival  {found.arrival_ps:8,} ps",
        f"  clock           {found.clock_mhz:8.1f} MHz",
        f"It {'fits' if found.fits else 'exceeds'} this budget.",
        sep="\n",
    )
    return Status.DONE
