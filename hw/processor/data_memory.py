"""The registers of all contexts, with a write port for each lane."""

from collections.abc import Sequence

from amaranth import Array, Cat, Module, Mux, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hw.logic.pipeline import Ram, register
from hw.spec import isa
from hw.spec.core import Core
from hw.units.base import response_signature


class DataMemory(wiring.Component):
    """Each `value_N` is the entry at `address_N` two cycles earlier, that cycle's writes included.

    Block RAM has one write port. So each lane writes a bank of its own, and one bit for each
    entry says which bank is newer.
    """

    def __init__(self, core: Core, read_widths: Sequence[int]) -> None:
        self._core = core
        members = {"writes": In(response_signature(core)).array(isa.LANES)}
        for port, width in enumerate(read_widths):
            members[f"address_{port}"] = In(range(core.data_entries))
            members[f"value_{port}"] = Out(width)
        super().__init__(members)
        self.reads = [
            (getattr(self, f"address_{port}"), getattr(self, f"value_{port}"))
            for port in range(len(read_widths))
        ]

    def elaborate(self, platform: object) -> Module:
        m = Module()
        first, second = writes = self.writes
        depth = 1 << len(first.target)

        # The newer bank is the XOR of two bits, so that each has one writer.
        marks = [Ram(m, f"marks_{lane}", 1, depth) for lane in range(isa.LANES)]
        marks[0].write(first.target, marks[1].peek(first.target), first.valid)
        marks[1].write(second.target, ~marks[0].peek(second.target), second.valid)
        written = [register(m, write.value, "written") for write in writes]

        for port, (address, value) in enumerate(self.reads):
            banks = []
            for lane, write in enumerate(writes):
                bank = Ram(m, f"port_{port}_bank_{lane}", len(value), depth)
                bank.write(write.target, write.value, write.valid)
                banks.append(bank.read(address))
            hit_first, hit_second = (write.valid & (write.target == address) for write in writes)
            newer = marks[0].peek(address) ^ marks[1].peek(address)
            source = Cat(Mux(hit_first, 0, hit_second | newer), hit_first | hit_second)
            sources: list[Value] = [*banks, *(data[: len(value)] for data in written)]
            chosen = Array(sources)[register(m, source, f"source_{port}")]
            m.d.comb += value.eq(register(m, Value.cast(chosen), f"operand_{port}"))
        return m
