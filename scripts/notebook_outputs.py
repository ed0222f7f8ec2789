"""Runs the notebooks, and stores their outputs in them. `03 07` runs only those."""

import argparse
import base64
import os
import re
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

import nbclient
import nbformat
from nbformat import NotebookNode

NOTEBOOKS = Path(__file__).resolve().parents[1] / "notebooks"
README_PICTURE = NOTEBOOKS.parent / "docs" / "cores.png"
WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
PROGRESS = re.compile(r"^.* \.{3,} \d+ s\n|\r[^\n\r]*(?=\r)|\r", re.MULTILINE)
# A service of this machine would be taken for `best`, and numpy's idle threads would spin.
_ENVIRONMENT = {"PYNQ_ECC_SERVICE": "none", "OPENBLAS_NUM_THREADS": "1"}
_METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}


def notebook_paths() -> list[Path]:
    return sorted(NOTEBOOKS.glob("*.ipynb"))


def execute(notebook: NotebookNode, environment: Mapping[str, str] | None = None) -> None:
    """In a new kernel and an empty directory. The first error ends it."""
    with tempfile.TemporaryDirectory() as directory:
        client = nbclient.NotebookClient(
            notebook,
            kernel_name="python3",
            startup_timeout=600,
            record_timing=False,
            store_widget_state=False,
            resources={"metadata": {"path": directory}},
        )
        client.coalesce_streams = True
        client.execute(env={**os.environ, **_ENVIRONMENT, **(environment or {})})


def tidy(notebook: NotebookNode) -> None:
    """Leaves what reads well without a kernel: no progress bar, and a widget's still picture."""
    notebook.metadata = nbformat.from_dict(_METADATA)
    for cell in notebook.cells:
        cell.metadata = nbformat.from_dict(
            {"tags": tags} if (tags := cell.metadata.get("tags")) else {}
        )
        if cell.cell_type == "code":
            for output in cell.outputs:
                data = output.get("data", {})
                if "text" in output:
                    output.text = PROGRESS.sub("", output.text)
                elif "image/png" in data:
                    data.pop("text/html", None)
            cell.outputs = [output for output in cell.outputs if _is_kept(output)]


def _is_kept(output: NotebookNode) -> bool:
    is_empty = output.get("text") == ""
    return (
        output.get("name") != "stderr"
        and not is_empty
        and WIDGET_VIEW not in output.get("data", ())
    )


def readme_picture() -> bytes:
    """It is the first plot of the notebook on the cores, so that the two cannot differ."""
    cells = nbformat.read(NOTEBOOKS / "06_six_cores.ipynb", 4).cells
    shown = (output.get("data", {}) for cell in cells for output in cell.get("outputs", []))
    return base64.b64decode(next(data["image/png"] for data in shown if "image/png" in data))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="the start of a notebook's name")
    names = [Path(name).name for name in parser.parse_args().names]
    for name in names:
        if not any(path.name.startswith(name) for path in notebook_paths()):
            parser.error(f"no notebook's name starts with {name}")
    for path in notebook_paths():
        if path.name.startswith(tuple(names) or ""):
            print(path.name, end=": ", flush=True)
            before, notebook = sum(os.times()[2:4]), nbformat.read(path, 4)
            try:
                execute(notebook)
            except nbclient.exceptions.CellExecutionError as error:
                sys.exit(f"left as it was.\n{error}")
            tidy(notebook)
            path.write_bytes(f"{nbformat.writes(notebook)}\n".encode())
            seconds = sum(os.times()[2:4]) - before
            print(f"{seconds:.1f} CPU-seconds, {path.stat().st_size // 1000} kB")
    README_PICTURE.write_bytes(readme_picture())


if __name__ == "__main__":
    main()
