"""One submission's marks, and the table of a class's."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from pynq_driver.teach.exercises import JUDGES, Verdict, in_course_order
from pynq_driver.teach.grading import cells
from pynq_driver.teach.grading.submissions import Submission

_START_SECONDS = 300
_MOST_EVENT_BYTES = 10_000_000
_LONGEST_REMARK = 300
_MOST_REMARKS = 50


@dataclass
class Marks:
    """What one submission achieved."""

    name: str
    status: str = "not graded"
    """Or "finished", "timed out", "crashed" or "unreadable"."""
    exercises: set[str] = field(default_factory=set)
    """Those that its code names, whether or not it reached them."""
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    """The last one of each exercise."""
    problems: list[str] = field(default_factory=list)


def grade(
    submission: Submission, exercise_files: Sequence[Path], seconds: float, sandbox: Sequence[str]
) -> Marks:
    """Run a notebook for at most `seconds`, under the command `sandbox`, which may be empty."""
    if submission.problem:
        return Marks(submission.name, "unreadable", problems=[submission.problem])
    code = "\n".join(submission.cells)
    named = set(re.findall(r"""(?:check|hand_in)\(\s*["']([^"'\n]{1,100})["']""", code))
    request = {
        "cells": submission.cells,
        "exercise_files": [str(file.resolve()) for file in exercise_files],
    }
    with tempfile.TemporaryFile() as events:
        in_time = _run([*sandbox, sys.executable, "-m", cells.__name__], request, events, seconds)
        events.seek(0)
        marks = _marks(submission.name, events.read(_MOST_EVENT_BYTES), in_time)
    marks.exercises = (named & set(JUDGES)) | set(marks.verdicts)
    if unknown := sorted(named - set(JUDGES)):
        marks.problems.append(f"there is no judge for {', '.join(unknown)}: see --exercises")
    elif not marks.exercises:
        marks.problems.append("it checks no exercise")
    return marks


def _run(command: list[str], request: object, events: IO[bytes], seconds: float) -> bool:
    """Say whether the process ended in time. Its start, up to the first event, does not count."""
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        tempfile.TemporaryFile() as source,
    ):
        source.write(json.dumps(request).encode())
        source.seek(0)
        process = subprocess.Popen(
            command, stdin=source, stdout=events, stderr=events, cwd=folder, start_new_session=True
        )
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not os.fstat(events.fileno()).st_size and time.monotonic() < deadline:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(0.1)
                    break
            process.wait(seconds)
        except subprocess.TimeoutExpired:
            return False
        finally:
            if hasattr(os, "killpg"):  # Without a sandbox, this ends what the notebook started.
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.kill()
            process.wait()
    return True


def _marks(name: str, events: bytes, in_time: bool) -> Marks:
    marks, cell = Marks(name, "crashed" if in_time else "timed out"), None
    lines = events.decode(errors="replace").splitlines()
    for line in lines:
        # A process that is killed may leave half a line, and a notebook can write any.
        with suppress(ValueError, RecursionError):
            match json.loads(line):
                case {"cell": int(number)}:
                    cell = number
                case {"raised": str(error)}:
                    marks.problems.append(f"code cell {cell} raised {error}")
                case {"verdict": {"exercise": str(key), "state": str(state), "message": str(text)}}:
                    if key in JUDGES:
                        marks.verdicts[key] = Verdict(key, state, text)
                case {"finished": True}:
                    marks.status = "finished"
    if marks.status != "finished":
        where = f"in code cell {cell}" if cell else f"before its first cell: {''.join(lines[-1:])}"
        marks.problems.insert(0, f"it {marks.status} {where}")
    return marks


def table(graded: Sequence[Marks]) -> list[list[str | int]]:
    """A heading and a row for each submission. A lesson that it did not take up is left blank."""
    lessons = [set(map(_lesson, marks.exercises)) for marks in graded]
    taken = set().union(*lessons)
    numbers = sorted((each for each in JUDGES if _lesson(each) in taken), key=in_course_order)
    # A spreadsheet would take a bare 2.1 for a number or a date.
    headings = [f"exercise {each}" for each in numbers]
    rows: list[list[str | int]] = [["notebook", "status", *headings, "total", "remarks"]]
    for marks, its_lessons in zip(graded, lessons, strict=True):
        points: list[str | int] = [
            int(bool(marks.verdicts.get(each))) if _lesson(each) in its_lessons else ""
            for each in numbers
        ]
        total = "" if marks.status == "not graded" else points.count(1)
        rows.append([_printable(marks.name), marks.status, *points, total, _remarks(marks)])
    return rows


def _remarks(marks: Marks) -> str:
    wrong = (each for each in marks.verdicts.values() if each.state == "wrong")
    remarks = [f"In {each.exercise}: {each.message.partition(' Hint: ')[0]}" for each in wrong]
    kept = [*remarks, *marks.problems][:_MOST_REMARKS]
    return " | ".join(_printable(each[:_LONGEST_REMARK]) for each in kept)


def _printable(text: str) -> str:
    """Escape control characters, which a terminal would obey and Python 3.10's CSV may refuse."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def _lesson(number: str) -> str:
    return number.partition(".")[0]
