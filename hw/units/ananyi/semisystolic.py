"""The 256-bit semisystolic multiplier, in radix 2^32."""

from amaranth import Const, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hw.logic.compressor import wire
from hw.logic.pipeline import register, register_or_zero
from hw.spec.units.ananyi import PART_BITS
from hw.spec.units.nist_primes import WORD_BITS

CELLS = PART_BITS // WORD_BITS
LATENCY = 2


class Semisystolic(wiring.Component):
    """Each cell holds a word of `x`, and all get the same word of the other factor in `y`.

    Eight words of `y`, lowest first, then eight of zero give the product's sixteen in `word`, two
    cycles later, and leave the cells empty. A cell whose bit of `lanes` is low stays still.
    """

    def __init__(self) -> None:
        super().__init__(
            {"x": In(PART_BITS), "y": In(WORD_BITS), "lanes": In(CELLS), "word": Out(WORD_BITS)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        products = []
        for cell, working in enumerate(self.lanes):
            x = register_or_zero(m, self.x.word_select(cell, WORD_BITS), working, f"x_{cell}")
            y = register_or_zero(m, self.y, working, f"y_{cell}")
            products.append(register(m, x * y, f"product_{cell}"))

        zero = Const(0, WORD_BITS)
        lows = [*(product[:WORD_BITS] for product in products), zero]
        highs = [zero, *(product[WORD_BITS:] for product in products)]
        totals = [Signal(WORD_BITS, name=f"total_{cell}") for cell in range(CELLS)]
        passed: Value = Const(0)
        # The first adder's carry goes to the second adder on the left. The second's has the same
        # weight as this cell once the total has moved right, so it comes back to the first.
        for cell, (low, high, total) in enumerate(zip(lows, highs, [*totals, zero], strict=True)):
            returned = Signal(name=f"carry_{cell}")
            first = wire(m, low + high + returned, f"first_{cell}")
            second = wire(m, first[:WORD_BITS] + total + passed, f"second_{cell}")
            passed = first[WORD_BITS]
            m.d.sync += returned.eq(second[WORD_BITS])
            if cell:
                m.d.sync += totals[cell - 1].eq(second)
            else:
                m.d.comb += self.word.eq(second)
        return m
