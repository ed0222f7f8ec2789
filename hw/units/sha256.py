"""The SHA-256 unit: CHAIN and COMPRESS. The names are those of FIPS 180-4, section 6.2.2."""

from itertools import pairwise

from amaranth import Array, Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data

from hw.logic.compressor import full_add, wire
from hw.logic.pipeline import Spread, WideRam, delay, register, register_or_zero
from hw.spec.core import Core
from hw.spec.isa import HASH_BITS, HASH_CONTEXTS, Op
from hw.spec.units.sha256 import ROUND_CONSTANTS, ROUND_STAGES, Sha256Unit
from hw.units.base import UnitComponent

_STAGE_BITS = 3 * HASH_BITS
"""From the top: the working variables a to h, and the schedule's next 16 words."""


class Sha256(UnitComponent):
    """A ring with a stage for each context's block. An idle stage holds zeros.

    A *note* goes round one cycle ahead of each block, and says which trip it is on and where its
    result belongs. `damaged` rises if a note fails its parity. The blocks themselves are not
    guarded, so a program that must trust a digest computes it twice.
    """

    def __init__(self, core: Core, declared: Sha256Unit) -> None:
        super().__init__(core)
        self._rounds = declared.rounds
        self._last_trip, self._exit = declared.exit
        self._note = data.StructLayout(
            {
                "valid": 1,
                "trip": range(self._last_trip + 1),
                "target": range(core.data_entries),
                "parity": 1,
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        request = self.request
        s0_starts = register(m, request.next_op == Op.COMPRESS, "s0_starts")
        s1_high = register(m, request.a[:HASH_BITS], "s1_high")
        s1_low = register(m, request.b[:HASH_BITS], "s1_low")
        notes, ends = self._notes(m, s0_starts)
        ending = notes[self._exit]
        register_bits = (self.core.registers - 1).bit_length()
        context = Mux(s0_starts, request.context, ending.target[register_bits:])
        chaining = self._chaining_values(m, s1_high).peek_next(context)

        last = Signal(_STAGE_BITS)
        again = Spread(m, notes[-1].valid, _STAGE_BITS, "again")
        idle = Spread(m, ~(s0_starts | notes[-1].valid) | self.wipe, _STAGE_BITS, "idle")
        stages = [idle.register_unless(again.mux(last, Cat(s1_low, s1_high, chaining)), "stage")]
        for first in range(0, HASH_CONTEXTS, ROUND_STAGES):
            if (position := first // ROUND_STAGES) < self._rounds:
                halfway, done = _round(m, stages[-1], self._constant(m, notes[first], position))
            else:
                halfway = done = register(m, stages[-1], "stage")
            stages += [halfway, register(m, done, "stage")]
        m.d.comb += last.eq(done)

        sums = map(_add, _words(chaining), _words(stages[self._exit]))
        result = Spread(m, ~ends, HASH_BITS, "no_result").register_unless(_joined(*sums), "result")
        target = register_or_zero(m, ending.target, ends, "target")
        m.d.comb += [
            self.response.value.eq(result),
            self.response.valid.eq(delay(m, ends, 2, "valid")),
            self.response.target.eq(register(m, target, "target")),
        ]
        return m

    def _notes(self, m: Module, s0_starts: Value) -> tuple[list[data.View], Value]:
        """Give the note ahead of each stage, and whether a block is about to leave the ring."""
        notes = [Signal(self._note, reset_less=True, name="note") for _ in range(HASH_CONTEXTS)]
        first, ending, last = notes[0], notes[self._exit], notes[-1]
        fields = Cat(
            s0_starts | last.valid,
            Mux(last.valid, last.trip + 1, 0)[: len(last.trip)],
            Mux(s0_starts, self.request.target, last.target),
        )
        m.d.sync += first.eq(Cat(fields, fields.xor()))
        m.d.sync += [note.eq(before) for before, note in pairwise(notes)]
        ends = wire(m, ending.valid & (ending.trip == self._last_trip), "ends")
        with m.If(ends):
            m.d.sync += notes[self._exit + 1].eq(0)
        with m.If(self.wipe):
            m.d.sync += Cat(notes).eq(0)
        odd = Cat(note.as_value().xor() for note in (ending, last))
        m.d.comb += self.damaged.eq(register(m, odd, "odd").any())
        return notes, ends

    def _chaining_values(self, m: Module, s1_value: Value) -> WideRam:
        """One for each context. A wipe writes its zero operand to each in turn."""
        request = self.request
        s1_context = Signal(range(HASH_CONTEXTS), reset_less=True)
        m.d.sync += s1_context.eq(Mux(self.wipe, s1_context + 1, request.context))
        s0_chains = register(m, request.next_op == Op.CHAIN, "s0_chains")
        values = WideRam(m, "chaining", HASH_BITS, 1 << len(s1_context))
        values.write(s1_context, s1_value, register(m, s0_chains | self.wipe, "s1_writes"))
        return values

    def _constant(self, m: Module, note: data.View, position: int) -> Value:
        """The round constant for the block that follows a note."""
        constants = Array(Const(each, 32) for each in ROUND_CONSTANTS[position :: self._rounds])
        return register_or_zero(m, Value.cast(constants[note.trip]), note.valid, "constant")


def _round(m: Module, stage: Value, constant: Value) -> tuple[Value, Value]:
    """Give the register halfway through a round, and the round's result, which has none yet."""
    a, b, c, d, e, f, g, h, *w = _words(stage)
    halves = (
        _add(h, constant, w[0]),
        _add(_rotated(e, 6, 11, 25), g ^ e & (f ^ g)),
        _add(_rotated(a, 2, 13, 22), a & b | c & (a | b)),
        _add(w[0], _rotated(w[1], 7, 18) ^ w[1][3:]),
        _add(w[9], _rotated(w[14], 17, 19) ^ w[14][10:]),
    )
    halfway = register(m, _joined(*halves, a, b, c, d, e, f, g, *w[1:]), "halfway")
    t1_first, t1_second, t2, w_first, w_second, a, b, c, d, e, f, g, *w = _words(halfway)
    next_a, next_e = _add(t1_first, t1_second, t2), _add(t1_first, t1_second, d)
    return halfway, wire(
        m, _joined(next_a, a, b, c, next_e, e, f, g, *w, _add(w_first, w_second)), "done"
    )


def _add(*words: Value) -> Value:
    """The sum of two or three words modulo 2^32, on one carry chain."""
    if len(words) == 3:
        total, carries = full_add(*words)
        words = carries.shift_left(1)[:32], total
    return (words[0] + words[1])[:32]


def _rotated(word: Value, first: int, *others: int) -> Value:
    """The XOR of a word's rotations to the right."""
    return (
        word.rotate_right(first) ^ _rotated(word, *others) if others else word.rotate_right(first)
    )


def _words(value: Value) -> list[Value]:
    return [value[end - 32 : end] for end in range(len(value), 0, -32)]


def _joined(*words: Value) -> Value:
    return Cat(reversed(words))
