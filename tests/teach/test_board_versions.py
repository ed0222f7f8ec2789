"""Notebooks and widgets under the old packages of a PYNQ 3 image, on this computer."""

import pytest

from scripts.notebook_outputs import notebook_paths
from tests.packaging.test_install import Environment, python_3_10  # noqa: F401 (a fixture)
from tests.teach import lab
from tests.teach.test_notebooks import SOLUTION, solutions_of

pytestmark = pytest.mark.full

PACKAGES = [
    *("numpy==1.21.5", "matplotlib==3.5.1", "pillow==9.0.1", "tqdm==4.64.0", "asn1crypto"),
    *("filelock", "platformdirs", "tabulate"),
    *("ipython==8.4.0", "ipykernel==6.15.1", "ipywidgets==7.7.1", "jupyterlab==3.4.8"),
    "jupyterlab-widgets==1.1.1",  # The later front ends serve only ipywidgets 8.
]
OLD_CRYPTOGRAPHY = ["cryptography==3.4.8", "pyjwt==2.3.0"]

RUN_NOTEBOOK = """
import sys, nbformat
from scripts.notebook_outputs import execute
notebook = nbformat.read(sys.argv[1], 4)
notebook.cells[-1:-1] = map(nbformat.v4.new_code_cell, sys.argv[2:])
execute(notebook)
for cell in notebook.cells:
    for output in cell.get("outputs", []):
        data = output.get("data", {})
        print(output.get("text") or data.get("text/plain"), *data)
"""


def test_with_the_boards_versions(python_3_10, pytestconfig, tmp_path):  # noqa: F811
    board = Environment(tmp_path, python_3_10)
    board.run("pip", "install", *PACKAGES)
    (packages,) = tmp_path.glob("venv/lib/*/site-packages")
    (packages / "checkout.pth").write_text(str(pytestconfig.rootpath))

    def run(path):
        solutions = dict(SOLUTION.findall(solutions_of(path)))
        shown = board.run("python", "-c", RUN_NOTEBOOK, path, *solutions.values())
        assert "Device on model" in shown and "Traceback" not in shown and "Warning" not in shown
        assert all(f"Exercise {number}: correct." in shown for number in solutions), shown
        for line in shown.splitlines():
            assert not line.startswith("<Plot") or "image/png" in line
        return shown

    for folder, drive in (("live", lab.drive_the_widgets), ("still", lab.read_without_running)):
        (tmp_path / folder).mkdir()
        drive(tmp_path / "venv" / "bin" / "python", tmp_path / folder)

    paths = {path.name[:2]: path for path in notebook_paths()}
    shown = {number: run(path) for number, path in paths.items()}
    assert "cryptography is missing" in shown["08"]
    board.run("pip", "install", *OLD_CRYPTOGRAPHY)
    assert "Signed by: software" in run(paths["01"])
    assert "PyJWT accepts it" in run(paths["08"])
