"""The CRC-32 of zlib, a 32-bit word at a time."""

import zlib

from amaranth import Cat, Const, Value


def crc_step(mixed: Value) -> Value:
    """Give `zlib.crc32(word, crc)` from `crc ^ word`. A word's lowest byte comes first."""
    # The step is affine, so zlib's values at zero and at each single bit define it.
    offset = zlib.crc32(bytes(4))
    columns = [zlib.crc32(bytes(4), 1 << bit) ^ offset for bit in range(32)]
    taps = ([mixed[bit] for bit in range(32) if columns[bit] >> row & 1] for row in range(32))
    return Cat(Cat(bits).xor() for bits in taps) ^ Const(offset, 32)
