"""The named cores. Each has a module of its own."""

from hw.spec.core import Core
from hw.spec.cores.binary import BINARY
from hw.spec.cores.fast import FAST

CORES = {
    core.name: core
    for core in (
        FAST,
        # nist
        # .
        # sm2
        # .
        # divider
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
