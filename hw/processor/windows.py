"""The job and result windows, and the moves between them and the registers."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hw.axi.ports import WINDOW_INDEX_BITS
from hw.logic.layouts import struct
from hw.logic.pipeline import Ram, Spread, copies, delay, register, register_or_zero
from hw.logic.redundancy import Twinned
from hw.processor.checksums import WordStream
from hw.processor.datapath import HOST_READ_CYCLES, host_signature
from hw.spec import registers
from hw.spec.core import Core
from hw.spec.jobs import CHECK_LAG, STORE_LAG, full_wipe_cycles

WindowWrite = wiring.Signature({"valid": Out(1), "index": Out(WINDOW_INDEX_BITS), "data": Out(32)})
PEEK_CYCLES = STORE_LAG + 1


def mover_signature(core: Core) -> wiring.Signature:
    """`load` is held until `loaded`, and `store` until `stored`. A secret load erases its words.

    In the cycle after either, `moved` counts the words.
    """
    return wiring.Signature(
        {
            "shape": Out(struct(registers.SHAPE)),
            "secret": Out(1),
            "jobs": Out(range(core.contexts + 1)),
            "load": Out(1),
            "store": Out(1),
            "loaded": In(1),
            "stored": In(1),
            "moved": In(WINDOW_INDEX_BITS + 1),
            "wipe_registers": Out(1),
            "wipe_windows": Out(1),
            "wipe_index": Out(range(full_wipe_cycles(core))),
        }
    )


class Windows(wiring.Component):
    """Moves one 32-bit word a cycle.

    `result` is the word at `result_index` a cycle earlier. While nothing runs, `peeked` is the
    register word at `peek` PEEK_CYCLES earlier. `audit` follows each group's last word.

    The CRCs see a word that is misplaced in a window, so a window's index needs no twin.
    """

    def __init__(self, core: Core) -> None:
        self._core = core
        super().__init__(
            {
                "mover": In(mover_signature(core)),
                "host": Out(host_signature(core)),
                "job_write": In(WindowWrite),
                "result_index": In(WINDOW_INDEX_BITS),
                "result": Out(32),
                "peek": In(struct(registers.DATA_INDEX)),
                "peeked": Out(32),
                "loading": Out(WordStream),
                "storing": Out(WordStream),
                "audit": Out(1),
                "corrupt": Out(1),
            }
        )
        self._index = Signal(WINDOW_INDEX_BITS + 1, name="index")
        self._word = Signal(range(core.words), name="word")
        self._value = Signal(registers.SHAPE.widths["inputs"], name="value")
        self._context = Signal(range(core.contexts), name="context")
        self._at_faults = Signal(name="at_faults")

    def elaborate(self, platform: object) -> Module:
        m = Module()
        twinned = Twinned(m)
        mover, host = self.mover, self.host
        m.d.comb += [
            host.next_wipe.eq(mover.wipe_registers),
            host.wipe_address.eq(register(twinned, mover.wipe_index, "wipe_address")),
        ]
        moving, word_ends_value, ends = self._count(m, twinned)
        self._load(m, twinned, mover.load, word_ends_value)
        self._store(m, twinned, moving & mover.store, word_ends_value)
        last_word = delay(twinned, ends & mover.store, STORE_LAG, "last_word")
        stored = delay(twinned, last_word, CHECK_LAG, "stored")
        m.d.comb += [
            mover.loaded.eq(ends),
            mover.stored.eq(stored),
            mover.moved.eq(self._index),
            host.clear_flags.eq(stored),
            host.audit.eq(last_word & mover.store),
            self.audit.eq(host.audit),
        ]
        m.d.sync += self.corrupt.eq(twinned.mismatch())
        return m

    def _count(self, m: Module, twinned: Twinned) -> tuple[Value, Value, Value]:
        """Walk the words of each value of each job. A result starts with its fault word."""
        mover, shape = self.mover, self.mover.shape
        word, value, context, at_faults = self._word, self._value, self._context, self._at_faults
        finished, active = Signal(), mover.load | mover.store
        value_ends, last_input, last_output, last_job = (
            Signal(reset_less=True, name=name)
            for name in ("value_ends", "last_input", "last_output", "last_job")
        )
        no_outputs = register(twinned, shape.outputs == 0, "no_outputs")
        at_value = ~(at_faults & mover.store)
        job_ends = Mux(at_value, value_ends & Mux(mover.store, last_output, last_input), no_outputs)
        moving = active & ~finished
        ends = moving & job_ends & last_job

        def count(counter: Value, total: Value, step: Value, again: Value, *, last: Value) -> None:
            """`last` is worked out a step ahead, so that no comparison stands before `ends`."""
            last_but_one = register(twinned, (total - 2)[: len(counter)], "last_but_one")
            with m.If(~active | again):
                twinned.d.sync += [counter.eq(0), last.eq(total == 1)]
            with m.Elif(step):
                twinned.d.sync += [counter.eq(counter + 1), last.eq(counter == last_but_one)]

        count(word, shape.words, at_value, at_value & value_ends, last=value_ends)
        for total, last in ((shape.inputs, last_input), (shape.outputs, last_output)):
            count(value, total, at_value & value_ends, job_ends, last=last)
        count(context, mover.jobs, job_ends, last_job & job_ends, last=last_job)
        with m.If(~active):
            m.d.sync += self._index.eq(0)
            twinned.d.sync += [finished.eq(0), at_faults.eq(1)]
        with m.Elif(moving):
            m.d.sync += self._index.eq(self._index + 1)
            twinned.d.sync += [finished.eq(ends), at_faults.eq(job_ends)]
        return moving, value_ends, ends

    def _entry(self, number: Value) -> Value:
        return Cat(number[: (self._core.registers - 1).bit_length()], self._context)

    def _load(self, m: Module, twinned: Twinned, s0_valid: Value, s0_value_ends: Value) -> None:
        mover, write, bus = self.mover, self.host.write, self.job_write
        s1_idle = Spread(twinned, ~s0_valid, self._core.width, "s1_idle")
        s1_word = register(twinned, self._word, "s1_word")
        s1_erases = register(twinned, s0_valid & mover.secret | mover.wipe_windows, "s1_erases")
        s1_index = register(m, Mux(s0_valid, self._index, mover.wipe_index), "s1_index")

        window = Ram(m, "jobs", 32, registers.JOBS.words)
        window.write(
            Mux(s1_erases, s1_index, bus.index), Mux(s1_erases, 0, bus.data), s1_erases | bus.valid
        )
        s1_data = window.read(self._index)

        # The lane ORs this with its units' results, so it is zero outside a load.
        for word, start in enumerate(range(0, self._core.width, 32)):
            part = Signal(32, reset_less=True, name="s2_word")
            m.d.comb += write.value[start : start + 32].eq(part)
            with m.If(s1_idle.at(start)):
                m.d.sync += part.eq(0)
            with m.Elif(s1_word == word):
                m.d.sync += part.eq(s1_data)
        note = Cat(1, self._entry(self._value))
        s1_note = register_or_zero(twinned, note, s0_valid & s0_value_ends, "s1_note")
        m.d.comb += Cat(write.valid, write.target).eq(register(twinned, s1_note, "s2_note"))

        s2_data = register(m, s1_data, "s2_data")
        m.d.comb += [
            self.loading.valid.eq(delay(m, s0_valid, 2, "loading")),
            self.loading.data.eq(s2_data),
            self.host.parity.eq(self._value_parity(m, s1_word, s2_data)),
        ]

    def _value_parity(self, m: Module, s1_word: Value, s2_data: Value) -> Value:
        """The parity of a value's words so far, as the CRC saw them, without bits that are lost."""
        top_bits = self._core.width - 32 * (self._core.words - 1)
        s2_whole = register(m, s1_word != self._core.words - 1, "s2_whole")
        s3_word = register(m, s2_data[:top_bits].xor() ^ s2_data[top_bits:].xor() & s2_whole, "s3")
        so_far = Signal(reset_less=True)
        parity = s3_word ^ so_far & delay(m, s1_word != 0, 2, "goes_on")
        m.d.sync += so_far.eq(parity)
        return parity

    def _store(self, m: Module, twinned: Twinned, s0_valid: Value, s0_value_ends: Value) -> None:
        mover, host = self.mover, self.host
        # The fault word leaves a cycle in which to find the first output.
        number = Signal(range(self._core.registers), reset_less=True)
        context = Signal(len(self._context), reset_less=True)
        m.d.comb += [
            host.address.eq(Cat(number, context)),
            host.checked.eq(s0_valid & ~self._at_faults),
        ]
        with m.If(mover.wipe_registers):
            twinned.d.sync += Cat(number, context).eq(0)
        with m.Elif(~mover.store):
            twinned.d.sync += Cat(number, context).eq(self.peek.address)
        with m.Elif(self._at_faults):
            twinned.d.sync += [number.eq(mover.shape.first_output), context.eq(self._context)]
        with m.Elif(s0_value_ends):
            twinned.d.sync += number.eq(number + 1)

        word = Mux(mover.store, self._word, register(m, self.peek.word, "peeked_word"))
        s3_words = copies(twinned, delay(twinned, word, HOST_READ_CYCLES - 1, "word"), 2, "s3_word")
        halves = (
            host.value[16 * half :].bit_select(Cat(Const(0, 5), s3_word), 16)
            for half, s3_word in enumerate(s3_words)
        )

        # Read late, so that a FAULT in the last bundle counts.
        raised = host.faults[delay(twinned, self._context, HOST_READ_CYCLES, "job")]
        s4_faults = register(twinned, raised, "faults")
        s3_at_faults = delay(twinned, self._at_faults, STORE_LAG - 1, "at_faults")
        s3_valid = delay(twinned, s0_valid, STORE_LAG - 1, "storing")
        # A job with a fault gives nothing else away.
        blank = s3_valid & (s3_at_faults | s4_faults.any()) | mover.wipe_windows
        m.d.comb += self.peeked.eq(register_or_zero(twinned, Cat(halves), ~blank, "s4_data"))
        s4_at_faults = register(twinned, s3_at_faults & s3_valid, "s4_at_faults")
        m.d.comb += [
            self.storing.valid.eq(register(m, s3_valid, "s4_valid")),
            self.storing.data.eq(self.peeked | Mux(s4_at_faults, s4_faults, 0)),
        ]

        s3_index = delay(m, self._index, STORE_LAG - 1, "index")
        window = Ram(m, "results", 32, registers.RESULTS.words)
        window.write(
            register(m, Mux(mover.wipe_windows, mover.wipe_index, s3_index), "s4_index"),
            self.storing.data,
            register(m, mover.wipe_windows | s3_valid, "s4_writes"),
        )
        m.d.comb += self.result.eq(window.read(Mux(mover.wipe_windows, 0, self.result_index)))
