"""The registers of all contexts, with a write port for each lane."""

from collections.abc import Sequence

from amaranth import Cat, Module, Mux, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hw.logic.pipeline import Ram, copies, register
from hw.spec import isa
from hw.spec.core import Core
from hw.units.base import response_signature

_BITS_TO_A_SELECT = 106


class DataMemory(wiring.Component):
    """Each `value_N` is the entry at `address_N` two cycles earlier, that cycle's writes included.

    Block RAM has one write port. So each lane writes a bank of its own, and one bit for each
    entry says which bank is newer. What a bank returns for the entry being written is never used.
    A cycle after `next_wipe`, both lanes write whether they are `valid` or not.
    """

    def __init__(self, core: Core, read_widths: Sequence[int]) -> None:
        self._core = core
        members = {"writes": In(response_signature(core)).array(isa.LANES), "next_wipe": In(1)}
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
        writes = self.writes
        depth = 1 << len(writes[0].target)
        # A block RAM has eight write enables. With a wipe of its own, each port gets a gate.
        wipe, *wipes = copies(m, self.next_wipe, 1 + len(self.reads), "wipe")
        written = [register(m, write.value, "written") for write in writes]
        s0_notes = [Cat(write.target, write.valid | wipe) for write in writes]
        s1_notes = [register(m, note, "s1_note") for note in s0_notes]

        # The newer bank is the XOR of two bits, so that each has one writer. They lag a cycle.
        marks = [Ram(m, f"marks_{lane}", 1, depth) for lane in range(isa.LANES)]
        for lane, note in enumerate(s1_notes):
            marks[lane].write(note[:-1], marks[1 - lane].peek(note[:-1]) ^ lane, note[-1])

        for port, (address, value) in enumerate(self.reads):
            # Without addends, operand c has so few bits that it would waste a block RAM.
            in_luts = len(value) <= isa.DIGIT_BITS and not self._core.addend_bits
            banks = []
            for lane, write in enumerate(writes):
                entries = self._core.data_entries if in_luts else depth
                bank = Ram(m, f"port_{port}_bank_{lane}", len(value), entries)
                bank.write(write.target, write.value, write.valid | wipes[port])
                banks.append(
                    register(m, bank.peek(address), "entry") if in_luts else bank.read(address)
                )
            # There is time to compare half an address.
            hits = [
                note[half] == Cat(address, 1)[half]
                for note in (*s0_notes, *s1_notes)
                for half in (slice(len(note) // 2), slice(len(note) // 2, None))
            ]
            found = Cat(*(each.peek(address) for each in marks), *hits)
            starts = range(0, len(value), _BITS_TO_A_SELECT)
            parts = []
            for start, copy in zip(starts, copies(m, found, len(starts), "found"), strict=True):
                part = slice(start, min(start + _BITS_TO_A_SELECT, len(value)))
                parts.append(_newest(copy, [each[part] for each in (*banks, *written)]))
            m.d.comb += value.eq(register(m, Cat(parts), f"operand_{port}"))
        return m


def _newest(found: Value, sources: list[Value]) -> Value:
    first_mark, second_mark = found[:2]
    first_now, second_now, first_before, second_before = found[2::2] & found[3::2]
    second_stored = ~first_before & (second_before | first_mark ^ second_mark)
    second = ~first_now & (second_now | second_stored)
    stored, forwarded = Mux(second, sources[1], sources[0]), Mux(second, sources[3], sources[2])
    return Mux(first_now | second_now, forwarded, stored)
