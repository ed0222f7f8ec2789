"""The thesis's processor: section 4.3.2 and Figure 1."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from hw.ananyi.control import ADDRESS, VALUE_WORDS, ControlUnit
from hw.ananyi.functional import FunctionalUnit
from hw.spec.ananyi.instructions import WORDS, Halt, Mnemonic
from hw.spec.core import Core
from hw.spec.units.nist_primes import WORD_BITS


class ThesisProcessor(wiring.Component):
    """The main memory, the operand registers A and B, the control unit and the functional unit.

    supervisor: the supervisor has the memory's first port in this cycle.
    addr, we, din: where it reads or writes, whether it writes, and what.
    dout: the word at `addr`, a cycle later.
    global_start, entry: run from this address, until STOP or a failed check.
    global_reset: stop, and clear the registers. Held for 256 cycles, it clears the blocks too.
    busy: an instruction is being executed.
    halt, pc: why it stopped, and the program counter.
    """

    def __init__(self, core: Core) -> None:
        self._core = core
        super().__init__(
            {
                **dict.fromkeys(("supervisor", "we", "global_start", "global_reset"), In(1)),
                **dict.fromkeys(("addr", "entry"), In(ADDRESS)),
                "din": In(WORD_BITS),
                "dout": Out(WORD_BITS),
                "busy": Out(1),
                "halt": Out(Halt),
                "pc": Out(ADDRESS),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        a, b = (Signal(VALUE_WORDS * WORD_BITS, name=name) for name in "AB")
        m.submodules.control = control = ControlUnit()
        m.submodules.functional = functional = FunctionalUnit(self._core, len(a))
        lines, ir = control.lines, control.ir
        first, second = self._main_memory(m, control, a.word_select(control.word, WORD_BITS))

        # An operand at address 0 is A's last result: it stays in A, or is copied to B.
        with m.If(lines.SELECT_PRIME):
            m.d.sync += b.eq(Mux(control.reads_b | (ir.operation == Mnemonic.INV), 0, a))
            with m.If(control.reads_a):
                m.d.sync += a.eq(0)
        for operand, reads, word in ((a, control.reads_a, first), (b, control.reads_b, second)):
            for index in range(VALUE_WORDS):
                with m.If(lines.LOAD_OPERANDS & reads & (control.word == index)):
                    m.d.sync += operand.word_select(index, WORD_BITS).eq(word)
        with m.If(functional.done):
            m.d.sync += a.eq(functional.result)
        with m.If(self.global_reset):
            m.d.sync += Cat(a, b).eq(0)

        m.d.comb += [
            control.global_start.eq(self.global_start),
            control.global_reset.eq(self.global_reset),
            control.entry.eq(self.entry),
            control.fetched.eq(first),
            control.done.eq(functional.done),
            control.unreduced.eq(functional.unreduced),
            control.a_is_zero.eq(a == 0),
            functional.select_prime.eq(lines.SELECT_PRIME),
            functional.prime.eq(ir.prime),
            functional.operation.eq(ir.operation),
            functional.start.eq(control.start),
            functional.reset.eq(self.global_reset),
            functional.a.eq(a),
            functional.b.eq(b),
            self.dout.eq(first),
            self.busy.eq(control.busy),
            self.halt.eq(control.halt),
            self.pc.eq(control.pc),
        ]
        return m

    def _main_memory(self, m: Module, control: ControlUnit, result: Value) -> tuple[Value, Value]:
        """The words that its two ports read. The first port also writes."""
        m.submodules.memory = memory = Memory(shape=WORD_BITS, depth=WORDS, init=[])
        write = memory.write_port()
        first, second = memory.read_port(transparent_for=[write]), memory.read_port()
        lines = control.lines
        with m.If(self.supervisor):
            m.d.comb += [first.addr.eq(self.addr), write.en.eq(self.we), write.data.eq(self.din)]
        with m.Elif(lines.WRITE_RESULT):
            m.d.comb += [first.addr.eq(control.res), write.en.eq(1), write.data.eq(result)]
        with m.Else():
            m.d.comb += first.addr.eq(Mux(lines.READ_INSTRUCTION, control.pc, control.op1))
        # A reset reads too, so that no word stays behind in a port.
        m.d.comb += [
            write.addr.eq(first.addr),
            first.en.eq(self.supervisor | write.en | lines.READ_INSTRUCTION | lines.READ_OPERANDS),
            second.addr.eq(control.op2),
            second.en.eq(lines.READ_OPERANDS | self.global_reset),
        ]
        return first.data, second.data
