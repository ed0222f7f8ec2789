"""The `small` core: constant time, for any prime up to 256 bits, in a third of the DSPs."""

from hw.spec.core import Core
from hw.spec.units.adder import LazyAdder
from hw.spec.units.inverter import DivstepInverter
from hw.spec.units.multiplier import MontgomeryMultiplier

SMALL = Core(
    name="small",
    # A product of two halves takes 6 by 8 DSPs.
    width=272,
    # A curve's order may be a bit longer than its prime.
    modulus_bits=257,
    addend_bits=0,
    registers=64,
    contexts=6,
    instructions=1024,
    table_entries=1024,
    units=(MontgomeryMultiplier(lane=0), LazyAdder(lane=1), DivstepInverter(lane=1)),
    clock_mhz=1000 / 8,
    peers=True,
    hash_rounds=1,
)
