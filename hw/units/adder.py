"""The hardware of `hw.spec.units.adder.LazyAdder`."""

from amaranth import Cat, Module, Mux

from hw.logic.compressor import wire
from hw.logic.pipeline import Spread, register
from hw.logic.segments import add_segments, apply_carries
from hw.spec.isa import Op
from hw.spec.units.adder import STAGES, LazyAdder
from hw.units.base import UnitComponent


class Adder(UnitComponent):
    """Forms a + b (or a - b) beside the same with the modulus applied, and keeps the one in range.

    Stage 0 adds the segments, stage 1 passes their carries on, and stage 2 chooses.
    """

    def elaborate(self, platform: object) -> Module:
        m = Module()
        request, op = self.request, self.request.next_op
        # One bit more than a register, so that a carry out always means "not negative".
        width = self.core.width + 1

        s0_valid = register(m, op.matches(*sorted(LazyAdder.ops)), "s0_valid")
        s0_subtract = Spread(m, op == Op.SUB, width, "s0_subtract", loads=4)
        s0_reduce = Spread(m, op == Op.REDUCE, width, "s0_reduce", loads=3)
        s0_modulus = self.next_setup(m, "moduli", width - 1, request.next_slot, op != Op.REDUCE)

        a, b, modulus = Cat(request.a, 0), Cat(request.b, 0), Cat(s0_modulus, 0)
        b = wire(m, s0_subtract.mux(~b, s0_reduce.mux(0, b)), "s0_b")
        correction = s0_subtract.mux(modulus, ~modulus)
        s1_plain = add_segments(m, [a, b], "s1_plain")
        s1_corrected = add_segments(m, [a, b, correction], "s1_corrected", carry_in=1)
        s1_subtract = register(m, s0_subtract.at(0), "s1_subtract")
        s1_valid = register(m, s0_valid, "s1_valid")

        plain_carries = wire(m, s1_plain.carries(s1_subtract), "s1_plain_carries")
        corrected_carries = wire(m, s1_corrected.carries(), "s1_corrected_carries")
        correct = wire(m, Mux(s1_subtract, ~plain_carries[-1], corrected_carries[-1]), "s1_correct")
        s2_plain = register(m, apply_carries(s1_plain.digits, plain_carries), "s2_plain")
        s2_corrected = register(
            m, apply_carries(s1_corrected.digits, corrected_carries), "s2_corrected"
        )
        s2_correct = Spread(m, correct, width, "s2_correct")
        s2_valid = Spread(m, s1_valid, width, "s2_valid")

        m.d.comb += self.response.value.eq(s2_valid.mux(s2_correct.mux(s2_corrected, s2_plain), 0))
        self.respond_after(m, STAGES, s0_valid)
        return m
