"""The stepper's buttons, in real JupyterLab."""

import sys

import nbformat
import pytest

from scripts.notebook_outputs import NOTEBOOKS
from tests.teach import lab
from tests.teach.lab import expect

pytestmark = pytest.mark.full


def test_a_click_issues_one_bundle(tmp_path):
    notebook = nbformat.read(NOTEBOOKS / "03_inside_the_processor.ipynb", 4)
    last = next(at for at, cell in enumerate(notebook.cells) if "explore_steps" in cell.source)
    notebook.cells = [cell for cell in notebook.cells[: last + 1] if cell.cell_type == "code"]
    notebook.cells[0].source = notebook.cells[0].source.replace('"best"', '"model"')
    nbformat.write(notebook, tmp_path / "steps.ipynb")
    with lab.opened(sys.executable, tmp_path, "steps.ipynb") as page:
        lab.run_all(page)
        page.get_by_role("button", name="Step", exact=True).click()
        expect(page.get_by_text("Next is bundle 6")).to_be_visible()
        for _ in range(2):
            page.get_by_role("button", name="Back", exact=True).click()
        expect(page.locator("mark:visible")).to_contain_text("MUL xy, x, y")
