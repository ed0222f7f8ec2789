"""Ananyi's own machine: the units of `nist` under the thesis's control unit."""

from hw.spec.ananyi.instructions import WORDS
from hw.spec.cores.nist import NIST
from hw.spec.image_core import ImageCore

ANANYI = ImageCore(
    name="ananyi",
    width=NIST.width,
    modulus_bits=NIST.modulus_bits,
    addend_bits=0,
    registers=4,
    contexts=1,
    instructions=WORDS,
    table_entries=2,
    units=NIST.units,
    clock_mhz=1000 / 20,
    scalar_method="ananyi",
)
