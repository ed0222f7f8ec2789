"""The table of constants, and LOAD."""

from amaranth import Cat, Module, Mux, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hw.logic.layouts import struct, view
from hw.logic.parity import with_parity
from hw.logic.pipeline import Ram, Spread, register
from hw.logic.redundancy import Twinned
from hw.spec import isa, registers
from hw.spec.core import Core
from hw.spec.isa import Op
from hw.spec.unit import READ_CYCLES
from hw.units.base import ISSUED, UnitComponent

TableWrite = wiring.Signature(
    {"valid": Out(1), "index": Out(struct(registers.TABLE_INDEX)), "data": Out(32)}
)


class TableUnit(UnitComponent):
    """Block RAM that the bus writes and programs only read. Every index takes the same time.

    Each word has a parity bit, and each entry a record of its address's parity.
    """

    def __init__(self, core: Core) -> None:
        super().__init__(core, write=In(TableWrite), **ISSUED)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        twinned = Twinned(m)
        request, write, core = self.request, self.write, self.core
        issued = view(isa.LOAD_IMMEDIATE, self.issued_immediate)
        row = Mux(issued.width == 0, 0, self.issued_turn << issued.width)[: len(issued.base)]
        load = view(isa.LOAD_IMMEDIATE, self.next_immediate)
        s0_first = register(twinned, (load.base + register(twinned, row, "row"))[:-1], "s0_first")
        s0_mask = register(twinned, Cat(load.width > i for i in range(isa.DIGIT_BITS)), "s0_mask")
        s0_size = register(twinned, load.size, "s0_size")
        s0_valid = register(twinned, request.next_op == Op.LOAD, "s0_valid")
        # Reading on through a wipe takes the last secret index out of the output register.
        digit = request.c[: isa.DIGIT_BITS] & s0_mask
        # The lowest bit goes to every block RAM, and so must not start the carry chain too.
        upper = Cat(s0_first[0] & digit[0], s0_first[1:]) + Cat(1, digit[1:])
        address = Cat(s0_first[0] ^ digit[0], upper[1:])[: (core.table_entries - 1).bit_length()]

        written_at = register(twinned, write.index.address[: len(address)], "written_at")
        whole = register(m, with_parity(write.data), "data")
        words = []
        for word, start in enumerate(range(0, core.width, 32)):
            stored = whole
            if (bits := core.width - start) < 32:
                stored = register(m, with_parity(write.data[:bits]), "last_data")
            if word == 0:
                stored = Cat(stored[:-1], _address_record(written_at.xor()), stored[-1])
            ram = Ram(m, f"word_{word}", len(stored), core.table_entries)
            chosen = register(twinned, write.valid & (write.index.word == word), "chosen")
            ram.write(written_at, stored, chosen)
            kept = s0_valid & (s0_size >= sum(word >= words for words in isa.LOAD_WORDS))
            s1_dropped = Spread(twinned, ~kept, len(stored), "s1_dropped")
            words.append(s1_dropped.register_unless(ram.read(address), "s2_word", m))
        first, *others = words
        s2_odd = register(m, register(m, address, "s1_address").xor(), "s2_odd")
        misread = (first[-3:-1] & ~_address_record(s2_odd)).any()
        m.d.comb += self.response.value.eq(Cat(first[:-3], *(word[:-1] for word in others)))
        m.d.sync += [
            self.parity.eq(Cat(word[-1] for word in words).xor()),
            self.damaged.eq(misread | twinned.mismatch()),
        ]
        self.respond_after(m, isa.BUILT_IN_LATENCY - READ_CYCLES, s0_valid)
        return m


def _address_record(odd: Value) -> Value:
    """One bit for each parity, so that an entry which was never written contradicts neither."""
    return Cat(odd, ~odd)
