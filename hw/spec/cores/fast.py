"""The `fast` core: constant time, for any prime up to 521 bits."""

from hw.spec.core import Core
from hw.spec.units.adder import LazyAdder
from hw.spec.units.inverter import DivstepInverter
from hw.spec.units.multiplier import P256_PRIME, RingMultiplier

FAST = Core(
    name="fast",
    width=528,
    modulus_bits=521,
    addend_bits=264,
    registers=64,
    contexts=6,
    instructions=2048,
    table_entries=2048,
    units=(
        RingMultiplier(lane=0, primes=(P256_PRIME, 2**255 - 19)),
        LazyAdder(lane=1),
        DivstepInverter(lane=1),
    ),
    clock_mhz=1000 / 7,
    dsp_free=True,
    peers=True,
    hash_rounds=3,
)
