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


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser("bench", help="measure a core, beside its targets and peers")
    add_device_options(parser, "best")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.set_defaults(run=_bench)


def _bench(args: argparse.Namespace) -> int:
    from pynq_driver.bench.speed import describe, measure_speed

    if args.backend != "software" and chosen_core(args.core) != FAST:
        return _bench_calls(args)
    speed = measure_speed(partial(connect_from, args))
    print(json.dumps(asdict(speed)) if args.json else "\n".join(describe(speed)))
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
    print("The {core} core on {backend}. Times are cycles at {clock_mhz:.1f} MHz.".format(**where))
    rows = [
        (f"{c.curve} {c.name}", f"{c.cycles:,}", f"{c.microseconds:,.1f}", ", ".join(c.in_software))
        for c in calls
    ]
    print(*table(("Work", "cycles", "us", "on the host"), rows), sep="\n")
    return Status.DONE
