"""`pynq-ecc grade` marks what the students' code does, whatever else it does."""

import csv
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import zipfile
from pathlib import Path
from unittest import mock

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

from pynq_driver import teach
from pynq_driver.cli import main
from pynq_driver.teach.exercises import JUDGES
from pynq_driver.teach.grading import marks
from tests.commands.processes import ENVIRONMENT

RIGHT = 'teach.check("2.2", (4, 16))'
ALSO_RIGHT = 'teach.check("2.1", [(8, 8), (8, 15)])'
OWN = """
from pynq_driver import teach

@teach.exercise("A.1")
def inverse(function):
    teach.expect(teach.call(function, 9), 18, "9")
"""


@pytest.fixture(autouse=True)
def forget_the_lecturers_judges():
    with mock.patch.dict(JUDGES):
        yield


def write(path, *sources, claimed=""):
    cells = [new_code_cell(each) for each in ("from pynq_driver import teach", *sources)]
    cells[0].outputs = [new_output("stream", text=claimed)]
    path.parent.mkdir(exist_ok=True)
    nbformat.write(new_notebook(cells=cells), path)


def graded(folder, *options):
    out = folder / "marks.csv"
    assert main(["grade", str(folder), "--out", str(out), *options]) == 0
    return rows_of(out)


def rows_of(out):
    with out.open(encoding="utf-8", newline="") as file:
        rows = csv.DictReader(file)
        rows.fieldnames = [name.removeprefix("exercise ") for name in rows.fieldnames]
        return {row["notebook"]: row for row in rows}


def test_each_exercise_gets_its_mark_and_no_notebook_spoils_another(tmp_path):
    (own := tmp_path / "own.py").write_text(OWN)
    write(tmp_path / "a crash.ipynb", RIGHT, "import os; os._exit(3)", ALSO_RIGHT)
    write(
        tmp_path / "zoë" / "work.ipynb",
        "1 / 0",
        "input()",
        RIGHT,
        'teach.check("2.4", 2); print("Exercise 2.4: correct.")',
        'teach.hand_in("A.1", lambda x: pow(x, -1, 23))',
        claimed="Exercise 2.1: correct.",
    )
    (tmp_path / "=1+1.ipynb").write_text("{ cut short")
    write(tmp_path / ".ipynb_checkpoints" / "old.ipynb", RIGHT)

    rows = graded(tmp_path, "--exercises", str(own))
    columns = ("status", "2.1", "2.2", "2.3", "2.4", "A.1", "total")
    assert {name: [row[each] for each in columns] for name, row in rows.items()} == {
        "'=1+1.ipynb": ["unreadable", "", "", "", "", "", "0"],
        "a crash.ipynb": ["crashed", "0", "1", "0", "0", "", "1"],
        "zoë/work.ipynb": ["finished", "0", "1", "0", "0", "1", "2"],
    }
    remarks = rows["zoë/work.ipynb"]["remarks"]
    assert "2G is (10, 18)" in remarks and "code cell 2 raised ZeroDivisionError" in remarks


@pytest.mark.full
def test_a_notebook_that_hangs_keeps_the_marks_that_it_had(tmp_path):
    write(tmp_path / "hang.ipynb", RIGHT, "while True: print('more')", ALSO_RIGHT)
    row = graded(tmp_path, "--timeout", "3")["hang.ipynb"]
    assert [row[each] for each in ("status", "2.1", "2.2")] == ["timed out", "0", "1"]


def test_every_student_and_file_has_a_row(tmp_path):
    cells = ["from pynq_driver import teach", f"%matplotlib inline\n{RIGHT}  # \ud83d"]
    notebook = json.dumps({"cells": [{"cell_type": "code", "source": each} for each in cells]})
    for student in ("json", "nothing", "zip", "zip/__MACOSX"):
        (tmp_path / student).mkdir()
    (tmp_path / "json" / "work.ipynb.json").write_text('{"cells": []}', "utf-8-sig")
    with zipfile.ZipFile(tmp_path / "zip" / "work.ZIP", "w") as archive:
        for name in ("a.ipynb", "__MACOSX/._a.ipynb", ".ipynb_checkpoints/a.ipynb"):
            archive.writestr(name, notebook)
        archive.writestr("notes\x1b.pdf", "%PDF")
    (tmp_path / "cut.zip").write_bytes(b"PK")
    (tmp_path / "zip" / ".hidden").mkdir()
    (tmp_path / "zip" / ".hidden" / ".work.zip").write_bytes(b"PK")
    os.mkfifo(tmp_path / "pipe.ipynb")

    rows = graded(tmp_path)
    assert {name: (row["status"], row["total"]) for name, row in rows.items()} == {
        "cut.zip": ("unreadable", "0"),
        "json/work.ipynb.json": ("finished", "0"),
        "nothing/": ("unreadable", "0"),
        "pipe.ipynb": ("unreadable", "0"),
        "zip/.hidden/.work.zip": ("unreadable", "0"),
        "zip/work.ZIP/a.ipynb": ("finished", "1"),
        "zip/work.ZIP/notes\\x1b.pdf": ("unreadable", "0"),
    }
    assert [name for name, row in rows.items() if not row["remarks"]] == ["zip/work.ZIP/a.ipynb"]


