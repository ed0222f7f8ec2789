"""The builds that users may hold bitstreams of, each with the clock that it was built for."""

from dataclasses import replace

from hw.spec.core import Core
from hw.spec.cores.binary import BINARY
from hw.spec.cores.divider import DIVIDER
from hw.spec.cores.lowpower import LOWPOWER
from hw.spec.cores.nist import NIST
from hw.spec.cores.sm2 import SM2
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

RELEASED = (
    FIRST_FAST,
    replace(NIST, clock_mhz=1000 / 16),
    replace(SM2, clock_mhz=1000 / 32),
    replace(DIVIDER, clock_mhz=1000 / 11),
    replace(LOWPOWER, clock_mhz=1000 / 18),
    replace(BINARY, clock_mhz=1000 / 7),
)
