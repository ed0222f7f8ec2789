"""The built-in operations on plain words: MOVE, SELECT, PEER, EQUAL, BITS and MIRROR."""

from amaranth import Cat, Const, Module, Mux, Value
from amaranth.lib.wiring import In

from hw.logic.comparator import equal_parts
from hw.logic.layouts import view
from hw.logic.pipeline import Spread, copies, delay, register
from hw.logic.redundancy import Twinned
from hw.spec import isa
from hw.spec.core import Core
from hw.spec.isa import Op
from hw.spec.unit import READ_CYCLES
from hw.units.base import ISSUED, UnitComponent

_WINDOW_BITS = 32 + isa.DIGIT_BITS
"""Hold the widest digit and the bit above it, wherever in a bus word it starts."""
_BITS_TO_A_SELECT = 13


class WordUnit(UnitComponent):
    """One operation a cycle, in the same time for every operand.

    For PEER, the datapath has read operand a from the other context, and says if it `has_job`.
    `operand_parities` are those of a and b, in the cycle of the response. They guard a copy on its
    way, and all else has a twin: no formula could see a wrong digit or a wrong comparison.
    """

    def __init__(self, core: Core) -> None:
        super().__init__(core, has_job=In(1), operand_parities=In(2), **ISSUED)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        twinned = Twinned(m)
        request, width = self.request, self.core.width

        def s0_is(*ops: Op) -> Value:
            present = [op for op in ops if self.core.has(op)]
            return register(twinned, request.next_op.matches(*present), f"s0_{ops[0].name.lower()}")

        s0_copies, s0_compares = s0_is(Op.MOVE, Op.SELECT, Op.PEER), s0_is(Op.EQUAL)
        s0_cuts = s0_is(Op.BITS, Op.MIRROR)

        takes_a = Mux(s0_is(Op.SELECT), request.c[0], ~s0_is(Op.PEER) | self.has_job)
        s1_copy = Spread(twinned, takes_a, width, "s1_takes_a").mux(
            register(m, request.a, "s1_a"), register(m, request.b, "s1_b")
        )
        s1_idle = Spread(twinned, ~s0_copies, width, "s1_idle")
        s2_copy = s1_idle.register_unless(s1_copy, "s2_copy", m)
        s2_source = delay(m, Mux(s0_copies, Cat(takes_a, ~takes_a), 0), 2, "source")

        same = Cat(s0_compares, equal_parts(request.a, request.b))
        s2_equal = register(twinned, register(twinned, same, "s1_same").all(), "s2_equal")

        s2_digit = self._digit(twinned, s0_cuts, s0_is(Op.MIRROR))
        m.d.comb += self.response.value.eq(s2_copy | s2_equal | s2_digit)
        self.respond_after(m, isa.BUILT_IN_LATENCY - READ_CYCLES, s0_copies | s0_compares | s0_cuts)
        m.d.sync += [
            self.parity.eq(Cat(s2_source & self.operand_parities, s2_equal, s2_digit).xor()),
            self.damaged.eq(twinned.mismatch()),
        ]
        return m

    def _digit(self, m: Module, s0_cuts: Value, s0_mirrors: Value) -> Value:
        request = self.request
        step = view(isa.DIGIT_IMMEDIATE, self.issued_immediate).step
        digit = view(isa.DIGIT_IMMEDIATE, self.next_immediate)
        first, *rest = (Mux(bit, self.issued_turn.shift_left(i), 0) for i, bit in enumerate(step))
        stepped = register(m, sum(rest, first)[: len(digit.offset)], "stepped")
        position = (digit.offset + stepped)[:-1]
        s0_shift = register(m, position[:5], "s0_shift")
        s0_width = register(m, digit.width, "s0_width")

        starts = range(0, _WINDOW_BITS, _BITS_TO_A_SELECT)
        padded = Cat(request.a, Const(0, _WINDOW_BITS))
        window = Cat(
            padded[start:].bit_select(Cat(Const(0, 5), s0_word), _BITS_TO_A_SELECT)
            for start, s0_word in zip(
                starts, copies(m, position[5:], len(starts), "s0_word"), strict=True
            )
        )
        s1_window = register(m, window, "s1_window")
        s1_shift = register(m, s0_shift, "s1_shift")
        mask = Cat(s0_cuts & (s0_width > bit) for bit in range(isa.DIGIT_BITS))
        s1_above = register(m, s0_shift + s0_width, "s1_above")

        s2_plain = register(m, s1_window.bit_select(s1_shift, isa.DIGIT_BITS), "s2_plain")
        inverted = register(m, s0_mirrors, "s1_mirrors") & s1_window.bit_select(s1_above, 1)
        s2_inverted = register(m, inverted, "s2_inverted")
        s2_mask = register(m, register(m, mask, "s1_mask"), "s2_mask")
        return Mux(s2_inverted, ~s2_plain, s2_plain) & s2_mask
