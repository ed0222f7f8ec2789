"""`grade`: a mark for each exercise in a folder of students' notebooks."""

import argparse
import sys
from pathlib import Path
from typing import Any

from pynq_driver.cli.outputs import Output, add_output_options
from pynq_driver.cli.status import Status
from pynq_driver.common.spreadsheet import as_csv
from pynq_driver.errors import InvalidArgument


def add_parser(subparsers: Any) -> None:
    """Add this file's commands and their options."""
    parser = subparsers.add_parser(
        "grade",
        help="run students' notebooks, and write their marks as CSV",
        description="Runs every notebook in DIR and its folders, and writes a mark for each "
        "exercise. This runs the students' code with your rights, and is no sandbox: use an "
        "account or a virtual machine that holds nothing of value.",
    )
    parser.add_argument("directory", metavar="DIR", help="the students' notebooks")
    parser.add_argument(
        "--exercises",
        metavar="FILE",
        type=Path,
        action="append",
        default=[],
        help="a Python file with the judges of your own exercises; may be repeated",
    )
    parser.add_argument(
        "--timeout",
        metavar="SECONDS",
        type=float,
        default=600,
        help="for each notebook; default: %(default)s",
    )
    add_output_options(parser, required=False)
    parser.set_defaults(run=_grade)


def _grade(args: argparse.Namespace) -> int:
    directory = Path(args.directory).expanduser()
    if not directory.is_dir():
        raise InvalidArgument(f"{directory} is not a directory")
    if not args.timeout > 0:
        raise InvalidArgument("--timeout must be more than 0 seconds")
    output = Output(args.out, replace=args.force)
    from pynq_driver.teach import grading

    if not (notebooks := grading.find_notebooks(directory)):
        raise InvalidArgument(f"{directory} holds no notebook")
    grading.load_exercises(args.exercises)
    print(f"Running the students' code in {len(notebooks)} notebooks.", file=sys.stderr)
    graded = {}
    for notebook in notebooks:
        name = notebook.relative_to(directory).as_posix()
        graded[name] = marks = grading.grade(notebook, args.exercises, args.timeout)
        correct = sum(map(bool, marks.verdicts.values()))
        print(f"{name!r}: {marks.status}, {correct} correct", file=sys.stderr, flush=True)
    output.write(as_csv(grading.table(graded)))
    return Status.DONE
