"""`pynq-ecc grade` marks what the students' code does, whatever else it does."""

import csv
from unittest import mock

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

from pynq_driver import teach
from pynq_driver.cli import main
from pynq_driver.teach.exercises import JUDGES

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


def test_a_notebook_that_hangs_keeps_the_marks_that_it_had(tmp_path):
    write(tmp_path / "hang.ipynb", RIGHT, "while True: print('more')", ALSO_RIGHT)
    row = graded(tmp_path, "--timeout", "4")["hang.ipynb"]
    assert [row[each] for each in ("status", "2.1", "2.2")] == ["timed out", "0", "1"]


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


def test_a_student_without_the_judge_can_hand_in():
    assert teach.hand_in("A.1", ...).state == "unanswered"
    assert teach.hand_in("A.1", 5).state == "handed in"
    assert teach.hand_in("2.2", (4, 16)).state == "correct"
