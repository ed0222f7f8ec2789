"""The fabric clocks that a Zynq can make: a PLL's frequency over two divisors of six bits."""

import math

MAX_DIVISOR = 63
SLOWEST_MHZ = 1000 / MAX_DIVISOR
CLOCK_TOLERANCE = 1.005
"""Lets a rounded figure such as 111 or 142.9 MHz stand for 1000/9 or 1000/7."""


def divisors_for(pll_mhz: float, most_mhz: float) -> tuple[int, int]:
    """The divisors of the fastest clock that is not above `most_mhz`."""
    ratio = pll_mhz / most_mhz
    second = math.ceil(ratio / MAX_DIVISOR)
    return math.ceil(ratio / second), second
