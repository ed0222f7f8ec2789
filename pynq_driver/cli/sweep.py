"""`sweep`."""

import argparse
import ast
from typing import Any

from hw.spec.cores.variants import variant
from pynq_driver.cli.options import add_core_option, add_unit_option, apart_from_the_command
from pynq_driver.cli.outputs import Output, add_output_options
from pynq_driver.cli.report import FIGURES, sized
from pynq_driver.cli.status import Status
from pynq_driver.common.spreadsheet import as_csv
from pynq_driver.crypto.curves import get_curve
from pynq_driver.crypto.curves.served import usual_curve
from pynq_driver.errors import InvalidArgument
from pynq_driver.measure.sweep import cycles, unit_of


def add_parser(subparsers: Any) -> None:
    """Add this file's commands and their options."""
    parser = subparsers.add_parser("sweep", help="write cycles, area and clock over a parameter")
    add_core_option(parser)
    parser.add_argument("--parameter", required=True, help="such as width or multiplier.step")
    parser.add_argument("--values", required=True, type=_values, help="such as 32,64,128")
    parser.add_argument("--curve", help="for kP; default: P-256, or one that the core serves")
    parser.add_argument("--backend", choices=("model", "rtl"), default="model", help="for kP")
    add_unit_option(parser)
    parser.add_argument("--no-synthesis", action="store_true", help="leave out area and clock")
    add_output_options(parser, required=False)
    parser.set_defaults(run=_sweep)


def _values(text: str) -> list[Any]:
    def value(word: str) -> Any:
        try:
            return ast.literal_eval(word)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return {"true": True, "false": False}.get(word.lower(), word)

    return [value(word.strip()) for word in text.split(",")]


def _sweep(args: argparse.Namespace) -> int:
    output = Output(args.out, replace=args.force)
    try:
        with apart_from_the_command():
            cores = [variant(args.core, args.parameter, value) for value in args.values]
    except (ValueError, TypeError) as error:
        raise InvalidArgument(str(error)) from None
    if args.unit:
        unit_of(cores[0], args.unit)
    curve = get_curve(args.curve) if args.curve else usual_curve(*cores)

    # Cycles come first: a variant that cannot work should be found before minutes of synthesis.
    rows = [cycles(core, curve, args.backend) for core in cores]
    if not args.no_synthesis:
        for row, core in zip(rows, cores, strict=True):
            found = sized(core, args.unit)
            row |= {name: getattr(found, name) for name in FIGURES}
    column = f"parameter_{args.parameter}" if args.parameter in rows[0] else args.parameter
    lines = ([value, *row.values()] for value, row in zip(args.values, rows, strict=True))
    output.write(as_csv([[column, *rows[0]], *lines]))
    return Status.DONE
