"""`bench`."""

import argparse
import json
from dataclasses import asdict
from functools import partial
from typing import Any

from pynq_driver.cli.options import add_device_options, connect_from
from pynq_driver.cli.status import Status


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser("bench", help="measure a core, beside its targets and peers")
    add_device_options(parser, "best")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.set_defaults(run=_bench)


def _bench(args: argparse.Namespace) -> int:
    from pynq_driver.bench.speed import describe, measure_speed

    speed = measure_speed(partial(connect_from, args))
    print(json.dumps(asdict(speed)) if args.json else "\n".join(describe(speed)))
    return Status.DONE
