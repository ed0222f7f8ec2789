"""The hardware of `hw.spec.units.hu.NafRecoder`."""

from amaranth import Cat, Module, Mux, Signal

from hw.spec.isa import Op
from hw.spec.units.hu import NAF_WIDTH
from hw.units.base import UnitComponent


class Recoder(UnitComponent):
    """One shift register: the scalar leaves at the bottom as its digits enter at the top.

    Taking a negative digit off the scalar adds to what is left. One carry bit stands for that.
    """

    def elaborate(self, platform: object) -> Module:
        m = Module()
        request, bits = self.request, self.core.modulus_bits
        shifter = Signal(bits + NAF_WIDTH, reset_less=True)
        left = Signal(range(len(shifter) + 1))
        carry = Signal()

        # Where a window opens, its lowest bit and the carry add up to 1, and carry no further.
        opens = shifter[0] ^ carry
        negative = shifter[NAF_WIDTH - 1]
        magnitude = shifter[1 : NAF_WIDTH - 1]
        digit = Cat(Mux(negative, ~magnitude, magnitude), negative, 1)
        taken = Mux(opens, NAF_WIDTH, 1)

        with m.If(self.wipe):
            m.d.sync += Cat(shifter, left, carry, self.busy).eq(0)
        with m.Elif(request.op == Op.RECODE):
            m.d.sync += [shifter.eq(request.a[:bits]), left.eq(len(shifter)), self.busy.eq(1)]
        with m.Elif(self.busy):
            m.d.sync += [left.eq(left - taken), self.busy.eq(left != taken)]
            with m.If(opens):
                m.d.sync += [shifter.eq(Cat(shifter[NAF_WIDTH:], digit)), carry.eq(negative)]
            with m.Else():
                m.d.sync += shifter.eq(shifter[1:])

        wanted = request.op == Op.TAKE
        m.d.comb += self.response.value.eq(Mux(wanted, shifter, 0))
        self.respond_after(m, 0, wanted)
        return m
