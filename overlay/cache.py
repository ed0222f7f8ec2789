"""Slow builds, kept on disk under the hash of what went into them.

A board reads the cache as it starts, so what only a build needs is imported when one is made.
"""

import hashlib
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from overlay.errors import CacheError, ToolError

MOST_BYTES = 2 << 30
"""After each build, the entries that were used longest ago are removed until the rest fit this."""

_NAME_DIGITS = 32
_SEAL = "sha256-v1"
"""The file in each entry that holds the hash of its other files. Its time is that of last use."""
_ADVICE = "PYNQ_ECC_CACHE chooses another directory"


def cache_directory() -> Path:
    """Where the cache is, whether or not it exists yet. Raises `CacheError` if there is no home."""
    if chosen := os.environ.get("PYNQ_ECC_CACHE"):
        return Path(chosen).absolute()
    from platformdirs import user_cache_path

    # Without a home, some releases raise, and others leave the ~ in place.
    with suppress(RuntimeError):
        if (directory := user_cache_path("pynq-ecc", appauthor=False)).is_absolute():
            return directory
    raise CacheError(f"there is no home directory to hold the cache: {_ADVICE}")


def package_version(name: str) -> str:
    """A tool's version, found without the cost of importing it."""
    from importlib import metadata

    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        raise ToolError(f"the Python package {name} is needed: pip install {name}") from None


def cached(kind: str, inputs: Iterable[str], build: Callable[[Path], object]) -> Path:
    """The directory that `build` filled for these inputs, now or in an earlier process.

    It appears by one rename, and is built again if any file in it has changed since. A second
    builder waits for the first. Raises `CacheError` if a build is needed and cannot be stored.
    """
    digest = hashlib.sha256()
    for text in inputs:
        digest.update(hashlib.sha256(text.encode()).digest())
    entry = cache_directory() / kind / digest.hexdigest()[:_NAME_DIGITS]
    if _is_intact(entry):
        with suppress(OSError):  # A cache that is only readable still serves.
            os.utime(entry / _SEAL)
        return entry
    try:
        _build_once(entry, build)
    except OSError as error:
        raise CacheError(f"cannot write the cache ({error}): {_ADVICE}") from error
    _prune(keep=entry)
    return entry


def _is_intact(entry: Path) -> bool:
    try:
        return (entry / _SEAL).read_bytes() == _seal(entry)
    except OSError:
        return False


def _seal(directory: Path) -> bytes:
    digest = hashlib.sha256()
    for path in sorted(_files(directory)):
        if path.name != _SEAL:
            digest.update(bytes(path.relative_to(directory)) + b"\0")
            digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest().encode()


def _files(directory: Path) -> Iterator[Path]:
    return (Path(folder, name) for folder, _, names in os.walk(directory) for name in names)


def _build_once(entry: Path, build: Callable[[Path], object]) -> None:
    entry.parent.mkdir(parents=True, exist_ok=True)
    with _locked(entry, wait=True):
        if _is_intact(entry):
            return
        _remove(entry)
        # A fresh name each time, since a killed build's compiler may still be writing.
        partial = entry.with_suffix(f".{os.urandom(4).hex()}.partial")
        partial.mkdir()
        try:
            build(partial)
            (partial / _SEAL).write_bytes(_seal(partial))
            partial.rename(entry)
        finally:
            _remove_tree(partial)


@contextmanager
def _locked(entry: Path, *, wait: bool) -> Iterator[None]:
    """Hold an entry's lock. Without `wait`, one that is taken raises `TimeoutError`."""
    from filelock import FileLock

    lock = FileLock(str(entry.with_suffix(".lock")))
    try:
        lock.acquire(timeout=0)
    except TimeoutError:
        if not wait:
            raise
        print(f"Waiting for another build of the same {entry.parent.name}", file=sys.stderr)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _prune(keep: Path) -> None:
    """Remove the entries that exceed `MOST_BYTES`. Whatever else is in the directory stays."""
    entries: dict[Path, tuple[float, int]] = {}
    for path in keep.parents[1].glob("*/" + "[0-9a-f]" * _NAME_DIGITS + "*"):
        entry = path.with_name(path.name[:_NAME_DIGITS])
        with suppress(OSError):  # Another process may be pruning too.
            if (path == entry or path.suffix == ".partial") and _is_ours(entry):
                files = [file.stat() for file in _files(path)]
                used, size = entries.get(entry, (0, 0))
                used = max([used, *(file.st_mtime for file in files)])
                entries[entry] = used, size + sum(file.st_size for file in files)
    total = sum(size for _, size in entries.values())
    for entry in sorted(entries.keys() - {keep}, key=entries.__getitem__):
        if total <= MOST_BYTES:
            break
        with suppress(OSError), _locked(entry, wait=False):
            _remove(entry)
            total -= entries[entry][1]


def _is_ours(entry: Path) -> bool:
    return (entry / _SEAL).exists() or entry.with_suffix(".lock").exists()


def _remove(entry: Path) -> None:
    """Remove an entry, and what killed builds of it have left."""
    for path in (entry, *entry.parent.glob(f"{entry.name}.*.partial")):
        _remove_tree(path)


def _remove_tree(path: Path) -> None:
    from shutil import rmtree

    rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()  # Damage may have left a file in a directory's place.
