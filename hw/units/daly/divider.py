"""The hardware of `hw.spec.units.daly.Divider`."""

from amaranth import Cat, Module, Mux, Signal, Value

from hw.logic.compressor import wire
from hw.logic.pipeline import register
from hw.spec.core import Core
from hw.spec.isa import Op
from hw.spec.units.daly import DividerEntry
from hw.units.daly.adders import Sum, differences, plain, widened
from hw.units.sequential import SequentialUnit


class DividerComponent(SequentialUnit):
    """Keeps A * y = U * x and B * y = V * x (mod M) while A and B shrink to 1."""

    def __init__(self, core: Core, carry_select: bool) -> None:
        super().__init__(core)
        self._carry_select = carry_select

    def elaborate(self, platform: object) -> Module:
        m = Module()
        request, bits = self.request, self.core.modulus_bits
        a, b, u, v, modulus = (Signal(bits, name=name) for name in "abuvm")

        def subtracted(x: Value, y: Value) -> tuple[Sum, Sum]:
            return differences(m, widened(x, bits + 1), widened(y, bits + 1), self._carry_select)

        a_less_b, b_less_a = subtracted(a, b)
        u_less_v, v_less_u = subtracted(u, v)
        a_greater = b_less_a.value[-1]
        both_odd = a[0] & b[0]

        # The paper's loop condition is the busy line itself, so that ending costs no cycle.
        loaded = Signal()
        m.d.comb += self.busy.eq(loaded & (a != b))
        with m.If(self.busy):
            with m.If(~a[0] | both_odd & a_greater):
                m.d.sync += a.eq(Mux(both_odd, a_less_b.value, a)[1:])
                m.d.sync += u.eq(self._next_cofactor(m, u, u_less_v, both_odd, modulus))
            with m.Else():
                m.d.sync += b.eq(Mux(both_odd, b_less_a.value, b)[1:])
                m.d.sync += v.eq(self._next_cofactor(m, v, v_less_u, both_odd, modulus))

        starts = register(m, request.next_op.matches(Op.DIVIDE, Op.INVERT), "starts")
        inverts = register(m, request.next_op == Op.INVERT, "inverts")
        slot = request.slot
        stored = self.stored_setup(m, "moduli", bits, slot, DividerEntry.MODULUS)
        numerator = self.stored_setup(m, "numerators", bits, slot, DividerEntry.NUMERATOR)
        with m.If(starts):
            m.d.sync += [
                a.eq(Mux(inverts, request.a, request.b)),
                b.eq(stored),
                u.eq(Mux(inverts, numerator, request.a)),
                v.eq(0),
                modulus.eq(stored),
                loaded.eq(1),
            ]
        # A zero divisor would be halved for ever.
        with m.If(self.wipe | self.busy & (a == 0)):
            m.d.sync += [a.eq(0), b.eq(0), u.eq(0), v.eq(0), loaded.eq(0)]

        self.respond_to_take(m, u)
        return m

    def _next_cofactor(
        self, m: Module, own: Value, difference: Sum, subtracts: Value, modulus: Value
    ) -> Value:
        """Half of U, U + M, U - V, U - V + M or U - V + 2M: whichever is even and not negative."""
        once, twice = Cat(modulus, 0), Cat(0, modulus)
        own_plus_once = plain(m, Cat(own, 0), self._carry_select).plus(once)
        value = wire(m, difference.value, "cofactor_difference")
        even = Mux(value[-1], difference.plus(twice), value)
        subtracted = Mux(value[0], difference.plus(once), even)
        return Mux(subtracts, subtracted, Mux(own[0], own_plus_once, own))[1:]
