"""The hardware of `hw.spec.units.binary.XorAdder`."""

from amaranth import Module

from hw.logic.pipeline import register_or_zero
from hw.spec.units.binary import XorAdder
from hw.units.base import UnitComponent


class Adder(UnitComponent):
    """Adds in GF(2^m), which is an exclusive or."""

    def elaborate(self, platform: object) -> Module:
        m = Module()
        request = self.request
        accepted = request.op.matches(*sorted(XorAdder.ops))
        m.d.comb += self.response.value.eq(
            register_or_zero(m, request.a ^ request.b, accepted, "sum")
        )
        self.respond_after(m, 1, accepted)
        return m
