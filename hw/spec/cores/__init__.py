"""The named cores. Each has a module of its own."""

from hw.spec.core import Core
from hw.spec.cores.ananyi import ANANYI, ImageCore
from hw.spec.cores.binary import BINARY
from hw.spec.cores.divider import DIVIDER
from hw.spec.cores.fast import FAST
from hw.spec.cores.files import is_file_reference, referenced, reporting_mistakes
from hw.spec.cores.lowpower import LOWPOWER
from hw.spec.cores.nist import NIST
from hw.spec.cores.released import RELEASED
from hw.spec.cores.sm2 import SM2
from hw.spec.cores.small import SMALL

CORES = {core.name: core for core in (FAST, SMALL, NIST, SM2, DIVIDER, LOWPOWER, BINARY, ANANYI)}
PROCESSORS = {name: core for name, core in CORES.items() if not isinstance(core, ImageCore)}
"""Those that are configurations of the one processor, and so run its bundles."""


def known_build(name: str, build_hash: int) -> Core | None:
    """Find the description of a build, present or released, by its identity registers."""
    builds = (*CORES.values(), *RELEASED)
    return next(
        (core for core in builds if (core.name, core.build_hash) == (name, build_hash)), None
    )


def highest_clock_mhz(core: Core) -> float:
    """Give the fastest clock that an overlay of this core's name may have been built for."""
    return max([core.clock_mhz, *(each.clock_mhz for each in RELEASED if each.name == core.name)])


def get_core(name: str | Core) -> Core:
    """The core of a name, or of `file.py:NAME`, where NAME is a core or makes one."""
    if isinstance(name, Core):
        return name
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
    if not isinstance(name, str) or name.lower() not in CORES:
        raise ValueError(
            f"unknown core {name!r}: the cores are {', '.join(CORES)}, or file.py:NAME"
        )
    return CORES[name.lower()]
