"""The named cores. Each has a module of its name, which is imported when the core is first used.

A board's user pays for every import, and needs one core.
"""

from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any

from hw.spec.core import Core
from hw.spec.cores.fast import FAST
from hw.spec.cores.released import released_builds

__all__ = [
    "CORES",
    "FAST",
    "PROCESSORS",
    "builds_of",
    "get_core",
    "highest_clock_mhz",
    "known_build",
]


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


def builds_of(name: str) -> list[Core]:
    """Describe every build of a named core: the present one, and then those that were released."""
    return [CORES[name], *released_builds(CORES[name])] if name in CORES else []


def known_build(name: str, build_hash: int) -> Core | None:
    """Find the description of a build, present or released, by its identity registers."""
    return next((core for core in builds_of(name) if core.build_hash == build_hash), None)


def highest_clock_mhz(core: Core) -> float:
    """Give the fastest clock that an overlay of this core's name may have been built for."""
    return max(each.clock_mhz for each in (core, *builds_of(core.name)[1:]))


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
