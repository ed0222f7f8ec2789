"""The named cores. Each has a module of its name, which is imported when the core is first used.

A board's user pays for every import, and needs one core.
"""

from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any

from hw.spec.core import Core
from hw.spec.cores.fast import FAST

__all__ = ["CORES", "FAST", "PROCESSORS", "get_core"]


class _Named(Mapping[str, Core]):
    def __init__(self, *names: str) -> None:
        self._names = names

    def __getitem__(self, name: str) -> Core:
        if name not in self._names:
            raise KeyError(name)
        return getattr(import_module(f"{__name__}.{name}"), name.upper())

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


PROCESSORS = _Named("fast", "small", "nist", "sm2", "divider", "lowpower", "binary")
"""The configurations of the one processor, which run its bundles."""
CORES = _Named(*PROCESSORS, "ananyi")


def __getattr__(name: str) -> Any:
    """Give a core by its name in capitals, as `FAST` is."""
    if not (name.isupper() and name.lower() in CORES):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return CORES[name.lower()]


def get_core(name: str | Core) -> Core:
    """The core of a name, or of `file.py:NAME`, where NAME is a core or makes one."""
    if isinstance(name, Core):
        return name
    if isinstance(name, str) and name.lower() in CORES:
        return CORES[name.lower()]
    from hw.spec.cores.files import is_file_reference, referenced, reporting_mistakes

    if isinstance(name, str) and is_file_reference(name):
        found = referenced(name)
        try:
            with reporting_mistakes():
                core = found() if callable(found) else found
        except TypeError as error:
            raise ValueError(f"{name} makes no core by itself: {error}") from error
        if not isinstance(core, Core):
            raise ValueError(f"{name} is not a Core, but of type {type(core).__name__}")
        return core
    raise ValueError(f"unknown core {name!r}: the cores are {', '.join(CORES)}, or file.py:NAME")
