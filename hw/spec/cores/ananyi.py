"""Ananyi's own machine: the units of `nist` under the thesis's control unit."""

from dataclasses import dataclass

from hw.spec.ananyi.instructions import WORDS
from hw.spec.core import Core
from hw.spec.cores.nist import NIST

CYCLE_LIMIT = 4_000_000
"""Where an image is stopped by default: past a memory full of P-521's slowest inversions."""


@dataclass(frozen=True)
class ImageCore(Core):
    """A core that executes memory images of the thesis's instructions, and no bundles.

    Of a `Core`'s sizes, only those that the units read count.
    """


def require_bundles(core: Core) -> None:
    """Raise ValueError if the core cannot take the processor's usual instructions."""
    if isinstance(core, ImageCore):
        raise ValueError(
            f"the {core.name} core executes memory images, and no bundles: "
            "the nist core has the same units"
        )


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
