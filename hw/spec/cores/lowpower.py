"""The `lowpower` core: Ahmadi's processor, for any prime up to its size."""

from hw.spec.clock import UNMEASURED_MHZ
from hw.spec.core import Core
from hw.spec.units.ahmadi import SLACK_BITS, SerialArithmetic


def lowpower(
    bits: int = 256, *, inverse: str = "montgomery", digit_bits: int = 1, enables: bool = True
) -> Core:
    """The paper builds 168, 192 and 224 bits. `SerialArithmetic` explains the options."""
    measured = (bits, inverse, digit_bits, enables) == (256, "montgomery", 1, True)
    return Core(
        name="lowpower",
        width=bits + SLACK_BITS + 1,
        modulus_bits=bits,
        addend_bits=0,
        registers=32,
        contexts=1,
        instructions=512,
        table_entries=16,
        units=(SerialArithmetic(lane=0, inverse=inverse, digit_bits=digit_bits, enables=enables),),
        clock_mhz=1000 / 27 if measured else UNMEASURED_MHZ,
        scalar_method="ahmadi",
        dsp_free=True,
    )


LOWPOWER = lowpower()
