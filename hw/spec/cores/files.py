"""A user's own core, named as `file.py:NAME`."""

import hashlib
import sys
import traceback
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any


def is_file_reference(name: str) -> bool:
    return name.endswith(".py") or ".py:" in name


def referenced(reference: str) -> Any:
    """Run the file as Python, once for each version of its text, and give its NAME."""
    file, colon, name = reference.rpartition(".py:")
    if not (colon and name):
        raise ValueError(f"name the core in the file too, as {reference.rstrip(':')}:NAME")
    path = Path(f"{file}.py").expanduser()
    try:
        module = _run(path.resolve(), path.read_bytes())
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    if not hasattr(module, name):
        raise ValueError(f"{path} defines no {name}")
    return getattr(module, name)


@lru_cache
def _run(path: Path, source: bytes) -> ModuleType:
    # Dataclasses look their module up by name, and no real module may lose its name to this one.
    module = ModuleType(f"_core_{hashlib.sha256(bytes(path) + source).hexdigest()[:16]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    # As for a script, the file may import its neighbours.
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    try:
        exec(compile(source, path, "exec"), vars(module))
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        where = f"{path}, line {lines[-1]}" if lines else str(path)
        raise ValueError(f"{where}: {type(error).__name__}: {error}") from error
    return module
