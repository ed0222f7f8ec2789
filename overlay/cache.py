"""Slow builds, kept on disk under the hash of what went into them."""

import hashlib
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import IO

from overlay.errors import ToolError


def cache_directory() -> Path:
    if chosen := os.environ.get("PYNQ_ECC_CACHE"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "pynq-ecc"


def package_version(name: str) -> str:
    """A tool's version, found without the cost of importing it."""
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        raise ToolError(f"the Python package {name} is needed: pip install {name}") from None


def cached(kind: str, inputs: Iterable[str], build: Callable[[Path], object]) -> Path:
    """The directory that `build` filled for these inputs, now or in an earlier process.

    It appears by one rename, so it is whole or absent. A second builder waits for the first.
    """
    digest = hashlib.sha256()
    for text in inputs:
        digest.update(hashlib.sha256(text.encode()).digest())
    entry = cache_directory() / kind / digest.hexdigest()[:32]
    try:
        if not entry.is_dir():
            _build_once(entry, build)
    except OSError as error:
        raise ToolError(
            f"cannot build in {entry.parent}: {error}. PYNQ_ECC_CACHE chooses another directory."
        ) from error
    return entry


def _build_once(entry: Path, build: Callable[[Path], object]) -> None:
    entry.parent.mkdir(parents=True, exist_ok=True)
    with entry.with_suffix(".lock").open("w") as lock, _holding(lock, entry.parent.name):
        if entry.is_dir():
            return
        for abandoned in entry.parent.glob(f"{entry.name}.*.partial"):
            shutil.rmtree(abandoned, ignore_errors=True)
        # A fresh name each time, since a killed build's compiler may still be writing.
        partial = Path(tempfile.mkdtemp(".partial", f"{entry.name}.", entry.parent))
        try:
            build(partial)
            partial.rename(entry)
        finally:
            shutil.rmtree(partial, ignore_errors=True)


@contextmanager
def _holding(lock: IO[str], kind: str) -> Iterator[None]:
    if sys.platform == "win32":
        yield  # no flock there, so one of two builds at once may fail
        return
    import fcntl

    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        print(f"Waiting for another build of the same {kind}", file=sys.stderr)
        fcntl.flock(lock, fcntl.LOCK_EX)
    try:
        yield
    finally:
        # Closing is not enough: the child of a fork would keep the lock.
        fcntl.flock(lock, fcntl.LOCK_UN)
