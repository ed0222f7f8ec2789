"""The two-stage fast reduction modulo the SM2 prime (Hu's Algorithm 3)."""

from amaranth import Const, Module, Mux, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hw.logic.compressor import Term, compress, full_add, pack_rows, wire
from hw.spec.units.hu import FIELD_BITS, SM2_PRIME

_WORD = 32
_SUM_BITS = FIELD_BITS + 5
_: None = None
_ROWS: tuple[tuple[int, tuple[int | None, ...]], ...] = (
    (1, (7, 6, 5, 4, 3, 2, 1, 0)),
    (3, (15, _, _, _, _, _, _, _)),
    (2, (12, _, 15, 14, _, _, _, 13)),
    (2, (13, _, _, _, _, _, 14, 15)),
    (2, (14, _, _, _, 13, _, 15, 14)),
    (1, (8, 11, 13, 15, 14, _, 9, 10)),
    (1, (9, 14, 10, 13, 8, _, 11, 12)),
    (1, (10, 15, 14, 12, 11, _, 13, 8)),
    (1, (11, _, _, 9, 12, _, 10, 9)),
    (1, (_, _, _, _, 15, _, 12, 11)),
)
"""s1 to s10: a weight, and the product's words from the highest place down."""
_SUBTRACTED = (8, 9, 13, 14)
"""s11 to s14, each in the third place. They also stand higher up, so the sum is not negative."""


def add_all(m: Module, terms: list[Term], width: int, name: str) -> Value:
    """The terms' sum modulo 2^width: a carry-save tree, then one carry chain."""
    ones, twos = full_add(*compress(m, terms, width, name))
    return wire(m, (ones + twos.shift_left(1))[:width], name)


class Reduction(wiring.Component):
    """result = (product + c) mod p, or with `subtract` (product - c) mod p, in the same cycle."""

    def __init__(self) -> None:
        super().__init__(
            {
                "product": In(2 * FIELD_BITS),
                "c": In(FIELD_BITS),
                "subtract": In(1),
                "result": Out(FIELD_BITS),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        z1 = add_all(m, self._terms(), _SUM_BITS, "z1")

        # 2^256 = 2^224 + 2^96 - 2^64 + 1, which leaves z2 below 2p.
        r8 = z1[FIELD_BITS:]
        middle = (r8.shift_left(_WORD) - r8)[:-1]
        terms = [Term(0, r8), Term(2 * _WORD, middle), Term(7 * _WORD, r8)]
        (folded,) = pack_rows(terms, FIELD_BITS)
        z2 = wire(m, z1[:FIELD_BITS] + folded.shifted, "z2")
        less = wire(m, z2 - SM2_PRIME, "less")
        m.d.comb += self.result.eq(Mux(less[-1], z2, less))
        return m

    def _terms(self) -> list[Term]:
        words = [self.product.word_select(index, _WORD) for index in range(16)]
        terms = [
            Term(place * _WORD + shift, words[index])
            for weight, row in _ROWS
            for shift in range(weight.bit_length())
            if weight >> shift & 1
            for place, index in enumerate(reversed(row))
            if index is not None
        ]
        # -x is ~x less a row of ones. Those rows, and the p that covers c, make one constant.
        terms += [Term(2 * _WORD, ~words[index]) for index in _SUBTRACTED]
        adding = -len(_SUBTRACTED) * (2**_WORD - 1 << 2 * _WORD)
        subtracting = adding + SM2_PRIME - (2**FIELD_BITS - 1)
        constants = (Const(each % 2**_SUM_BITS, _SUM_BITS) for each in (subtracting, adding))
        return [
            *terms,
            Term(0, Mux(self.subtract, ~self.c, self.c)),
            Term(0, Mux(self.subtract, *constants)),
        ]
