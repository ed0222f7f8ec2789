"""The hardware of `hw.spec.units.sparse.SparseFold`."""

from amaranth import Const, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hw.logic.compressor import Term, compress, pack_rows, wire
from hw.logic.pipeline import Spread, delay, register
from hw.logic.segments import add_rows
from hw.spec.units.sparse import STAGES, SparseFold


class SparseReducer(wiring.Component):
    """Gives `fold.reduce(value)`, one each cycle, five cycles later.

    It has the ports of `FoldReducer`, for one prime.
    """

    def __init__(self, folds: list[SparseFold]) -> None:
        [self._fold] = [fold] = folds
        super().__init__(
            {"value": In(fold.input_bits), "chosen": In(1), "result": Out(fold.bits + 1)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        fold = self._fold
        width = fold.largest_sum.bit_length()

        rows = [wire(m, row, "s0_row") for row in pack_rows(self._terms(), width)]
        s1_rows = [register(m, row, "s1_row") for row in compress(m, rows)]
        s3_folded = register(m, add_rows(m, s1_rows, "s2_folded"), "s3_folded")

        s3_low = Signal.like(self.result)
        s3_high = Signal.like(self.result)
        m.d.comb += s3_low.eq(s3_folded[: fold.bits])
        with m.Switch(s3_folded[fold.bits :]):
            for high in range(1 << width - fold.bits):
                with m.Case(high):
                    m.d.comb += s3_high.eq(high * fold.excess)
        s4_idle = Spread(m, ~delay(m, self.chosen, STAGES - 1, "chosen"), len(s3_low), "s4_idle")
        s4_result = add_rows(m, [s3_low, s3_high], "s4_result")
        m.d.comb += self.result.eq(s4_idle.register_unless(s4_result, "s5_result"))
        return m

    def _terms(self) -> list[Term]:
        fold = self._fold
        terms = [Term(0, self.value[: fold.bits])]
        for position, weights in fold.weights.items():
            word = self.value[position : position + 32]
            terms += [
                Term(32 * index + bit, word if weight > 0 else ~word)
                for index, weight in enumerate(weights)
                for bit in range(abs(weight).bit_length())
                if abs(weight) >> bit & 1
            ]
        # A word is taken away by adding its complement, which adds its largest value too.
        return [*terms, Term(0, Const(fold.offset - fold.extreme(-1), fold.bits))]
