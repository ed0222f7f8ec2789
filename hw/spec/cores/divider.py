"""The core around Daly's divider."""

from hw.spec.clock import UNMEASURED_MHZ
from hw.spec.core import Core
from hw.spec.units.adder import LazyAdder
from hw.spec.units.daly import Divider, InterleavedMultiplier


def divider(width: int = 256, *, carry_select: bool = True) -> Core:
    """Describe the core around Daly's divider. For any odd prime of up to `width` bits."""
    measured = (width, carry_select) == (256, True)
    return Core(
        name="divider",
        # The adder's sums stay below 2p, which takes one more bit.
        width=width + 1,
        modulus_bits=width,
        addend_bits=0,
        registers=32,
        contexts=1,
        instructions=1024,
        table_entries=64,
        units=(
            InterleavedMultiplier(lane=0, carry_select=carry_select),
            LazyAdder(lane=1),
            Divider(lane=1, carry_select=carry_select),
        ),
        clock_mhz=1000 / 19 if measured else UNMEASURED_MHZ,
        scalar_method="daly",
    )


DIVIDER = divider()
