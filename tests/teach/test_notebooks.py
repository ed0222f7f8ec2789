"""Every notebook, from top to bottom, and as it is committed."""

import re

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from scripts.notebook_outputs import (
    NOTEBOOKS,
    README_PICTURE,
    WIDGET_VIEW,
    execute,
    notebook_paths,
    readme_picture,
)
from tests.teach import laptop

MOST_BYTES = 500_000
SOLUTION = re.compile(r"^## Exercise (\S+)$.*?^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)

# What each must still show, whatever the back end.
LESSONS = {
    "03": ["(46, 46)", "3 cycles apart: 11\n4 cycles apart: 12"],
    "07": [
        "read:    1011001001110101\nthe key: 1011001001110101",
        "read as 34350, found",
        "key 34350: 3,833 cycles, read as 131070, wrong",
        "a branch depends on bit",
    ],
    "09": ["negative: True", "y = 8185, in 343 cycles", "y = 8185, in 99 cycles", "curve: True"],
}
LESSONS_OF_AMARANTH = {
    "03": ["<Plot: a waveform>"],
    "09": ["103 cases passed", "It fails on 16381 * 16381", "Mersenne   on amaranth"],
}

every_notebook = pytest.mark.parametrize("path", notebook_paths(), ids=lambda path: path.stem)


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def shown(notebook):
    """All the text that its cells printed or showed."""
    return "\n".join(
        output.get("text") or output.get("data", {}).get("text/plain", "")
        for output in outputs(notebook)
    )


def pictures(notebook):
    return sum("image/png" in output.get("data", {}) for output in outputs(notebook))


def exercises(notebook):
    cells = [cell for cell in notebook.cells if "exercise" in cell.metadata.get("tags", [])]
    return {re.findall(r'teach\.check\(\s*"(.+?)"', cell.source)[-1]: cell for cell in cells}


def verdicts(notebook):
    return dict(re.findall(r"^Exercise (\S+): (.+?)\.", shown(notebook), re.MULTILINE))


def run(path, *, solved, prelude=None):
    """With a prelude, it runs as on a laptop."""
    notebook = nbformat.read(path, 4)
    cells = exercises(notebook)
    if solved:
        solutions = dict(SOLUTION.findall(solutions_of(path)))
        for number, cell in cells.items():
            cell.source = solutions[number]
    if prelude:
        notebook.cells.insert(0, new_code_cell(prelude))
    execute(notebook, laptop.ENVIRONMENT if prelude else None)
    verdict = "correct" if solved else "not answered yet"
    assert verdicts(notebook) == dict.fromkeys(cells, verdict), shown(notebook)
    assert not missing(LESSONS, path, notebook)
    return notebook


def missing(lessons, path, notebook):
    return [lesson for lesson in lessons.get(path.stem[:2], ()) if lesson not in shown(notebook)]


def solutions_of(path):
    return (NOTEBOOKS / "solutions" / f"{path.stem}.md").read_text("utf-8")


@every_notebook
@pytest.mark.parametrize("solved", [True, pytest.param(False, marks=pytest.mark.full)])
def test_with_verilator(rtl, path, solved):
    notebook = run(path, solved=solved)
    assert "Device on rtl" in shown(notebook)
    assert not missing(LESSONS_OF_AMARANTH, path, notebook)
    assert pictures(notebook) >= pictures(nbformat.read(path, 4))


@every_notebook
@pytest.mark.parametrize("solved", [False, pytest.param(True, marks=pytest.mark.full)])
def test_as_on_a_laptop(path, solved):
    notebook = run(path, solved=solved, prelude=laptop.prelude())
    assert "Device on model" in shown(notebook)
    assert "Device on rtl" not in shown(notebook)
    assert not missing(LESSONS_OF_AMARANTH, path, notebook)
    assert pictures(notebook) >= pictures(nbformat.read(path, 4))


@every_notebook
@pytest.mark.full
def test_without_amaranth_as_on_a_board(path):
    notebook = run(path, solved=True, prelude=laptop.prelude("amaranth", "gmpy2"))
    assert "Device on model" in shown(notebook)


@every_notebook
def test_it_reads_well_without_being_run(path):
    text = path.read_text("utf-8")
    notebook = nbformat.reads(text, 4)
    nbformat.validate(notebook)
    assert "**Aim.**" in notebook.cells[0].source
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    assert not [each for each in outputs(notebook) if "ename" in each or "stderr" in each.values()]

    for output in outputs(notebook):
        if output.get("data", {}).get("text/plain", "").startswith("<Plot"):
            assert "image/png" in output.data
    for cell in code:
        if re.search(r"^teach\.(plot|explore)_", cell.source, re.MULTILINE):
            assert any(
                {"image/png", "text/html"} & {*each.get("data", ())} for each in cell.outputs
            )

    assert len(text) < MOST_BYTES
    assert WIDGET_VIEW not in text
    of_a_machine = rf"{re.escape(str(NOTEBOOKS.parent))}/|/(home|root|tmp|Users)/|\d\d:\d\d:\d\d"
    assert not re.search(of_a_machine, shown(notebook))


@every_notebook
def test_each_exercise_is_blank_and_has_a_solution(path):
    notebook = nbformat.read(path, 4)
    numbers = list(exercises(notebook))
    assert numbers
    assert verdicts(notebook) == dict.fromkeys(numbers, "not answered yet")
    assert [number for number, _ in SOLUTION.findall(solutions_of(path))] == numbers


def test_the_readmes_picture_is_current():
    assert README_PICTURE.read_bytes() == readme_picture(), "run make notebook-outputs"


def test_interrupts_work_in_a_kernel(virtual):
    """A kernel keeps an event loop running."""
    cell = """
import pynq_driver as ecc
with ecc.connect("virtual", completion="interrupt") as device:
    key = device.generate_key("P-256")
    signatures = [key.sign(b"message"), await key.sign_async(b"message")]
    print(key.public_key().verify_many(signatures, [b"message"] * 2))
"""
    notebook = new_notebook(cells=[new_code_cell(cell)])
    execute(notebook)
    assert "[True, True]" in shown(notebook)
