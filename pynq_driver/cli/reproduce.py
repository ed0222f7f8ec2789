"""`reproduce`."""

import argparse
from importlib import import_module
from typing import Any

from hw.spec.cores import CORES
from pynq_driver.cli.status import Status
from pynq_driver.common.named_cores import PAPERS
from pynq_driver.errors import InvalidArgument
from pynq_driver.measure.reproduce.table import Effort

_CORES = {name: core.scalar_method for name, core in CORES.items() if core.scalar_method}
"""The paper that each core follows."""


def _cores_of(paper: str) -> str:
    return " and ".join(f"the {name} core" for name in sorted(_CORES) if _CORES[name] == paper)


def add_parser(subparsers: Any) -> None:
    """Add this file's commands and their options."""
    parser = subparsers.add_parser("reproduce", help="print the five papers' tables beside ours")
    known = ", ".join(f"{paper} ({_cores_of(paper)})" for paper in PAPERS)
    parser.add_argument("papers", metavar="PAPER", nargs="*", help=f"{known}; default: all")
    parser.add_argument("--core", type=str.lower, choices=_CORES, help="only its paper")
    parser.add_argument(
        "--backend",
        choices=("model", "rtl"),
        default=Effort.backend,
        help="where cycles are counted",
    )
    parser.add_argument(
        "--samples", type=int, default=Effort.samples, metavar="N", help="inputs for each mean"
    )
    parser.add_argument("--no-synthesis", action="store_true", help="leave out area and clock")
    parser.add_argument("--no-activity", action="store_true", help="leave out switching activity")
    parser.set_defaults(run=_reproduce)


def _reproduce(args: argparse.Namespace) -> int:
    papers = [paper.lower() for paper in args.papers]
    papers += [_CORES[args.core]] if args.core else []
    if unknown := [paper for paper in papers if paper not in PAPERS]:
        raise InvalidArgument(f"unknown paper {unknown[0]!r}: the papers are {', '.join(PAPERS)}")
    if args.samples < 1:
        raise InvalidArgument("--samples must be at least 1")
    effort = Effort(
        backend=args.backend,
        synthesis=not args.no_synthesis,
        activity=not args.no_activity,
        samples=args.samples,
    )
    print(
        f"Our cycles are simulated on {effort.backend}, unless a table calls them counted, "
        "declared or constructed. Area and clock are Yosys's estimates."
    )
    for paper in dict.fromkeys(papers or PAPERS):
        print(f"\n## {paper.title()}: {_cores_of(paper)}", flush=True)
        for table in import_module(f"pynq_driver.measure.reproduce.{paper}").tables(effort):
            print(f"\n{table}", flush=True)
    return Status.DONE
