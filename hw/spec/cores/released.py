"""The builds that users may hold bitstreams of, each with the clock that it was built for."""

from dataclasses import replace

from hw.spec.core import Core
from hw.spec.units.adder import LazyAdder
from hw.spec.units.inverter import DivstepInverter
from hw.spec.units.multiplier import RingMultiplier

FIRST_FAST = Core(
    name="fast",
    width=528,
    modulus_bits=521,
    addend_bits=264,
    registers=64,
    contexts=6,
    instructions=2048,
    table_entries=2048,
    units=(
        RingMultiplier(lane=0, sparse_prime=2**256 - 2**224 + 2**192 + 2**96 - 1),
        LazyAdder(lane=1),
        DivstepInverter(lane=1),
    ),
    clock_mhz=1000 / 7,
)

_FIRST_PERIODS_NS = {"nist": 16, "sm2": 32, "divider": 11, "lowpower": 18, "binary": 7}
"""The papers' cores differ from their first release only in the clock that they are built for."""


def released_builds(present: Core) -> list[Core]:
    """Describe the released builds of a named core, each with the clock that it was built for."""
    if period_ns := _FIRST_PERIODS_NS.get(present.name):
        return [replace(present, clock_mhz=1000 / period_ns)]
    return [FIRST_FAST] if present.name == FIRST_FAST.name else []
