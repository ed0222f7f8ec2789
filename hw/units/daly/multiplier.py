"""The hardware of `hw.spec.units.daly.InterleavedMultiplier`."""

from amaranth import Cat, Module, Mux, Signal, Value

from hw.logic.compressor import wire
from hw.logic.pipeline import register
from hw.spec.core import Core
from hw.spec.isa import Op
from hw.spec.units.daly import MultiplierEntry
from hw.units.daly.adders import differences, widened
from hw.units.sequential import SequentialUnit


class MultiplierComponent(SequentialUnit):
    """Each cycle, total = 2 * total - subtrahend (mod p), where the subtrahend is 0 or -b.

    The first cycle subtracts b from zero, which gives -b.
    """

    def __init__(self, core: Core, carry_select: bool) -> None:
        super().__init__(core)
        self._carry_select = carry_select

    def elaborate(self, platform: object) -> Module:
        m = Module()
        request, bits = self.request, self.core.modulus_bits
        a = Signal.like(request.a, name="a")
        total, negated_b, subtrahend = (
            Signal(bits, name=name) for name in ("total", "negated_b", "subtrahend")
        )
        slot = Signal.like(request.slot, name="slot")
        steps_left = Signal(range(len(a) + 1))
        running = Signal()

        starts = register(m, request.next_op == Op.MUL, "starts")
        negating = register(m, starts, "negating")

        def stored(name: str, entry: MultiplierEntry) -> Value:
            value = self.stored_setup(
                m, f"{name}_store", bits + 2, Mux(starts, request.slot, slot), entry
            )
            return register(m, value, name)

        # The difference lies in (-p, 2p), which takes two more bits.
        doubled, taken = Cat(0, total, 0), widened(subtrahend, bits + 2)
        difference, _ = differences(m, doubled, taken, self._carry_select)
        value = wire(m, difference.value, "value")
        raised = difference.plus(stored("modulus", MultiplierEntry.MODULUS))
        lowered = difference.plus(stored("negated_modulus", MultiplierEntry.NEGATED_MODULUS))
        reduced = wire(
            m, Mux(value[-1], raised, Mux(lowered[-1], value, lowered))[:bits], "reduced"
        )

        # The bit that the next cycle adds for.
        wanted = Cat(0, a).bit_select(steps_left, 1)
        with m.If(running):
            m.d.sync += [
                subtrahend.eq(Mux(wanted, Mux(negating, reduced, negated_b), 0)),
                steps_left.eq(steps_left - 1),
                running.eq(steps_left != 0),
            ]
            with m.If(negating):
                m.d.sync += negated_b.eq(reduced)
            with m.Else():
                m.d.sync += total.eq(reduced)
        steps = self.stored_setup(m, "steps", len(steps_left), request.slot, MultiplierEntry.STEPS)
        with m.If(starts | self.wipe):
            m.d.sync += [
                a.eq(request.a),
                subtrahend.eq(request.b),
                total.eq(0),
                negated_b.eq(0),
                slot.eq(request.slot),
                steps_left.eq(steps),
                running.eq(~self.wipe),
            ]

        self.respond_when(m, starts, running & (steps_left == 0), reduced)
        return m
