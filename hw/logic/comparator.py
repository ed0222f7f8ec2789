"""Wide comparisons, in a third of a LUT for each bit."""

from amaranth import Cat, Value

_PAIRS_IN_A_LUT = 3
_PAIRS_IN_A_CHAIN = 48


def equal_parts(one: Value, other: Value) -> Value:
    """Compare two values of one width in parts, and give a bit for each part that is the same.

    A carry chain joins each part's LUTs. Left to itself, synthesis takes half as many again.
    """
    same = Cat(
        one[start : start + _PAIRS_IN_A_LUT] == other[start : start + _PAIRS_IN_A_LUT]
        for start in range(0, len(one), _PAIRS_IN_A_LUT)
    )
    luts = _PAIRS_IN_A_CHAIN // _PAIRS_IN_A_LUT
    return Cat((same[start : start + luts] + 1)[-1] for start in range(0, len(same), luts))