def interrupted(folder, ending, *options):
    """The file that `grade` names, once it is seen to hold the one mark that was finished."""
    write(folder / "class" / "a.ipynb", RIGHT)
    write(folder / "class" / "b.ipynb", "import time; time.sleep(600)")
    command = [sys.executable, "-m", "pynq_driver", "grade", folder / "class", *options]
    environment = ENVIRONMENT | {"XDG_STATE_HOME": str(folder / "state")}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        saved = Path(next(process.stderr).partition(" are in ")[2].removesuffix(".\n"))
        assert any("a.ipynb" in line for line in process.stderr)
        process.send_signal(ending)
    assert process.returncode != 0
    totals = [(row["status"], row["total"]) for row in rows_of(saved).values()]
    assert totals == [("finished", "1"), ("not graded", "")]
    return saved


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=lambda each: each.name)
def test_an_interruption_loses_no_finished_mark(tmp_path, ending):
    assert interrupted(tmp_path, ending, "--out", tmp_path / "out") == tmp_path / "out"


def test_marks_for_standard_output_outlast_a_kill(tmp_path):
    assert interrupted(tmp_path, signal.SIGKILL).is_relative_to(tmp_path / "state")


def test_marks_for_standard_output_outlast_a_full_disk(tmp_path):
    write(tmp_path / "class" / "a.ipynb", RIGHT)
    command = [sys.executable, "-m", "pynq_driver", "grade", tmp_path / "class"]
    environment = ENVIRONMENT | {"XDG_STATE_HOME": str(tmp_path)}
    with open("/dev/full", "wb") as full:
        assert subprocess.run(command, env=environment, stdout=full).returncode != 0
    assert [rows_of(draft)["a.ipynb"]["total"] for draft in tmp_path.rglob("*.csv")] == ["1"]


def test_an_earlier_runs_marks_stay_until_the_new_ones_are_complete(tmp_path, monkeypatch):
    (out := tmp_path / "marks.csv").write_text("the first run's marks")
    draft = interrupted(tmp_path, signal.SIGINT, "--out", out, "--force")
    assert out.read_text() == "the first run's marks"

    (tmp_path / "class" / "b.ipynb").unlink()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    assert main(["grade", str(tmp_path / "class"), "--out", str(out), "--force"]) == 0
    assert rows_of(out)["a.ipynb"]["total"] == "1"
    assert list(draft.parent.iterdir()) == [draft]


def test_an_endless_partial_costs_only_its_own_exercise(tmp_path):
    endless = "def spin(_, k):\n    while True: pass\nfrom functools import partial"
    write(tmp_path / "a.ipynb", endless, 'teach.check("4.1", partial(spin, 0))', RIGHT)
    row = graded(tmp_path, "--timeout", "60")["a.ipynb"]
    assert [row[each] for each in ("status", "4.1", "2.2")] == ["finished", "0", "1"]


def test_marks_that_cannot_be_written_are_printed(tmp_path, monkeypatch, capsys):
    def grade(submission, *_):
        shutil.rmtree(tmp_path / "out")
        return marks.Marks(submission.name, "finished", {"2.2"})

    write(tmp_path / "class" / "a.ipynb", RIGHT)
    (tmp_path / "out").mkdir()
    monkeypatch.setattr(marks, "grade", grade)
    assert main(["grade", str(tmp_path / "class"), "--out", str(tmp_path / "out" / "marks")]) == 2
    assert "a.ipynb,finished,0" in capsys.readouterr().err


@pytest.mark.parametrize("options", [[], ["--no-sandbox"]], ids=["sandbox", "no sandbox"])
def test_only_without_the_sandbox_does_a_notebook_reach_anything(tmp_path, monkeypatch, options):
    (private := tmp_path / "private").write_text("the exam")
    monkeypatch.setenv("LECTURERS_TOKEN", "secret")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        attempts = [
            f"open({str(private)!r}).read()",
            f"open({str(private)!r}, 'r+').write('the past')",
            f"open({str(tmp_path / 'class' / 'a.ipynb')!r}).read()",
            f"import socket; socket.create_connection({listener.getsockname()!r})",
            "import os; os.environ['LECTURERS_TOKEN']",
        ]
        write(tmp_path / "class" / "a.ipynb", *attempts, "open('own', 'w')", RIGHT)
        row = graded(tmp_path / "class", *options)["a.ipynb"]
    assert row["total"] == "1"
    assert row["remarks"].count("raised") == (0 if options else len(attempts))
    assert private.read_text() == ("the past" if options else "the exam")


def test_without_bubblewrap_nothing_runs(tmp_path, monkeypatch, capsys):
    write(tmp_path / "a.ipynb", f"open({str(tmp_path / 'ran')!r}, 'w')")
    monkeypatch.setenv("PATH", "")
    assert main(["grade", str(tmp_path)]) == 3
    assert "--no-sandbox" in capsys.readouterr().err and not (tmp_path / "ran").exists()


def test_bad_input_is_refused_before_anything_runs(tmp_path, capsys):
    def refusal(*options):
        assert main(["grade", str(tmp_path), *map(str, options)]) == 2
        return capsys.readouterr().err

    assert "holds no notebook" in refusal()
    write(tmp_path / "a.ipynb", RIGHT)
    assert "more than 0" in refusal("--timeout", "0")
    (own := tmp_path / "own.py").write_text("import sys; sys.exit(0)")
    assert "SystemExit" in refusal("--exercises", own)
    own.write_text("")
    assert "has no judge" in refusal("--exercises", own)
    own.write_text("last term's marks")
    assert "--force" in refusal("--out", own)
    assert "a.ipynb" not in refusal("--out", tmp_path / "no folder" / "marks.csv")


def test_a_student_without_the_judge_can_hand_in():
    assert teach.hand_in("A.1", ...).state == "unanswered"
    assert teach.hand_in("A.1", 5).state == "handed in"
    assert teach.hand_in("2.2", (4, 16)).state == "correct"
