"""`bench`."""

import argparse
import json
from collections.abc import Iterable
from functools import partial
from importlib.util import find_spec
from itertools import product
from typing import Any

from hw.spec.cores import FAST, SMALL
from pynq_driver.cli.options import add_device_options, connect_from
from pynq_driver.cli.status import Status
from pynq_driver.common.named_cores import get_core
from pynq_driver.crypto.curves import get_curve
from pynq_driver.crypto.schemes.optional import require_cryptography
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
    parser.add_argument("--curve", help="with --faults, strike only calls on this curve")
    parser.add_argument("--seed", type=int, help="with --faults, choose other flips; default: 0")
    parser.add_argument(
        "--aim",
        choices=("control", "engine"),
        help="with --faults, at most N flips in a signature: of each control flip-flop in each "
        "phase, or of each bit of the engine's state in each cycle",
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
    if args.faults is None and (args.curve or args.aim or args.seed is not None):
        raise InvalidArgument("--curve, --seed and --aim apply only to --faults")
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
    if args.backend not in ("best", "rtl") or core not in (FAST, SMALL):
        raise InvalidArgument("--faults runs on rtl, with the fast core or small")
    if reason := why_not_rtl():
        raise BackendUnavailable(f"--faults needs the rtl back end: {reason}")
    require_cryptography("judge the results")
    if find_spec("ecdsa") is None:
        raise BackendUnavailable(
            "--faults needs python-ecdsa as a judge: install the `bench` extra"
        )
    from pynq_driver.measure.faults.campaign import Campaign

    protections = {"verify_results": args.verify_results, "blinding": args.blinding}
    campaign = Campaign(core, args.seed or 0, protections)
    aims = {"control": campaign.at_control, "engine": campaign.at_engine}
    aims.get(args.aim, campaign.at_random)(args.faults, args.curve)
    return campaign.summary(), campaign.describe()


def _leakage(args: argparse.Namespace) -> tuple[Any, Iterable[str]]:
    from pynq_driver.measure.bench import leakage, work

    if args.leakage < 2:
        raise InvalidArgument("--leakage needs at least two traces")
    rows = []
    for experiment, blinding in product(leakage.EXPERIMENTS, leakage.SETTINGS):
        with connect_from(args, activity=True, blinding=blinding) as device:
            curve = get_curve(work.CURVE)
            rows.append(leakage.measure_leakage(device, curve, experiment, args.leakage))
    return rows, leakage.describe(rows)
