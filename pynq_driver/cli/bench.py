"""`bench`."""

import argparse
import json
from dataclasses import asdict
from functools import partial
from typing import Any

from hw.spec.cores import FAST
from pynq_driver.backends.selection import chosen_core
from pynq_driver.cli.options import add_device_options, connect_from
from pynq_driver.cli.status import Status
from pynq_driver.errors import InvalidArgument
from pynq_driver.supervisor import BusCost


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser("bench", help="measure a core, beside its targets and peers")
    add_device_options(parser, "best")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    studies = parser.add_mutually_exclusive_group()
    studies.add_argument(
        "--methods", action="store_true", help="instead: operation counts, methods, compile time"
    )
    studies.add_argument(
        "--partitions", action="store_true", help="instead: where to cut between host and core"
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
    from pynq_driver.bench import methods, partitions, speed

    given = {"call": args.bus_call_us, "word": args.bus_word_us}
    prices = {part: price / 1e6 for part, price in given.items() if price is not None}
    if prices and not args.partitions:
        raise InvalidArgument("a bus price applies only to --partitions")
    found: Any
    if args.partitions:
        with connect_from(args) as device:
            device.bus_cost = BusCost(**prices)
            lines = partitions.describe(found := partitions.measure_partitions(device))
    elif args.methods:
        with connect_from(args) as device:
            lines = methods.describe(found := methods.measure_methods(device))
    elif args.backend != "software" and chosen_core(args.core) != FAST:
        return _bench_calls(args)
    else:
        lines = speed.describe(found := speed.measure_speed(partial(connect_from, args)))
    print(json.dumps(asdict(found)) if args.json else "\n".join(lines))
    return Status.DONE


def _bench_calls(args: argparse.Namespace) -> int:
    from pynq_driver.bench.plain import measure_calls
    from pynq_driver.bench.speed import table

    args.allow_variable_time = True  # the keys are made for the benchmark
    with connect_from(args) as device:
        if device.core is None:
            raise InvalidArgument("bench counts a core's cycles, and software has none: try model")
        calls = measure_calls(device)
    where = {"backend": device.backend, "core": device.core.name, "clock_mhz": device.clock_mhz}
    if args.json:
        print(json.dumps(where | {"work": list(map(asdict, calls))}))
        return Status.DONE
    print(f"The {device.core.name} core on {device.backend}.", end=" ")
    print(f"Times are cycles at {device.clock_mhz:.1f} MHz: off the board, an estimate.")
    rows = [
        (f"{c.curve} {c.name}", f"{c.cycles:,}", f"{c.microseconds:,.1f}", ", ".join(c.in_software))
        for c in calls
    ]
    print(*table(("Work", "cycles", "us", "on the host"), rows), sep="\n")
    return Status.DONE
