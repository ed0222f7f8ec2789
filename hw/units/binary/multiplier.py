"""The hardware of `hw.spec.units.binary.SerialMultiplier`."""

from amaranth import Cat, Const, Module, Mux, Signal, Value

from hw.logic.compressor import wire
from hw.logic.layouts import struct
from hw.logic.pipeline import register
from hw.spec.core import Core
from hw.spec.isa import Op
from hw.spec.units.binary import PLAN, Entry
from hw.units.base import UnitComponent


class Multiplier(UnitComponent):
    """C = (C << 1) + a_i * B + c_m * P, for each bit of A from the top.

    Elements lie in the low bits whatever m is, so a multiplexer finds the bit that overflows.
    """

    def __init__(self, core: Core, digit_bits: int) -> None:
        super().__init__(core)
        self._digit_bits = digit_bits

    def elaborate(self, platform: object) -> Module:
        m = Module()
        request, response, bits = self.request, self.response, self.core.modulus_bits - 1
        a, b, c, p = (Signal(bits, reset_less=True, name=name) for name in "abcp")
        plan = Signal(struct(PLAN))
        target, running = Signal.like(request.target), Signal()
        start = register(m, request.next_op == Op.MUL, "start")
        stored_p = self.stored_setup(m, "polynomials", bits, request.slot, Entry.POLYNOMIAL)
        stored_plan = self.stored_setup(m, "plans", PLAN.width, request.slot, Entry.PLAN)

        # `top_digit` counts down to the digit in hand.
        padded = Cat(a, Const(0, self._digit_bits))
        digit = padded.word_select(plan.top_digit, self._digit_bits) & plan.top_mask
        digit = wire(m, digit[: self._digit_bits], "digit")
        last = running & (plan.top_digit == 0)

        m.d.sync += response.valid.eq(last & ~self.wipe)
        with m.If(start | self.wipe):
            m.d.sync += [a.eq(request.a), b.eq(request.b), c.eq(0), p.eq(stored_p)]
            m.d.sync += [plan.eq(stored_plan), target.eq(request.target), running.eq(~self.wipe)]
        with m.Elif(running):
            m.d.sync += c.eq(self._steps(m, digit, plan.degree, b, c, p))
            m.d.sync += [plan.top_digit.eq(plan.top_digit - 1), plan.top_mask.eq(-1)]
            m.d.sync += running.eq(~last)

        m.d.comb += [
            response.value.eq(Mux(response.valid, c, 0)),
            response.target.eq(Mux(response.valid, target, 0)),
        ]
        return m

    def _steps(self, m: Module, digit: Value, degree: Value, b: Value, c: Value, p: Value) -> Value:
        """A step for each bit of the digit. The top bits alone decide which steps overflow."""
        count = self._digit_bits
        top_b, top_c, top_p = (
            wire(m, Cat(Const(0, count), value).bit_select(degree, count), "top")
            for value in (b, c, p)
        )
        for bit in reversed(list(digit)):
            overflows = wire(m, top_c[-1], "overflows")
            c = wire(m, _step(c, Mux(bit, b, 0), Mux(overflows, p, 0)), "stepped")
            top_c = wire(m, _step(top_c, Mux(bit, top_b, 0), Mux(overflows, top_p, 0)), "top")
        return c


def _step(c: Value, addend: Value, reduction: Value) -> Value:
    return Cat(0, c[:-1]) ^ addend ^ reduction
