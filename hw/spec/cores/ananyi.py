"""Ananyi's own machine: the units of `nist` under the thesis's control unit."""

from dataclasses import dataclass

from hw.spec.ananyi.instructions import WORDS
from hw.spec.core import Core
from hw.spec.cores.nist import NIST


@dataclass(frozen=True)
class ImageCore(Core):
    """A core that executes memory images of the thesis's instructions, and no bundles.

    Of a `Core`'s sizes, only those that the units read count.
    """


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
    clock_mhz=1000 / 16,
    scalar_method="ananyi",
)
