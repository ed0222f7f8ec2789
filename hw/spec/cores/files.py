"""A user's own core, named as `file.py:NAME`."""

import hashlib
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any

_MODULE_PREFIX = "_core_"


def is_file_reference(name: str) -> bool:
    """Whether a core's name points into a file."""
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


@contextmanager
def reporting_mistakes() -> Iterator[None]:
    """Turn whatever a core file's code raises, `SystemExit` too, into a `ValueError`."""
    try:
        yield
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        if mistake := mistake_in_core_file(error):
            raise ValueError(mistake) from error
        raise


def mistake_in_core_file(error: BaseException) -> str | None:
    """The file, the line and the cause, if the error came through a core file's code."""
    places = [
        f"{frame.f_code.co_filename}, line {line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if str(frame.f_globals.get("__name__")).startswith(_MODULE_PREFIX)
    ]
    if not places:
        return None
    if isinstance(error, SystemExit):
        return f"{places[-1]}: a core file must not exit, and this one raised {error!r}"
    return f"{places[-1]}: {type(error).__name__}: {error}"


@lru_cache
def _run(path: Path, source: bytes) -> ModuleType:
    # Dataclasses look their module up by name, and no real module may lose its name to this one.
    module = ModuleType(_MODULE_PREFIX + hashlib.sha256(bytes(path) + source).hexdigest()[:16])
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    # As for a script, the file may import its neighbours.
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    try:
        code = compile(source, path, "exec")
    except Exception as error:
        raise ValueError(f"{path}: {type(error).__name__}: {error}") from error
    with reporting_mistakes():
        exec(code, vars(module))
    return module
