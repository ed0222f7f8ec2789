"""The hardware of `hw.spec.units.hu.KaratsubaMultiplier` (Hu's Algorithm 4)."""

from amaranth import Cat, Const, Module, Mux, Signal, Value

from hw.logic.compressor import Term, wire
from hw.logic.pipeline import register
from hw.spec.isa import Op
from hw.spec.units.hu import FIELD_BITS, PRODUCT_CYCLES, KaratsubaMultiplier
from hw.units.base import UnitComponent
from hw.units.hu.reduction import Reduction, add_all
from hw.units.product import LONG_BITS, SHORT_BITS

_HALF = FIELD_BITS // 2


class Multiplier(UnitComponent):
    """
    step   multiplier           adder
    0      a0 b0
    1      a1 b1
    2      (a0 + a1)(b0 + b1)   C = (a1 b1, a0 b0) - a0 b0 2^128
    3                           C = C - a1 b1 2^128
    4                           C = C + (a0 + a1)(b0 + b1) 2^128
    5      the reduction, beside step 0 of the next product
    """

    def elaborate(self, platform: object) -> Module:
        m = Module()
        request = self.request
        step = [register(m, request.next_op.matches(*sorted(KaratsubaMultiplier.ops)), "step_0")]
        for index in range(1, PRODUCT_CYCLES + 1):
            step.append(register(m, step[-1], f"step_{index}"))

        def held(value: Value, enable: Value, name: str) -> Signal:
            kept = Signal(len(value), reset_less=True, name=name)
            with m.If(self.wipe):
                m.d.sync += kept.eq(0)
            with m.Elif(enable):
                m.d.sync += kept.eq(value)
            return kept

        def factor(operand: Value, name: str) -> Value:
            low, high = operand[:_HALF], operand[_HALF:FIELD_BITS]
            total = held(low + high, step[0], f"{name}_sum")
            later = Mux(step[1], held(high, step[0], f"{name}_high"), total)
            return wire(m, Mux(step[0], low, later), f"{name}_factor")

        half_product = _multiply(m, factor(request.a, "a"), factor(request.b, "b"))
        p00 = held(half_product[:FIELD_BITS], step[0], "p00")
        p11 = held(half_product[:FIELD_BITS], step[1], "p11")
        pss = held(half_product, step[2], "pss")

        # No step changes the lowest quarter of C, so the adder leaves it out.
        upper = Signal(2 * FIELD_BITS - _HALF)
        left = Mux(step[2], Cat(p00[_HALF:], p11), upper)
        right = Mux(step[2], p00, Mux(step[3], p11, pss))
        total = left + Mux(step[4], right, ~Cat(right, Const(0, _HALF))) + ~step[4]
        m.d.comb += upper.eq(held(total[: len(upper)], step[2] | step[3] | step[4], "c_upper"))

        m.submodules.reduction = reduction = Reduction()
        addend = Mux(request.op == Op.MUL, 0, request.c[:FIELD_BITS])
        m.d.comb += [
            # p00 is overwritten only as step 5 ends.
            reduction.product.eq(Cat(p00[:_HALF], upper)),
            reduction.c.eq(held(addend, step[0], "addend")),
            reduction.subtract.eq(held(request.op == Op.MSUB, step[0], "subtract")),
            self.response.value.eq(Mux(step[-1], reduction.result, 0)),
        ]
        self.respond_after(m, PRODUCT_CYCLES, step[0])
        return m


def _multiply(m: Module, x: Value, y: Value) -> Value:
    """The one half-word multiplier: a DSP for each tile, and no register."""
    tiles = [
        Term(i + j, wire(m, x[i : i + LONG_BITS] * y[j : j + SHORT_BITS], f"tile_{i}_{j}"))
        for i in range(0, len(x), LONG_BITS)
        for j in range(0, len(y), SHORT_BITS)
    ]
    return add_all(m, tiles, len(x) + len(y), "half_product")
