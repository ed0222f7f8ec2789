"""The named cores. Each has a module of its own."""

from hw.spec.core import Core
from hw.spec.cores.binary import BINARY
from hw.spec.cores.divider import DIVIDER
from hw.spec.cores.fast import FAST
from hw.spec.cores.nist import NIST

CORES = {
    core.name: core
    for core in (
        FAST,
        NIST,
        # .
        # sm2
        # .
        DIVIDER,
        # .
        # lowpower
        # .
        BINARY,
    )
}


def get_core(name: str | Core) -> Core:
    if isinstance(name, Core):
        return name
    if not isinstance(name, str) or name.lower() not in CORES:
        raise ValueError(f"unknown core {name!r}: the cores are {', '.join(CORES)}")
    return CORES[name.lower()]
