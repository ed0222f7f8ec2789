"""The table of constants, and LOAD."""

from amaranth import Cat, Module, Mux
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hw.logic.layouts import struct, view
from hw.logic.pipeline import Ram, register, register_or_zero
from hw.spec import isa, registers
from hw.spec.core import Core
from hw.spec.isa import Op
from hw.spec.unit import READ_CYCLES
from hw.units.base import UnitComponent

TableWrite = wiring.Signature(
    {"valid": Out(1), "index": Out(struct(registers.TABLE_INDEX)), "data": Out(32)}
)


class TableUnit(UnitComponent):
    """Block RAM that the bus writes and programs only read. Every index takes the same time."""

    def __init__(self, core: Core) -> None:
        super().__init__(core, write=In(TableWrite))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        request, write, core = self.request, self.write, self.core
        load = view(isa.LOAD_IMMEDIATE, request.immediate)
        s0_valid = request.op == Op.LOAD

        digit = Cat(request.c[bit] & (load.width > bit) for bit in range(isa.DIGIT_BITS))
        index = Mux(load.width == 0, 0, request.turn << load.width | digit)
        # Reading on through a wipe takes the last secret index out of the output register.
        address = (load.base + index)[: len(load.base)]
        s1_size = register(m, load.size, "s1_size")
        s1_valid = register(m, s0_valid, "s1_valid")

        words = []
        for word, start in enumerate(range(0, core.width, 32)):
            ram = Ram(m, f"word_{word}", min(32, core.width - start), core.table_entries)
            ram.write(write.index.address, write.data, write.valid & (write.index.word == word))
            least_size = sum(word >= kept for kept in isa.LOAD_WORDS)
            kept = s1_valid & (s1_size >= least_size)
            words.append(register_or_zero(m, ram.read(address), kept, "s2_word"))
        m.d.comb += self.response.value.eq(Cat(words))
        self.respond_after(m, isa.BUILT_IN_LATENCY - READ_CYCLES, s0_valid)
        return m
