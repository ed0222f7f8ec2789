"""`grade`: a mark for each exercise in a folder of students' notebooks."""

import argparse
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from overlay.files import holds_data
from pynq_driver.cli.outputs import Output, add_output_options, tidy_on_sigterm
from pynq_driver.cli.status import Status
from pynq_driver.common.spreadsheet import as_csv
from pynq_driver.errors import InvalidArgument


def add_parser(subparsers: Any) -> None:
    """Add this file's commands and their options."""
    parser = subparsers.add_parser(
        "grade",
        help="run students' notebooks, and write their marks as CSV",
        description="Runs every notebook in DIR, its folders and its zip files, and writes a mark "
        "for each exercise. Each runs under bubblewrap, with no network and none of your files.",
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
    parser.add_argument(
        "--no-sandbox", action="store_true", help="run the students' code with your rights"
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
    from pynq_driver.teach.exercises import load_exercises
    from pynq_driver.teach.grading import marks, sandbox, submissions

    found = submissions.find_submissions(directory, [Path(args.out), *args.exercises])
    if not found:
        raise InvalidArgument(f"{directory} holds no notebook")
    load_exercises(args.exercises)
    confinement = [] if args.no_sandbox else sandbox.sandbox(directory, args.exercises)
    graded = [marks.Marks(submission.name) for submission in found]

    # The marks are saved before any work, and after each notebook, so that not even a power cut
    # loses one. They go to a draft if the output is a stream, or holds an earlier run's marks.
    in_place = output.is_file and not holds_data(args.out)
    saved_in = args.out if in_place else _new_draft()
    so_far = Output(saved_in, replace=True)

    def save(to: Output) -> None:
        to.write(as_csv(marks.table(graded)))

    save(output if in_place else so_far)  # `output` refuses a file that has appeared since.
    print(f"Grading {len(found)} files. The marks so far are in {saved_in}.", file=sys.stderr)
    try:
        with tidy_on_sigterm():
            for row, submission in enumerate(found):
                graded[row] = marks.grade(submission, args.exercises, args.timeout, confinement)
                save(so_far)
                correct = sum(map(bool, graded[row].verdicts.values()))
                progress = f"{submission.name!r}: {graded[row].status}, {correct} correct"
                print(progress, file=sys.stderr, flush=True)
        if not in_place:
            save(output)
    except OSError:
        print("Grading cannot go on, so here are the marks:", file=sys.stderr)
        sys.stderr.buffer.write(as_csv(marks.table(graded)))
        raise
    if not in_place:
        os.remove(saved_in)
    return Status.DONE


def _new_draft() -> str:
    """Make a file that outlasts a reboot, which one in /tmp may not."""
    from platformdirs import user_state_path

    folder = user_state_path("pynq-ecc", appauthor=False) / "unfinished-marks"
    folder.mkdir(0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=folder, suffix=".csv", delete=False) as draft:
        return draft.name
