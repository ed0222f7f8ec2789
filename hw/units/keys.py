"""The key slots, and KEY."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hw.logic.layouts import struct, view
from hw.logic.pipeline import Ram, Spread, copies, register
from hw.logic.redundancy import Twinned
from hw.spec import isa, registers
from hw.spec.core import Core
from hw.spec.isa import Op
from hw.spec.unit import READ_CYCLES
from hw.units.base import UnitComponent

KeyWrite = wiring.Signature(
    {"valid": Out(1), "index": Out(struct(registers.KEYS_INDEX)), "data": Out(32)}
)
KeyPort = wiring.Signature({"write": Out(KeyWrite), "unlocked": Out(1), "erase": Out(1)})
"""What the control port asks of the slots. KEY reads zero unless they are `unlocked`."""
_ENTRIES = isa.KEY_SLOTS * isa.KEY_PARTS
_WORDS_TO_AN_ADDRESS = 3


class KeyStore(UnitComponent):
    """Block RAM that the bus only writes, and that only KEY reads.

    It outlasts a run's wipes. A hardware reset, or a cycle of `erase`, clears an entry in each of
    the following cycles. Its values have no parity, since a program checks its slot's checksum.
    """

    def __init__(self, core: Core) -> None:
        super().__init__(core, port=In(KeyPort))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        twinned = Twinned(m)
        request, write = self.request, self.port.write
        count = Signal(range(_ENTRIES + 1), name="erased")
        erased, erasing = count[:-1], ~count[-1]
        twinned.d.sync += count.eq(Mux(self.port.erase, 0, count + erasing))
        written_at = register(m, Mux(erasing, erased, write.index.entry), "written_at")
        data = register(m, Mux(erasing, 0, write.data), "data")

        s0_valid = register(twinned, request.next_op == Op.KEY, "s0_valid")
        s0_reads = s0_valid & register(twinned, self.port.unlocked, "unlocked")
        entry = Cat(view(isa.KEY_IMMEDIATE, request.immediate).part, request.c)[: len(erased)]
        groups = -(-self.core.words // _WORDS_TO_AN_ADDRESS)
        s1_entries = copies(m, Mux(s0_reads, entry, 0), groups, "s1_entry")
        words = []
        for word, start in enumerate(range(0, self.core.width, 32)):
            kept = data[: self.core.width - start]
            ram = Ram(m, f"word_{word}", len(kept), _ENTRIES)
            chosen = erasing | write.valid & (write.index.word == word)
            ram.write(written_at, kept, register(m, chosen, "chosen"))
            words.append(ram.read(s1_entries[word // _WORDS_TO_AN_ADDRESS]))
        s2_dropped = Spread(
            twinned, ~register(twinned, s0_reads, "s1_reads"), self.core.width, "s2_dropped"
        )
        m.d.comb += self.response.value.eq(s2_dropped.register_unless(Cat(words), "s3_value", m))
        self.respond_after(m, isa.KEY_LATENCY - READ_CYCLES, s0_valid)
        m.d.sync += self.damaged.eq(twinned.mismatch())
        return m
