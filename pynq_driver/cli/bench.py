"""`bench`."""

import argparse
import json
from collections.abc import Iterable
from functools import partial
from itertools import product
from typing import Any

from hw.spec.cores import FAST, SMALL
from pynq_driver.cli.options import add_device_options, connect_from
from pynq_driver.cli.status import Status
from pynq_driver.common.named_cores import get_core
from pynq_driver.crypto.curves import get_curve
from pynq_driver.device.selection import why_not_rtl
from pynq_driver.engine.supervisor import BusCost
from pynq_driver.errors import BackendUnavailable, InvalidArgument


def add_parser(subparsers: Any) -> None:
    """Add this file's commands and their options."""
    parser = subparsers.add_parser("bench", help="measure a core, beside its targets and peers")
    add_device_options(parser, "best")
    parser.add_argument("--json", action="store_true", help="print JSON")
    studies = parser.add_mutually_exclusive_group()
    studies.add_argument(
        "--methods", action="store_true", help="instead: operation counts, methods, compile time"
    )
    studies.add_argument(
        "--partitions", action="store_true", help="instead: where to cut between host and core"
    )
    studies.add_argument(
        "--protections", action="store_true", help="instead: the cost of protecting keys"
    )
    studies.add_argument(
        "--faults", type=int, metavar="N", help="instead: flip N bits on rtl, and count the harm"
    )
    studies.add_argument(
        "--leakage", type=int, metavar="N", help="instead: a t-test on N simulated traces a class"
    )
    for part in ("call", "word"):
        parser.add_argument(
            f"--bus-{part}-us",
            type=float,
            metavar="US",
            help=f"with --partitions, the price of each {part}; "
            f"default: {getattr(BusCost(), part) * 1e6:g}",
        )
    parser.set_defaults(run=_bench)


def _bench(args: argparse.Namespace) -> int:
    from pynq_driver.measure.bench import methods, partitions, plain, protections, speed

    given = {"call": args.bus_call_us, "word": args.bus_word_us}
    prices = {part: price / 1e6 for part, price in given.items() if price is not None}
    if prices and not args.partitions:
        raise InvalidArgument("a bus price applies only to --partitions")
    found: Any
    if args.faults is not None:
        found, lines = _faults(args)
    elif args.leakage is not None:
        found, lines = _leakage(args)
    elif args.protections:
        found = protections.measure_costs(partial(connect_from, args))
        lines = protections.describe(found)
    elif args.partitions:
        with connect_from(args) as device:
            device.bus_cost = BusCost(**prices)
            lines = partitions.describe(found := partitions.measure_partitions(device))
    elif args.methods:
        with connect_from(args) as device:
            lines = methods.describe(found := methods.measure_methods(device))
    elif args.backend != "software" and get_core(args.core) != FAST:
        # The keys are made for the benchmark.
        with connect_from(args, allow_variable_time=True) as device:
            lines = plain.describe(found := plain.measure_calls(device))
    else:
        lines = speed.describe(found := speed.measure_speed(partial(connect_from, args)))
    print(json.dumps(found, default=vars) if args.json else "\n".join(lines))
    return Status.DONE


def _faults(args: argparse.Namespace) -> tuple[Any, Iterable[str]]:
    if args.faults < 1:
        raise InvalidArgument("--faults needs at least one fault")
    core = get_core(args.core)
    if args.backend not in ("best", "rtl") or core not in (FAST, SMALL) or args.blinding:
        raise InvalidArgument("--faults runs on rtl and the fast core or small, without blinding")
    if reason := why_not_rtl():
        raise BackendUnavailable(f"--faults needs the rtl back end: {reason}")
    from pynq_driver.measure.bench import faults

    campaign = faults.run_campaign(args.faults, args.verify_results, core=core)
    return campaign, faults.describe(campaign)


def _leakage(args: argparse.Namespace) -> tuple[Any, Iterable[str]]:
    from pynq_driver.measure.bench import leakage, work

    if args.leakage < 2:
        raise InvalidArgument("--leakage needs at least two traces")
    rows = []
    for experiment, blinding in product(leakage.EXPERIMENTS, (False, True)):
        with connect_from(args, activity=True, blinding=blinding) as device:
            curve = get_curve(work.CURVE)
            rows.append(leakage.measure_leakage(device, curve, experiment, args.leakage))
    return rows, leakage.describe(rows)
