"""The hardware of `hw.spec.units.hu.AddingInverter`."""

from amaranth import Cat, Const, Module, Mux, Signal

from hw.logic.compressor import wire
from hw.logic.modular import add_or_subtract, in_range
from hw.spec.core import Core
from hw.spec.isa import Op
from hw.units.base import UnitComponent


class Inverter(UnitComponent):
    """Keeps a x = u and a y = v, with v odd, until u is 1.

    An even u is halved. An odd one gives way to |u - v|, and v to the smaller of the two.
    """

    def __init__(self, core: Core, prime: int) -> None:
        super().__init__(core)
        self._prime = prime

    def elaborate(self, platform: object) -> Module:
        m = Module()
        request, op, busy = self.request, self.request.op, self.busy
        bits = self._prime.bit_length()
        p = Const(self._prime, bits)
        u, v, x, y = (Signal(bits, reset_less=True, name=name) for name in "uvxy")
        u_less_v = wire(m, u - v, "u_less_v")
        swap = u[0] & u_less_v[-1]

        # The one modular adder. A halving adds p to an odd value, and skips the correction.
        halve = Mux(busy, ~u[0], op == Op.HALVE)
        subtract = Mux(busy, u[0], op == Op.SUB)
        left = wire(m, Mux(busy, Mux(swap, y, x), request.a[:bits]), "left")
        other = Mux(busy, Mux(swap, x, y), Mux(op == Op.REDUCE, 0, request.b[:bits]))
        right = Mux(halve, Mux(left[0], p, 0), other)
        carry = (op == Op.REDUCE) & request.a[bits]
        first = add_or_subtract(m, Cat(left, carry), Cat(right, 0), subtract, "first")
        result = wire(m, Mux(halve, first[1:], in_range(m, first, subtract, p, "sum")), "result")

        with m.If(self.wipe):
            m.d.sync += Cat(u, v, x, y, busy).eq(0)
        with m.Elif(op == Op.INVERT):
            a = request.a[:bits]
            m.d.sync += [u.eq(a), v.eq(p), x.eq(a.any()), y.eq(0), busy.eq(1)]
        with m.Elif(~u[1:].any()):
            m.d.sync += busy.eq(0)
        with m.Elif(busy):
            m.d.sync += [u.eq(Mux(u[0], Mux(swap, v - u, u_less_v), u[1:])), x.eq(result)]
            with m.If(swap):
                m.d.sync += [v.eq(u), y.eq(x)]

        adds = op.matches(Op.ADD, Op.SUB, Op.HALVE, Op.REDUCE)
        m.d.comb += self.response.value.eq(Mux(adds, result, Mux(op == Op.TAKE, x, 0)))
        self.respond_after(m, 0, adds | (op == Op.TAKE))
        return m
