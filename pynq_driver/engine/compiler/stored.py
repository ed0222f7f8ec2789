"""A compiled program as bytes, for the cache. Users' program files have a format of their own.

The bytes are a count of 32-bit numbers, those numbers, and then the moduli, the instructions and
the tables. The numbers give the shape, the cycles, and the sizes of what follows.
"""

import struct
from collections.abc import Sequence
from dataclasses import astuple
from io import BytesIO
from itertools import chain, islice

from hw.spec import isa
from hw.spec.jobs import RunShape
from hw.spec.polynomials import Polynomial
from hw.spec.unit import SETUP_ENTRY_WORDS, Modulus
from pynq_driver.engine.compiler.packed import PackedBundles, PackedValues
from pynq_driver.engine.compiler.program import CompiledProgram, Segment

FORMAT = 1
_MODULUS_BYTES = 4 * SETUP_ENTRY_WORDS
_BUNDLE_BYTES = -(-isa.BUNDLE.width // 8)


def to_bytes(program: CompiledProgram, cycles: Sequence[int]) -> bytes:
    """`cycles` are the program's for a group of 1, 2 or more jobs."""
    lists = (
        [astuple(program.shape)],
        [divmod(count, 1 << 32) for count in cycles],
        [(m.plain_bits, isinstance(m.value, Polynomial)) for m in program.moduli],
        [(len(program.bundles),)],
        [(len(segment.values), segment.words) for segment in program.segments],
        list(program.segment_of.items()),
    )
    numbers = [number for rows in lists for number in (len(rows), *chain(*rows))]
    return b"".join(
        [
            struct.pack(f"<{1 + len(numbers)}I", len(numbers), *numbers),
            *(modulus.value.to_bytes(_MODULUS_BYTES, "little") for modulus in program.moduli),
            *(bundle.encode().to_bytes(_BUNDLE_BYTES, "little") for bundle in program.bundles),
            *(bytes(PackedValues.of(each.values, each.words)) for each in program.segments),
        ]
    )


def from_bytes(data: bytes) -> CompiledProgram:
    """The program that `to_bytes` wrote. The caller has checked that the bytes are unchanged."""
    read = BytesIO(data).read

    def integer(size: int) -> int:
        return int.from_bytes(read(size), "little")

    count = integer(4)
    numbers = iter(struct.unpack(f"<{count}I", read(4 * count)))

    def rows(width: int) -> list[tuple[int, ...]]:
        return [tuple(islice(numbers, width)) for _ in range(next(numbers))]

    shape = RunShape(*rows(len(RunShape.__dataclass_fields__))[0])
    cycles = [high << 32 | low for high, low in rows(2)]
    moduli = tuple(
        Modulus((Polynomial if binary else int)(integer(_MODULUS_BYTES)), bits)
        for bits, binary in rows(2)
    )
    bundles = PackedBundles([integer(_BUNDLE_BYTES) for _ in range(rows(1)[0][0])], cycles)
    segments = tuple(
        Segment(PackedValues(read(4 * words * entries), words), words) for entries, words in rows(2)
    )
    return CompiledProgram(shape, bundles, moduli, segments, {at: index for at, index in rows(2)})
