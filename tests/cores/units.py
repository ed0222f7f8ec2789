"""Small units that stretch the processor: slow, fully reduced, and of variable duration."""

from dataclasses import dataclass

from amaranth import Module, Mux, Signal

from hw.spec.core import Core
from hw.spec.isa import Op
from hw.spec.unit import READ_CYCLES, Behaviour, Unit
from hw.units.base import UnitComponent


@dataclass(frozen=True)
class Slow(Unit):
    """Adds, subtracts and multiplies reduced operands, one operation in `cycles`."""

    cycles: int = 1
    role = "arithmetic"
    ops = frozenset({Op.ADD, Op.SUB, Op.MUL})

    def setup(self, core, modulus):
        return (modulus.value,)

    def behaviour(self, core, op, setup):
        p = setup[0]
        compute = {
            Op.ADD: lambda a, b: (a + b) % p,
            Op.SUB: lambda a, b: (a - b) % p,
            Op.MUL: lambda a, b: a * b % p if max(a, b) < p else 0,
        }[op]
        occupies = tuple(range(self.cycles))
        return Behaviour(READ_CYCLES + self.cycles, compute, p, p, occupies, takes_plain=False)

    def build(self, core):
        return _Slow(core, self.cycles)


class _Slow(UnitComponent):
    def __init__(self, core, cycles):
        super().__init__(core)
        self._cycles = cycles

    def elaborate(self, platform):
        m = Module()
        request, a, b = self.request, self.request.a, self.request.b
        p = self.stored_setup(m, "p", self.core.width, request.slot, 0)
        total = Mux(request.op == Op.MUL, a * b, a + Mux(request.op == Op.ADD, b, p - b))
        left, value, target = Signal(range(self._cycles + 1)), Signal.like(a), Signal(10)
        m.d.sync += left.eq(left - left.any())
        with m.If(request.op.matches(*Slow.ops)):
            m.d.sync += [left.eq(self._cycles), value.eq(total % p), target.eq(request.target)]
        with m.If(self.wipe):
            m.d.sync += [left.eq(0), value.eq(0)]
        with m.If(left == 1):
            response = self.response
            m.d.comb += [response.valid.eq(1), response.value.eq(value), response.target.eq(target)]
        return m


@dataclass(frozen=True)
class Searching(Unit):
    """Divides by trying each quotient in turn."""

    role = "divider"
    ops = frozenset({Op.DIVIDE, Op.TAKE})
    constant_time = False

    def setup(self, core, modulus):
        return (modulus.value,)

    def behaviour(self, core, op, setup):
        p = setup[0]
        if op is Op.TAKE:
            return Behaviour(READ_CYCLES + 1, bound=p)

        def divide(a, b):
            return a * pow(b, -1, p) % p if b else 0

        return Behaviour(3, divide, limit=p, duration=lambda a, b: divide(a, b) + 1, longest=p)

    def build(self, core):
        return _Searching(core)


class _Searching(UnitComponent):
    def elaborate(self, platform):
        m = Module()
        request = self.request
        a, b, p, quotient = (Signal.like(request.a, name=name) for name in "abpq")
        with m.If(self.busy):
            with m.If((b == 0) | (quotient * b % p == a)):
                m.d.sync += self.busy.eq(0)
            with m.Else():
                m.d.sync += quotient.eq(quotient + 1)
        stored = self.stored_setup(m, "p", len(p), request.slot, 0)
        with m.If((request.op == Op.DIVIDE) | self.wipe):
            m.d.sync += [a.eq(request.a), b.eq(request.b), p.eq(stored), quotient.eq(0)]
            m.d.sync += self.busy.eq(~self.wipe)
        m.d.sync += self.response.value.eq(Mux(request.op == Op.TAKE, quotient, 0))
        self.respond_after(m, 1, request.op == Op.TAKE)
        return m


def small_core(*units, **sizes):
    defaults = {"width": 16, "modulus_bits": 12, "registers": 32, "table_entries": 16}
    return Core(
        name="small",
        addend_bits=0,
        contexts=1,
        instructions=1024,
        units=units,
        clock_mhz=100,
        **defaults | sizes,
    )
