"""The random numbers that keys and blinding need."""

import os


def random_below(limit: int) -> int:
    """Draw a number from 0 to limit - 1, uniformly, from the system's randomness."""
    # As `secrets.randbelow`, whose module is slow to import on the board.
    bits = limit.bit_length()
    while (drawn := int.from_bytes(os.urandom(-(-bits // 8)), "big") >> -bits % 8) >= limit:
        pass
    return drawn


def random_nonzero(limit: int) -> int:
    """Draw a number from 1 to limit - 1."""
    return 1 + random_below(limit - 1)


def padding(points: int, bits: int, padded_bits: int) -> int:
    """Draw a multiple of `points` that gives any scalar of `bits` bits exactly `padded_bits`."""
    least = -(-(1 << padded_bits - 1) // points)
    most = ((1 << padded_bits) - (1 << bits)) // points
    return points * (least + random_below(most - least + 1))
