"""Ananyi's processor for the five NIST primes."""

from hw.spec.core import Core
from hw.spec.units.ananyi import NistAdder, NistInverter, NistMultiplier

NIST = Core(
    name="nist",
    width=528,
    modulus_bits=521,
    addend_bits=0,
    registers=64,
    contexts=1,
    instructions=2048,
    table_entries=64,
    units=(NistMultiplier(lane=0), NistAdder(lane=1), NistInverter(lane=1)),
    clock_mhz=1000 / 18,
    scalar_method="ananyi",
)
