"""Every notebook, from top to bottom, and as it is committed."""

import random
import re
import symtable
from collections import Counter

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from scripts.notebook_outputs import (
    NOTEBOOKS,
    PROGRESS,
    README_PICTURE,
    WIDGET_VIEW,
    execute,
    notebook_paths,
    readme_picture,
)
from tests.teach import laptop

MOST_BYTES = 500_000
QUICK_ON_RTL = ("01",)
QUICK_ON_A_LAPTOP = ("02",)
SOLUTION = re.compile(r"^## Exercise (\S+)$.*?^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)

# What each must still show, whatever the back end and the core's timing.
LESSONS = {
    "03": [r"\(46, 46\)", r": 11\ndistance \d+: 12"],
    "07": [
        "read:    1011001001110101\nthe key: 1011001001110101",
        r"(key \d+: .* found\n){6}",
        r"key \d+: ([\d,]+) cycles, read as (\d+), wrong\n"
        r"(key \d+: \1 cycles, read as \2, wrong\n){5}",
        "a branch depends on bit",
    ],
    "08": ["says: Common Name: Eve\nRefused", r"(?s)(Refused: the signature does not match.*){2}"],
    "09": ["negative: True", r"(y = 8185, in \d+ cycles\n.*){2}curve: True"],
    "10": [
        r"(?s)guess is 45685, which is the key.*are the same: True.*guess is \d+, which is wrong"
    ],
    "12": ["The faulty signature gives 45685", "Wrong signatures that got out: 0"],
}
LESSONS_OF_AMARANTH = {
    "03": ["<Plot: a waveform>"],
    "09": ["passes all 103 cases", r"fails on MUL.*hardware gives", "Mersenne   on amaranth"],
}
NATURAL_NAMES = re.compile(
    r"[A-Za-z]\d?|(private_|public_)?keys?|public|signatures?|messages?|points?|curve|program"
    r"|source|result|total|values?|cycles|token|slope|digits?|bits?|fold|unit|run|table|pair"
)
"""What a student is likely to call a variable, and so to overwrite."""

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


def solved_copy(path):
    notebook = nbformat.read(path, 4)
    solutions = dict(SOLUTION.findall(solutions_of(path)))
    for number, cell in exercises(notebook).items():
        cell.source = solutions[number]
    return notebook


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def run(path, *, solved, prelude=None, environment=None, again=lambda cells: []):
    """With a prelude, it runs as on a laptop. `again` picks cells to run after the last one."""
    notebook = solved_copy(path) if solved else nbformat.read(path, 4)
    numbers, firsts = list(exercises(notebook)), again(code_cells(notebook))
    seconds = [new_code_cell(cell.source) for cell in firsts]
    whole = new_notebook()
    whole.cells += [new_code_cell(prelude or ""), *notebook.cells, *seconds]
    execute(whole, laptop.ENVIRONMENT if prelude else environment)

    verdict = "correct" if solved else "not answered yet"
    assert verdicts(notebook) == dict.fromkeys(numbers, verdict), shown(notebook)
    assert not missing(LESSONS, path, notebook), shown(notebook)
    in_red = [each.text for each in outputs(whole) if each.get("name") == "stderr"]
    assert not [text for text in in_red if not text.startswith("pynq-ecc is computing in software")]
    for first, second in zip(firsts, seconds, strict=True):
        assert repeatable(second) == repeatable(first), first.source
    return notebook


def repeatable(cell):
    """What a cell shows, less what a new key or mask, the clock or a first loading changes."""
    text = PROGRESS.sub("", shown(new_notebook(cells=[cell])))
    text = re.sub(r"\d+, which is wrong", "wrong", text)
    return re.sub(r"[0-9a-f]{40,}|(bus_calls|seconds|loaded_words)=[^,]*|\s", "", text)


def quick_ones_backwards(cells):
    return [cell for cell in reversed(cells) if "slow" not in cell.metadata.get("tags", [])]


def all_in_any_order(cells):
    """In the second pass backwards, each cell meets values made from keys that are now replaced."""
    return [*reversed(cells), *reversed(cells), *random.Random(0).sample(cells, len(cells))]


def missing(lessons, path, notebook):
    text = shown(notebook).replace("\n\n", "\n")
    return [each for each in lessons.get(path.stem[:2], ()) if not re.search(each, text)]


def names_of(cell):
    """The notebook's names that a cell binds, and those that it needs from other cells."""
    top = symtable.symtable(cell.source, "cell", "exec")
    bound = {each.get_name() for each in top.get_symbols() if each.is_local()}
    used, scopes = set(), [top]
    for scope in scopes:
        scopes += scope.get_children()
        used |= {each.get_name() for each in scope.get_symbols() if each.is_global()}
    return bound, used - bound


def asks_for_best(path):
    return 'connect("best"' in code_cells(nbformat.read(path, 4))[0].source


def solutions_of(path):
    return (NOTEBOOKS / "solutions" / f"{path.stem}.md").read_text("utf-8")


def every_notebook_with_long_ones(is_long):
    paths = [
        pytest.param(path, marks=[pytest.mark.full] * is_long(path.stem[:2]), id=path.stem)
        for path in notebook_paths()
    ]
    return pytest.mark.parametrize("path", paths)


@every_notebook_with_long_ones(lambda number: number not in QUICK_ON_RTL)
@pytest.mark.parametrize("solved", [False, pytest.param(True, marks=pytest.mark.full)])
def test_with_verilator(rtl, path, solved):
    notebook = run(path, solved=solved)
    assert ("Device on rtl" in shown(notebook)) == asks_for_best(path)
    assert not missing(LESSONS_OF_AMARANTH, path, notebook)
    assert pictures(notebook) >= pictures(nbformat.read(path, 4))


@every_notebook_with_long_ones(lambda number: number not in QUICK_ON_A_LAPTOP)
@pytest.mark.parametrize(
    "again", [quick_ones_backwards, pytest.param(all_in_any_order, marks=pytest.mark.full)]
)
def test_on_a_laptop_its_cells_can_be_run_again_in_any_order(path, again):
    notebook = run(path, solved=True, prelude=laptop.prelude(), again=again)
    assert "Device on model" in shown(notebook)
    assert "Device on rtl" not in shown(notebook)
    assert not missing(LESSONS_OF_AMARANTH, path, notebook)
    assert pictures(notebook) >= pictures(nbformat.read(path, 4))


@every_notebook
def test_no_cell_and_no_natural_answer_overwrites_what_another_cell_needs(path):
    notebook = solved_copy(path)
    names = [names_of(cell) for cell in code_cells(notebook)]
    binders = Counter(name for bound, _ in names for name in bound)
    shared = {name for _, needed in names for name in needed if name in binders}
    assert [name for name in shared if binders[name] > 1 or NATURAL_NAMES.fullmatch(name)] == []
    assert "device = teach.connect(" in code_cells(notebook)[0].source
    assert not any(re.search(r"^device\.close", cell.source, re.M) for cell in code_cells(notebook))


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
    code = code_cells(notebook)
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


def test_a_mistake_gets_a_short_message_and_progress_is_no_error():
    mistakes = [
        'ecc.assemble("MULL z, x, x")',
        'def attempt():\n    ecc.connect("model").generate_key("P-257")\nattempt()',
        "@ecc.program(23)\ndef branching(x):\n    print(x * x)\n    return x if x else 1",
        "cores.check_unit(cores.LazyAdder(1), 24, core=cores.toy_core())",
        "dataclasses.replace(cores.toy_core(), registers=7)",
    ]
    last = 'with progress("Working"):\n    import traceback; traceback.print_last(file=sys.stdout)'
    first = (
        "import dataclasses, sys, pynq_driver as ecc\n"
        "from pynq_driver import cores\nfrom overlay.tools import progress"
    )
    cells = [new_code_cell(each, metadata={"tags": ["raises-exception"]}) for each in mistakes]
    notebook = new_notebook(cells=[new_code_cell(first), *cells, new_code_cell(last)])
    execute(notebook)
    for cell in notebook.cells[1:-1]:
        error = cell.outputs[-1]
        assert error.evalue in error.traceback[0] and 3 <= len(error.traceback) <= 4
        assert error.traceback[-2].partition(": ")[2] in cell.source
    assert "Node" not in shown(notebook)
    (printed,) = notebook.cells[-1].outputs
    assert printed.name == "stdout" and "__post_init__" in printed.text
