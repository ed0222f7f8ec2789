"""The control unit: the thesis's section 4.5 and Figure 10."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from hw.logic.compressor import wire
from hw.logic.layouts import struct
from hw.spec.ananyi.instructions import (
    INSTRUCTION,
    JUMP,
    OPCODE_MASK,
    REGISTER,
    STOP,
    WORDS,
    Halt,
    Mnemonic,
    value_words,
)
from hw.spec.ananyi.microprogram import MICROPROGRAM, Condition, ControlLine, Phase
from hw.spec.units.nist_primes import PRIMES, WORD_BITS
from hw.units.ananyi.lanes import choose

ADDRESS = range(WORDS)
VALUE_WORDS = max(map(value_words, PRIMES))
Lines = data.StructLayout({line.name: 1 for line in ControlLine})


class ControlUnit(wiring.Component):
    """Runs `MICROPROGRAM` on the instruction register, the program counter and three counters.

    global_start, entry: begin at this address.
    global_reset: stand still.
    fetched: the word that the memory's first port read a cycle ago.
    done: the functional unit has its result.
    unreduced, a_is_zero: what is wrong with the operands in A and B, if anything.
    lines: this cycle's microinstruction.
    ir, pc, op1, op2, res: the registers of Figure 10.
    word: which word of a value moves in this cycle.
    reads_a, reads_b: whether that operand comes from the memory.
    start: START, unless the operands are refused.
    busy, halt: whether it runs, and why it last stopped.
    """

    def __init__(self) -> None:
        super().__init__(
            {
                **dict.fromkeys(("global_start", "global_reset"), In(1)),
                **dict.fromkeys(("done", "unreduced", "a_is_zero"), In(1)),
                "entry": In(ADDRESS),
                "fetched": In(WORD_BITS),
                "lines": Out(Lines),
                "ir": Out(struct(INSTRUCTION)),
                **dict.fromkeys(("pc", "op1", "op2", "res"), Out(ADDRESS)),
                "word": Out(range(VALUE_WORDS)),
                **dict.fromkeys(("reads_a", "reads_b", "start", "busy"), Out(1)),
                "halt": Out(Halt),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        lines, ir = self.lines, self.ir
        phase = Signal(Phase)
        opcode = ir.as_value() & OPCODE_MASK
        jump_or_stop = (opcode == JUMP) | (opcode == STOP)
        words = choose(m, ir.prime, enumerate(map(value_words, PRIMES)), "words")
        more_words = wire(m, self.word + 1 != words, "more_words")
        m.d.comb += [
            self.reads_a.eq(ir.operand1 != REGISTER),
            self.reads_b.eq((ir.operand2 != REGISTER) & (ir.operation != Mnemonic.INV)),
            self.busy.eq(phase != Phase.IDLE),
        ]

        conditions = {
            Condition.GLOBAL_START: self.global_start,
            Condition.JUMP_OR_STOP: jump_or_stop,
            Condition.STOP: opcode == STOP,
            Condition.OPERAND_IN_MEMORY: self.reads_a | self.reads_b,
            Condition.MORE_WORDS: more_words,
            Condition.COMPUTING: ~self.done,
            Condition.RESULT_IN_MEMORY: ir.result != REGISTER,
        }
        with m.Switch(phase):
            for address, microinstruction in MICROPROGRAM.items():
                with m.Case(address):
                    m.d.comb += [lines[line.name].eq(1) for line in microinstruction.lines]
                    m.d.sync += phase.eq(microinstruction.otherwise)
                    for condition, target in reversed(microinstruction.branches.items()):
                        with m.If(conditions[condition]):
                            m.d.sync += phase.eq(target)

        self._count(m, more_words)
        with m.If(self.global_start & ~self.busy):
            m.d.sync += [self.pc.eq(self.entry), self.halt.eq(Halt.UNFINISHED)]
        with m.If((phase == Phase.STOP) & (opcode == STOP)):
            m.d.sync += self.halt.eq(Halt.STOP)

        failures = self._failures(words, ~jump_or_stop)
        for halt, failed in reversed(failures.items()):
            with m.If(failed):
                m.d.sync += [phase.eq(Phase.IDLE), self.halt.eq(halt)]
        m.d.comb += self.start.eq(
            lines.START & ~failures[Halt.UNREDUCED_OPERAND] & ~failures[Halt.ZERO_INVERSE]
        )

        with m.If(self.global_reset):
            held = Cat(phase, ir, self.pc, self.op1, self.op2, self.res, self.word, self.halt)
            m.d.sync += held.eq(0)
        return m

    def _count(self, m: Module, more_words: Value) -> None:
        lines, ir = self.lines, self.ir
        with m.If(lines.LOAD_IR):
            m.d.sync += ir.eq(self.fetched)
        with m.If(lines.INCREMENT_PC):
            m.d.sync += self.pc.eq(self.pc + 1)
        with m.If(lines.LOAD_PC):
            m.d.sync += self.pc.eq(self.op1)
        with m.If(lines.LOAD_COUNTERS):
            m.d.sync += [self.op1.eq(ir.operand1), self.op2.eq(ir.operand2), self.res.eq(ir.result)]
        with m.If(lines.READ_OPERANDS):
            m.d.sync += [self.op1.eq(self.op1 + self.reads_a), self.op2.eq(self.op2 + self.reads_b)]
        with m.If(lines.WRITE_RESULT):
            m.d.sync += self.res.eq(self.res + 1)
        with m.If(lines.LOAD_OPERANDS | lines.WRITE_RESULT):
            m.d.sync += self.word.eq(Mux(more_words, self.word + 1, 0))

    def _failures(self, words: Value, computes: Value) -> dict[Halt, Value]:
        """What stops the machine in this cycle. Of two, the first is named."""
        lines, ir = self.lines, self.ir
        checks = lines.CHECK_INSTRUCTION & computes
        addresses = (self.op1, Mux(self.reads_b, self.op2, REGISTER), self.res)
        return {
            Halt.RESERVED_ADDRESS: lines.READ_INSTRUCTION & (self.pc == REGISTER),
            Halt.UNDEFINED_OPCODE: checks & (ir.prime >= len(PRIMES)),
            Halt.PAST_THE_END: checks & Cat(at + words > WORDS for at in addresses).any(),
            Halt.UNREDUCED_OPERAND: lines.START & self.unreduced,
            Halt.ZERO_INVERSE: lines.START & (ir.operation == Mnemonic.INV) & self.a_is_zero,
        }
