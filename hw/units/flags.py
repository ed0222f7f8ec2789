"""The built-in operations that raise flags: FAULT and TEST."""

from amaranth import Module
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from hw.logic.layouts import view
from hw.logic.pipeline import register
from hw.spec import isa
from hw.spec.core import Core
from hw.spec.isa import Op
from hw.units.base import UnitComponent


def fault_layout(core: Core) -> data.ArrayLayout:
    """Give the layout of all contexts' fault bits."""
    return data.ArrayLayout(isa.FAULT_BITS, core.contexts)


class FlagUnit(UnitComponent):
    """Each context's fault bits, and the one branch condition. `clear` begins a new run."""

    def __init__(self, core: Core) -> None:
        super().__init__(core, clear=In(1), faults=Out(fault_layout(core)), condition=Out(1))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        request = self.request
        fault = view(isa.FAULT_IMMEDIATE, request.immediate)
        raised = register(m, request.next_op == Op.FAULT, "s0_fault") & (request.c[0] == fault.when)
        for context, bits in enumerate(self.faults):
            with m.If(raised & (request.context == context)):
                m.d.sync += bits.eq(bits | fault.bits)
        s0_test = register(m, request.next_op == Op.TEST, "s0_test")
        with m.If(s0_test & (request.context == 0)):
            m.d.sync += self.condition.eq(request.c[0])
        with m.If(self.clear | self.wipe):
            m.d.sync += [self.faults.eq(0), self.condition.eq(0)]
        return m
