"""What a class handed in: one submission for each file, whether or not it is a notebook."""

import json
import zipfile
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

_MOST_BYTES = 100_000_000
_MOST_FILES_IN_A_ZIP = 1000
_CLUTTER = {".ipynb_checkpoints", ".virtual_documents", ".git", ".venv", ".DS_Store", "__MACOSX"}


@dataclass(frozen=True)
class Submission:
    """A file or an empty folder, with its code cells or the reason why it has none."""

    name: str
    cells: tuple[str, ...] = ()
    problem: str = ""


def find_submissions(directory: Path, own_files: Collection[Path]) -> list[Submission]:
    """Read everything in a folder and below it, except the lecturer's `own_files`."""
    skipped = {path.resolve() for path in own_files}

    def walk(path: Path) -> Iterator[Submission]:
        name = path.relative_to(directory).as_posix()
        try:
            if path.is_file():
                yield from _from_file(path, name) if path.resolve() not in skipped else ()
            elif path.is_dir() and not path.is_symlink():
                yield from inside(path) or [Submission(f"{name}/", problem="the folder is empty")]
            else:
                yield Submission(name, problem="it is neither a file nor a real folder")
        except OSError as error:
            yield Submission(name, problem=f"it cannot be read: {error.strerror}")

    def inside(folder: Path) -> list[Submission]:
        paths = (path for path in sorted(folder.iterdir()) if not _is_clutter(path.name))
        return [submission for path in paths for submission in walk(path)]

    return inside(directory)


def _is_clutter(name: str) -> bool:
    """Whether Jupyter, git, Python or macOS put it there."""
    return name in _CLUTTER or name.startswith("._")


def _from_file(path: Path, name: str) -> list[Submission]:
    if path.suffix.lower() != ".zip":
        return [_read(name, lambda: path.open("rb"))]
    try:
        with zipfile.ZipFile(path) as archive:
            members = [
                member
                for member in archive.infolist()
                if not member.is_dir()
                and not any(map(_is_clutter, PurePosixPath(member.filename).parts))
            ]
            size = sum(member.file_size for member in members)
            if len(members) > _MOST_FILES_IN_A_ZIP or size > _MOST_BYTES:
                most = f"{_MOST_FILES_IN_A_ZIP:,} files or {_MOST_BYTES:,} bytes"
                return [Submission(name, problem=f"it holds more than {most}")]
            found = [_read(f"{name}/{m.filename}", partial(archive.open, m)) for m in members]
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        return [Submission(name, problem=f"it cannot be unpacked: {error}")]
    return found or [Submission(name, problem="the archive is empty")]


def _read(name: str, opened: Callable[[], AbstractContextManager[IO[bytes]]]) -> Submission:
    try:
        with opened() as file:
            data = file.read(_MOST_BYTES + 1)
    except Exception as error:  # Each of zipfile's decompressors has errors of its own.
        return Submission(name, problem=f"it cannot be read: {error}")
    if len(data) > _MOST_BYTES:
        return Submission(name, problem=f"it has more than {_MOST_BYTES:,} bytes")
    try:
        cells = json.loads(data)["cells"]
        sources = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return Submission(name, problem=f"its {len(data):,} bytes are not a notebook's JSON")
    # Half of a surrogate pair, as a cut emoji leaves, would stop Python from compiling its cell.
    return Submission(name, tuple(each.encode(errors="replace").decode() for each in sources))
