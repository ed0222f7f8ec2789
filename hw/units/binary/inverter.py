"""The hardware of `hw.spec.units.binary.AlmostInverter`."""

from amaranth import Cat, Module, Mux, Signal, Value

from hw.logic.pipeline import register, register_or_zero
from hw.spec.isa import Op
from hw.spec.units.binary import Entry
from hw.units.base import UnitComponent

_SEGMENT_BITS = 45


class Inverter(UnitComponent):
    """Keeps Z * A = Y and B * A = D (mod P) while Y goes down to 1.

    An even Y is halved, and Z with it. An odd Y is compared with D, in segments, and in the next
    cycle takes their sum, while D keeps the smaller. Y ends at 0 if A has no inverse.
    """

    def elaborate(self, platform: object) -> Module:
        m = Module()
        request, bits = self.request, self.core.modulus_bits
        y, d, z, b, p = (Signal(bits, reset_less=True, name=name) for name in "ydzbp")
        start = register(m, request.next_op == Op.INVERT, "start")
        stored_p = self.stored_setup(m, "polynomials", bits, request.slot, Entry.POLYNOMIAL)

        # These describe the Y of the cycle before.
        above_one = Cat(part.any() | ~self.busy for part in _segments(y[1:]))
        goes_on = register(m, above_one, "above_one").any()
        pairs = list(zip(_segments(d), _segments(y), strict=True))
        greater = register(m, Cat(ours > theirs for ours, theirs in pairs), "greater")
        less = register(m, Cat(ours < theirs for ours, theirs in pairs), "less")
        compared = Signal()

        m.d.sync += compared.eq(self.busy & y[0] & ~compared)
        with m.If(start | self.wipe):
            m.d.sync += [y.eq(request.a), d.eq(stored_p), z.eq(1), b.eq(0), p.eq(stored_p)]
            m.d.sync += self.busy.eq(~self.wipe)
        with m.Elif(self.busy & goes_on):
            with m.If(compared):
                m.d.sync += [y.eq(y ^ d), z.eq(z ^ b)]
                # The highest segment that differs decides, as the highest bit of these does.
                with m.If(greater > less):
                    m.d.sync += [d.eq(y), b.eq(z)]
            with m.Elif(~y[0]):
                m.d.sync += [y.eq(y >> 1), z.eq((z ^ Mux(z[0], p, 0)) >> 1)]
        with m.Else():
            m.d.sync += self.busy.eq(0)

        taken = request.op == Op.TAKE
        m.d.comb += self.response.value.eq(register_or_zero(m, z, taken & y[0], "inverse"))
        self.respond_after(m, 1, taken)
        return m


def _segments(value: Value) -> list[Value]:
    return [value[start : start + _SEGMENT_BITS] for start in range(0, len(value), _SEGMENT_BITS)]
