"""`export`."""

import argparse
from pathlib import Path
from typing import Any

from overlay.files import holds_data, write_unless_same
from pynq_driver.cli.options import add_core_option, core_from
from pynq_driver.cli.programs import read_program
from pynq_driver.cli.status import Status
from pynq_driver.crypto.curves import get_curve
from pynq_driver.errors import InvalidArgument


def add_parser(subparsers: Any) -> None:
    """Add this file's commands and their options."""
    parser = subparsers.add_parser(
        "export", help="write the Verilog, a C driver and a testbench, for use without Python"
    )
    add_core_option(parser)
    parser.add_argument(
        "--curve", action="append", help="a curve of prime order; may be repeated; default: P-256"
    )
    parser.add_argument(
        "--program",
        action="append",
        default=[],
        metavar="FILE",
        help="assembly or a program file of your own; may be repeated",
    )
    parser.add_argument("--out", metavar="DIR", type=Path, required=True)
    parser.add_argument("--force", action="store_true", help="replace files in DIR that differ")
    parser.set_defaults(run=_export)


def _export(args: argparse.Namespace) -> int:
    from pynq_driver.export.folder import export_files

    if args.out.exists() and not args.out.is_dir():
        raise InvalidArgument(f"{args.out} is not a directory")
    core = core_from(args)
    curves = [get_curve(name) for name in args.curve or ["P-256"]]
    programs = [(Path(name).stem, read_program(name, core)) for name in args.program]
    texts = export_files(core, curves, programs)
    files = {args.out / name: text.encode() for name, text in texts.items()}
    for path, data in files.items():
        if path.is_dir():
            raise InvalidArgument(f"{path} is a directory")
        if not args.force and holds_data(path) and path.read_bytes() != data:
            raise InvalidArgument(f"{path} exists; --force replaces it")
    args.out.mkdir(parents=True, exist_ok=True)
    for path, data in files.items():
        write_unless_same(path, data, replace=args.force)
    print(f"Wrote {len(files)} files to {args.out}. Its README.md says how to use them.")
    return Status.DONE
