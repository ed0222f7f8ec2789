"""The built-in operations on plain words: MOVE, SELECT, EQUAL, BITS and MIRROR."""

from amaranth import Cat, Const, Module, Mux, Value

from hw.logic.layouts import view
from hw.logic.pipeline import register, register_or_zero
from hw.spec import isa
from hw.spec.isa import Op
from hw.spec.unit import READ_CYCLES
from hw.units.base import UnitComponent


class WordUnit(UnitComponent):
    """One operation a cycle, in the same time for every operand."""

    def elaborate(self, platform: object) -> Module:
        m = Module()
        request, op = self.request, self.request.op
        s1_a = register(m, request.a, "s1_a")
        s1_b = register(m, request.b, "s1_b")

        s1_copies = register(m, op.matches(Op.MOVE, Op.SELECT), "s1_copies")
        s1_takes_a = register(m, (op == Op.MOVE) | request.c[0], "s1_takes_a")
        s2_copy = register_or_zero(m, Mux(s1_takes_a, s1_a, s1_b), s1_copies, "s2_copy")

        s1_compares = register(m, op == Op.EQUAL, "s1_compares")
        s2_equal = register(m, s1_compares & (s1_a == s1_b), "s2_equal")

        m.d.comb += self.response.value.eq(s2_copy | s2_equal | self._digit(m, s1_a))
        accepted = op.matches(Op.MOVE, Op.SELECT, Op.EQUAL, Op.BITS, Op.MIRROR)
        self.respond_after(m, isa.BUILT_IN_LATENCY - READ_CYCLES, accepted)
        return m

    def _digit(self, m: Module, s1_a: Value) -> Value:
        request = self.request
        digit = view(isa.DIGIT_IMMEDIATE, request.immediate)
        bits = len(digit.offset)
        steps = [Mux(bit, request.turn.shift_left(i), 0) for i, bit in enumerate(digit.step)]
        s1_position = register(m, sum(steps, digit.offset)[:bits], "s1_position")
        s1_width = register(m, digit.width, "s1_width")
        s1_wanted = register(m, request.op.matches(Op.BITS, Op.MIRROR), "s1_wanted")
        s1_mirror = register(m, request.op == Op.MIRROR, "s1_mirror")

        # Two bytes hold the widest digit and the bit above it, wherever in a byte it starts.
        padded = Cat(s1_a, Const(0, 16))
        pair = padded.bit_select(Cat(Const(0, 3), s1_position[3:]), 16)
        s2_pair = register_or_zero(m, pair, s1_wanted, "s2_pair")
        s2_shift = register(m, s1_position[:3], "s2_shift")
        s2_mask = register(m, Cat(s1_width > i for i in range(isa.DIGIT_BITS)), "s2_mask")
        s2_above = register(m, s1_position[:3] + s1_width, "s2_above")
        inverted = register(m, s1_mirror, "s2_mirror") & s2_pair.bit_select(s2_above, 1)
        plain = s2_pair.bit_select(s2_shift, isa.DIGIT_BITS)
        return Mux(inverted, ~plain, plain) & s2_mask
