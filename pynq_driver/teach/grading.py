"""Runs students' notebooks, each in a kernel of its own, and collects the verdicts."""

import json
import queue
import re
import runpy
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from pynq_driver.errors import Error, InvalidArgument
from pynq_driver.teach.exercises import JUDGES, LISTENERS, Verdict, in_course_order
from pynq_driver.teach.extra import require

_MOST_BYTES = 100_000_000
_START_SECONDS = 300
_LONGEST_REMARK = 300


@dataclass
class Marks:
    """What one notebook achieved."""

    status: str = "finished"
    """Or "timed out", "crashed" or "unreadable"."""
    exercises: set[str] = field(default_factory=set)
    """Those that its code names, whether or not it reached them."""
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    """The last one of each exercise."""
    problems: list[str] = field(default_factory=list)


def find_notebooks(directory: Path) -> list[Path]:
    """The notebooks in a folder and below it, without hidden ones such as Jupyter's checkpoints."""
    return [
        path
        for path in sorted(directory.rglob("*"))
        if path.suffix.lower() == ".ipynb" and path.is_file()
        if not any(part.startswith(".") for part in path.relative_to(directory).parts)
    ]


def load_exercises(files: Sequence[Path]) -> None:
    """Run a lecturer's files, which register their judges with `teach.exercise`."""
    for file in files:
        before = dict(JUDGES)
        try:
            runpy.run_path(str(file))
        except (Exception, SystemExit) as error:
            raise InvalidArgument(f"{file} fails with {type(error).__name__}: {error}") from error
        if before == JUDGES:
            raise InvalidArgument(f"{file} has no judge: decorate one with @teach.exercise(...)")


def record_verdicts(log: str, files: Sequence[str]) -> None:
    """In a student's kernel: write each verdict out at once, so that a crash loses none."""

    def record(verdict: Verdict) -> None:
        with open(log, "a", encoding="utf-8") as file:
            print(json.dumps(asdict(verdict)), file=file)

    load_exercises([Path(file) for file in files])
    LISTENERS.append(record)


def grade(notebook: Path, exercise_files: Sequence[Path], seconds: float) -> Marks:
    """Run every cell, going on after errors, for at most `seconds`. Stored outputs are ignored."""
    try:
        cells = _code_cells(notebook)
    except (OSError, ValueError, LookupError, TypeError, RecursionError) as error:
        return Marks("unreadable", problems=[f"it is no notebook ({type(error).__name__})"])
    named = re.findall(r"""(?:check|hand_in)\(\s*["'](.+?)["']""", "\n".join(cells))
    marks = Marks(exercises=set(named) & set(JUDGES))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        log, folder = Path(scratch, "verdicts"), Path(scratch, "work")
        log.touch()
        folder.mkdir()
        arguments = str(log), [str(file.resolve()) for file in exercise_files]
        prelude = f"__import__({__name__!r}, fromlist='*').record_verdicts{arguments!r}"
        with _kernel(folder) as run:
            if problem := run(prelude, time.monotonic() + _START_SECONDS):
                raise Error(f"Jupyter's kernel could not load the judges: {problem}")
            _run_cells(run, cells, time.monotonic() + seconds, marks)
        marks.verdicts = {each.exercise: each for each in _logged(log) if each.exercise in JUDGES}
    marks.exercises |= set(marks.verdicts)
    return marks


def table(graded: dict[str, Marks]) -> list[list[str | int]]:
    """A heading and a row for each notebook. A lesson that it did not take up is left blank."""
    lessons = {name: set(map(_lesson, marks.exercises)) for name, marks in graded.items()}
    taken = set().union(*lessons.values())
    numbers = sorted((each for each in JUDGES if _lesson(each) in taken), key=in_course_order)
    # A spreadsheet would take a bare 2.1 for a number or a date.
    headings = [f"exercise {each}" for each in numbers]
    rows: list[list[str | int]] = [["notebook", "status", *headings, "total", "remarks"]]
    for name, marks in graded.items():
        points: list[str | int] = [
            int(bool(marks.verdicts.get(each))) if _lesson(each) in lessons[name] else ""
            for each in numbers
        ]
        wrong = (each for each in marks.verdicts.values() if each.state == "wrong")
        remarks = [f"In {each.exercise}: {each.message.partition(' Hint: ')[0]}" for each in wrong]
        text = " | ".join(each[:_LONGEST_REMARK] for each in (*remarks, *marks.problems))
        rows.append([name, marks.status, *points, points.count(1), text])
    return rows


def _lesson(number: str) -> str:
    return number.partition(".")[0]


def _code_cells(notebook: Path) -> list[str]:
    if notebook.stat().st_size > _MOST_BYTES:
        raise ValueError
    cells = json.loads(notebook.read_bytes())["cells"]
    return ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]


def _logged(log: Path) -> Iterator[Verdict]:
    """A kernel that is killed may leave half a line."""
    for line in log.read_text("utf-8", "replace").splitlines() if log.is_file() else ():
        try:
            fields = json.loads(line)
            yield Verdict(*(str(fields[name]) for name in ("exercise", "state", "message")))
        except (ValueError, LookupError, TypeError):
            continue


def _run_cells(run: Any, cells: list[str], deadline: float, marks: Marks) -> None:
    for number, cell in enumerate(cells, 1):
        try:
            problem = run(cell, deadline)
        except _Stopped as stop:
            marks.status = str(stop)
            marks.problems.append(f"it {stop} in code cell {number}")
            return
        if problem:
            marks.problems.append(f"code cell {number} raised {problem}")


class _Stopped(Error):
    """The kernel will run no further cell. The message is the notebook's status."""


@contextmanager
def _kernel(folder: Path) -> Iterator[Any]:
    """A function that runs code until a deadline, and gives the name of what it raised, if any."""
    # With no folders to search, the only kernel is this Python's own.
    specifications = require("jupyter_client.kernelspec").KernelSpecManager(kernel_dirs=[])
    manager = require("jupyter_client").KernelManager(kernel_spec_manager=specifications)
    silent = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    manager.start_kernel(cwd=str(folder), **silent)
    client = manager.client()

    def run(code: str, deadline: float) -> str:
        client.execute(code, allow_stdin=False, stop_on_error=False, store_history=False)
        while time.monotonic() < deadline:
            try:
                return client.get_shell_msg(timeout=0.2)["content"].get("ename", "")
            except queue.Empty:
                if not manager.is_alive():
                    raise _Stopped("crashed") from None
        raise _Stopped("timed out")

    try:
        # Nothing listens to the outputs, so a flood of them costs nothing here.
        client.start_channels(iopub=False, stdin=False, hb=False, control=False)
        yield run
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
