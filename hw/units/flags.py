"""The built-in operations that raise flags: FAULT and TEST."""

from amaranth import Module
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from hw.logic.layouts import view
from hw.logic.pipeline import delay, register
from hw.logic.redundancy import Twinned
from hw.spec import isa
from hw.spec.core import Core
from hw.spec.isa import Op
from hw.units.base import UnitComponent


def fault_layout(core: Core) -> data.ArrayLayout:
    """Give the layout of all contexts' fault bits."""
    return data.ArrayLayout(isa.FAULT_BITS, core.contexts)


class FlagUnit(UnitComponent):
    """Each context's fault bits, and the one branch condition. `clear` begins a new run.

    A FAULT shows two cycles after its request, and a TEST after one.
    """

    def __init__(self, core: Core) -> None:
        super().__init__(
            core,
            next_immediate=In(isa.BUNDLE.widths["immediate"]),
            next_context=In(range(core.contexts)),
            clear=In(1),
            faults=Out(fault_layout(core)),
            condition=Out(1),
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        twinned = Twinned(m)
        request, flag = self.request, self.request.c[0]
        fault = view(isa.FAULT_IMMEDIATE, self.next_immediate)
        s0_fault = register(twinned, request.next_op == Op.FAULT, "s0_fault")
        s0_when = register(twinned, fault.when, "s0_when")
        s1_raised = register(twinned, s0_fault & (flag == s0_when), "s1_raised")
        s1_bits = delay(twinned, fault.bits, 2, "bits")
        s1_context = delay(twinned, self.next_context, 2, "context")
        for context, bits in enumerate(self.faults):
            with m.If(s1_raised & (s1_context == context)):
                twinned.d.sync += bits.eq(bits | s1_bits)
        tests = (request.next_op == Op.TEST) & (self.next_context == 0)
        with m.If(register(twinned, tests, "s0_test")):
            twinned.d.sync += self.condition.eq(flag)
        with m.If(self.clear | self.wipe):
            twinned.d.sync += [self.faults.eq(0), self.condition.eq(0)]
        m.d.sync += self.damaged.eq(twinned.mismatch())
        return m
