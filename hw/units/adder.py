"""The hardware of `hw.spec.units.adder.LazyAdder`."""

from amaranth import Cat, Module, Mux

from hw.logic.compressor import wire
from hw.logic.pipeline import register, register_or_zero
from hw.logic.segments import add_segments, apply_carries
from hw.spec.isa import Op
from hw.spec.units.adder import STAGES, LazyAdder
from hw.units.base import UnitComponent


class Adder(UnitComponent):
    """Forms a + b (or a - b) beside the same with the modulus applied, and keeps the one in range.

    Stage 0 adds the segments, stage 1 finds the carries and chooses, and stage 2 applies them.
    """

    def elaborate(self, platform: object) -> Module:
        m = Module()
        request, width = self.request, self.core.width

        s0_valid = register(m, request.next_op.matches(*sorted(LazyAdder.ops)), "s0_valid")
        s0_subtract = register(m, request.next_op == Op.SUB, "s0_subtract")
        s0_reduce = register(m, request.next_op == Op.REDUCE, "s0_reduce")
        modulus = self.stored_setup(
            m, "moduli", width, request.next_slot, request.next_op != Op.REDUCE
        )
        s0_modulus = register(m, modulus, "s0_modulus")

        # One bit more than a register, so that a carry out always means "not negative".
        a, b = Cat(request.a, 0), Cat(request.b, 0)
        b = wire(m, Mux(s0_subtract, ~b, Mux(s0_reduce, 0, b)), "s0_b")
        correction = Mux(s0_subtract, Cat(s0_modulus, 0), ~Cat(s0_modulus, 0))
        s1_plain = add_segments(m, [a, b], "s1_plain")
        s1_corrected = add_segments(m, [a, b, correction], "s1_corrected", carry_in=1)
        s1_subtract = register(m, s0_subtract, "s1_subtract")
        s1_valid = register(m, s0_valid, "s1_valid")

        plain_carries = wire(m, s1_plain.carries(s1_subtract), "s1_plain_carries")
        corrected_carries = wire(m, s1_corrected.carries(), "s1_corrected_carries")
        correct = wire(m, Mux(s1_subtract, ~plain_carries[-1], corrected_carries[-1]), "s1_correct")
        digits = Mux(correct, s1_corrected.digits, s1_plain.digits)
        carries = Mux(correct, corrected_carries, plain_carries)
        s2_digits = register_or_zero(m, digits, s1_valid, "s2_digits")
        s2_carries = register_or_zero(m, carries, s1_valid, "s2_carries")

        m.d.comb += self.response.value.eq(apply_carries(s2_digits, s2_carries))
        self.respond_after(m, STAGES, s0_valid)
        return m
