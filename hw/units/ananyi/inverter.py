"""The hardware of `hw.spec.units.ananyi.NistInverter`."""

from amaranth import Cat, Module, Mux, Signal, Value

from hw.logic.compressor import wire
from hw.logic.pipeline import register
from hw.spec.isa import Op
from hw.spec.units.ananyi import PART_BITS
from hw.spec.units.nist_primes import PRIMES
from hw.units.ananyi.lanes import NistComponent, choose, silence_lanes

_BITS = PRIMES[-1].bits
_WIDTHS = {code: prime.bits for code, prime in enumerate(PRIMES)}
_LOW_WIDTHS = {code: min(bits + 1, PART_BITS) for code, bits in _WIDTHS.items()}
"""A + p has one bit more than the prime."""


class InverterComponent(NistComponent):
    """Keeps u = A * a and v = C * a (mod p) until u is 0, when C is the inverse.

    A step of two cycles halves, subtracts, or adds p to a cofactor that went below zero.
    """

    def elaborate(self, platform: object) -> Module:
        m = Module()
        request = self.request
        starts = register(m, request.next_op == Op.INVERT, "starts")
        requested = self.requested_prime(m)
        held = Signal.like(requested, name="held_prime")
        prime = wire(m, Mux(starts, requested, held), "active_prime")
        m.d.sync += held.eq(prime)
        values = [(code, each.value) for code, each in enumerate(PRIMES)]
        p = choose(m, held, values, "p")

        u, v, a, c = (Signal(_BITS, name=name) for name in ("u", "v", "A", "C"))
        negative = Signal(2)
        second_cycle = Signal()
        subtracts = wire(m, u[0] & v[0] & ~negative.any(), "subtracts")

        def add(x: Value, y: Value, carry_in: Value | int, name: str) -> Value:
            """Ready in a step's second cycle. The top bit is the carry."""
            y = wire(m, y, f"{name}_addend")
            first = wire(m, _sum(x[:PART_BITS], y[:PART_BITS], carry_in), f"{name}_first")
            low = register(m, first[:-1], f"{name}_low")
            silence_lanes(m, low, held, _LOW_WIDTHS)
            carry = register(m, first[-1], f"{name}_carry")
            return wire(m, Cat(low, _sum(x[PART_BITS:], y[PART_BITS:], carry)), name)

        differences = [add(u, ~v, 1, "u_less_v"), add(v, ~u, 1, "v_less_u")]
        u_larger = differences[0][-1]
        for side, (number, own, other) in enumerate([(u, a, c), (v, c, a)]):
            addend = Mux(subtracts, ~other, Mux(negative[side] | own[0], p, 0))
            total = add(own, addend, subtracts, f"cofactor_{side}")
            with m.If(second_cycle):
                with m.If(negative[side]):
                    m.d.sync += [own.eq(total), negative[side].eq(0)]
                with m.Elif(subtracts & (u_larger != side)):
                    m.d.sync += [number.eq(differences[side]), own.eq(total)]
                    m.d.sync += negative[side].eq(~total[-1])
                with m.Elif(~number[0] & ~negative.any()):
                    m.d.sync += [number.eq(number[1:]), own.eq(total[1:])]

        ends = ~second_cycle & ~negative.any() & (u == 0)
        m.d.sync += second_cycle.eq(self.busy & ~second_cycle & ~ends)
        with m.If(ends):
            m.d.sync += self.busy.eq(0)
        with m.If(starts):
            m.d.sync += [u.eq(request.a), v.eq(choose(m, requested, values, "requested_p"))]
            m.d.sync += [a.eq(1), c.eq(0), self.busy.eq(1)]
        with m.If(self.wipe):
            m.d.sync += Cat(u, v, a, c, negative, second_cycle, self.busy).eq(0)
        for number in (u, v, a, c):
            silence_lanes(m, number, prime, _WIDTHS)

        self.respond_to_take(m, c)
        return m


def _sum(x: Value, y: Value, carry_in: Value | int) -> Value:
    return (Cat(carry_in, x) + Cat(carry_in, y))[1:]
