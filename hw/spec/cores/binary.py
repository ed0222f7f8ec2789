"""The core for GF(2^m), after Nguyen, Gaj, Caliga and El-Ghazawi."""

from hw.spec import isa
from hw.spec.clock import UNMEASURED_MHZ
from hw.spec.core import Core
from hw.spec.units.binary import AlmostInverter, SerialMultiplier, XorAdder


def binary(*, degree: int = 571, sets: int = 2, digit_bits: int = 1) -> Core:
    """Describe Nguyen's core for binary fields.

    For any polynomial up to `degree`. Two sets of units add and double side by side.
    """
    if not 1 <= sets <= isa.LANES:
        raise ValueError(f"the binary core has 1 or {isa.LANES} sets of units, not {sets}")
    measured = (degree, sets, digit_bits) == (571, 2, 1)
    return Core(
        name="binary",
        # The driver rounds the length of a polynomial up to 16 bits.
        width=(degree // 16 + 1) * 16,
        modulus_bits=degree + 1,
        addend_bits=0,
        registers=32,
        contexts=1,
        instructions=1024,
        table_entries=32,
        units=tuple(
            unit
            for lane in range(sets)
            for unit in (SerialMultiplier(lane, digit_bits), XorAdder(lane), AlmostInverter(lane))
        ),
        clock_mhz=1000 / 13 if measured else UNMEASURED_MHZ,
        scalar_method="nguyen",
    )


BINARY = binary()
