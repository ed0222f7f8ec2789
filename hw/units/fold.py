"""The hardware of `hw.spec.units.fold.Fold`."""

from collections.abc import Iterable
from functools import reduce
from operator import or_

from amaranth import Const, Module, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hw.logic.compressor import Term, compress, full_add, wire
from hw.logic.pipeline import Spread, register, register_or_zero
from hw.logic.segments import add_rows
from hw.spec.units.fold import Fold, Share, signed_digits


class FoldReducer(wiring.Component):
    """Gives `fold.reduce(value)` for one of several folds, one each cycle, four cycles later.

    `chosen` has a bit for each fold, and comes a cycle before the value. With none set, the
    result is zero. Stages 0 and 1 compress the shares and estimate the quotient, for every fold.
    Stages 2 and 3, which the folds share, take that multiple of p off and pass the carries on.
    """

    def __init__(self, folds: list[Fold]) -> None:
        self._folds = folds
        self._width = max(fold.bits for fold in folds) + 1
        super().__init__(
            {
                "value": In(max(fold.input_bits for fold in folds)),
                "chosen": In(len(folds)),
                "result": Out(self._width),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        width = self._width
        s1_sums, s2_corrections = [], []
        for fold, chosen in zip(self._folds, self.chosen, strict=True):
            s1_chosen = Spread(m, register(m, chosen, "s0_chosen"), width, "s1_chosen", loads=2)
            correction, surplus = self._correction(m, fold, s1_chosen.at(0))
            constant = (fold.constant - surplus) % (1 << width)
            s1_rows = self._gather(m, fold.shares, constant, width, "row")
            s1_sums.append([s1_chosen.mux(row, 0) for row in _two_rows(s1_rows)])
            s2_corrections += correction

        s2_rows = [register(m, reduce(or_, rows), "s2_row") for rows in zip(*s1_sums, strict=True)]
        terms = [*(Term(0, row) for row in s2_rows), *s2_corrections]
        s3_result = add_rows(m, compress(m, terms, width, "s2"), "s3_result")
        m.d.comb += self.result.eq(register(m, s3_result, "s4_result"))
        return m

    def _gather(
        self, m: Module, shares: Iterable[Share], constant: int, width: int, name: str
    ) -> list[Value]:
        """Three rows of stage 1 that add up to the shares and the constant."""
        terms = [Term(0, Const(constant, width))]
        for share in shares:
            bits = self.value[share.source : share.source + share.bits]
            terms.append(Term(share.place, ~bits if share.negative else bits))
        return [register(m, row, f"s1_{name}") for row in compress(m, terms, width, f"s0_{name}")]

    def _correction(self, m: Module, fold: Fold, s1_chosen: Value) -> tuple[list[Term], int]:
        """Terms of stage 2 for -quotient * p, and what their complements add to that."""
        guard_bits = fold.bits - fold.cut
        width = guard_bits + fold.quotient_bits
        ones, twos = _two_rows(self._gather(m, fold.tops, fold.constant >> fold.cut, width, "top"))
        quotient = wire(m, (ones + twos)[guard_bits:width], "s1_quotient")
        s2_quotient = register_or_zero(m, quotient, s1_chosen, "s2_quotient")
        s2_complement = register_or_zero(m, ~quotient, s1_chosen, "s2_complement")
        digits = signed_digits(-fold.prime)
        terms = [Term(at, s2_complement if negative else s2_quotient) for at, negative in digits]
        return terms, sum((1 << len(quotient)) - 1 << at for at, negative in digits if negative)


def _two_rows(rows: list[Value]) -> list[Value]:
    width = len(rows[0])
    ones, twos = full_add(*rows, *[Const(0, width)] * (3 - len(rows)))
    return [ones, twos.shift_left(1)[:width]]
