"""The base of units that work on one operation at a time."""

from amaranth import Module, Signal, Value

from hw.logic.pipeline import register, register_or_zero
from hw.spec.isa import Op
from hw.units.base import UnitComponent


class SequentialUnit(UnitComponent):
    """A unit that works on one operation for many cycles, and signals its end."""

    def respond_when(self, m: Module, accepted: Value, done: Value, value: Value) -> None:
        """Answer the last accepted request with `value`, in the cycle after `done`."""
        target = Signal.like(self.request.target, name="held_target")
        with m.If(accepted):
            m.d.sync += target.eq(self.request.target)
        done = done & ~self.wipe
        m.d.comb += [
            self.response.valid.eq(register(m, done, "responding")),
            self.response.target.eq(register_or_zero(m, target, done, "response_target")),
            self.response.value.eq(register_or_zero(m, value, done, "response_value")),
        ]

    def respond_to_take(self, m: Module, value: Value) -> None:
        """Answer TAKE with `value`, a cycle later."""
        taking = self.request.op == Op.TAKE
        m.d.comb += self.response.value.eq(register_or_zero(m, value, taking, "taken"))
        self.respond_after(m, 1, taking)
