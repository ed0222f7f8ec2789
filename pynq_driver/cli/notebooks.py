"""`notebooks`: a student's own copy of the notebooks, and JupyterLab on it."""

import argparse
from collections.abc import Iterator
from importlib import resources
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pynq_driver.cli.outputs import Output
from pynq_driver.cli.status import Status
from pynq_driver.errors import Error, InvalidArgument

_FOR_JUPYTER = ("jupyterlab", "ipywidgets", "matplotlib")


def add_parser(subparsers: Any) -> None:
    """Add this file's commands and their options."""
    parser = subparsers.add_parser("notebooks", help="copy the notebooks into a directory")
    parser.add_argument("directory", metavar="DIR", help="a file that is there is never replaced")
    parser.add_argument("--open", action="store_true", help="then start JupyterLab there")
    parser.add_argument("--solutions", action="store_true", help="copy the solutions too")
    parser.set_defaults(run=_notebooks)


def _notebooks(args: argparse.Namespace) -> int:
    directory = Path(args.directory).expanduser()
    if directory.exists() and not directory.is_dir():
        raise InvalidArgument(f"{directory} is not a directory")
    for name, content in _shipped(args.solutions):
        print(f"{directory / name}: {_copy(content, directory / name)}", flush=True)
    if args.open:
        _open(directory)
    return Status.DONE


def _shipped(solutions: bool) -> Iterator[tuple[Path, bytes]]:
    package = resources.files("pynq_driver.notebooks")
    for folder, suffix in [("", ".ipynb"), *[("solutions", ".md")] * solutions]:
        for file in sorted((package / folder).iterdir(), key=lambda file: file.name):
            if file.name.endswith(suffix):
                yield Path(folder, file.name), file.read_bytes()


def _copy(content: bytes, target: Path) -> str:
    if target.exists() or target.is_symlink():
        same = target.is_file() and target.read_bytes() == content
        return "already there" if same else "kept, as yours differs; rename it to get a fresh one"
    target.parent.mkdir(parents=True, exist_ok=True)
    Output(str(target), replace=False).write(content)
    return "copied"


def _open(directory: Path) -> None:
    if missing := [name for name in _FOR_JUPYTER if find_spec(name) is None]:
        raise Error(
            f"--open needs {', '.join(missing)}: install pynq-ecc with its `notebooks` extra"
        )
    from jupyterlab.labapp import LabApp

    # PYNQ needs root. The server still listens on localhost alone, and asks for its token.
    LabApp.launch_instance([f"--ServerApp.root_dir={directory.resolve()}", "--allow-root"])
