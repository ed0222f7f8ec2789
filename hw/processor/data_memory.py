"""The registers of all contexts, with a write port for each lane."""

from collections.abc import Sequence

from amaranth import Cat, Module, Mux, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hw.logic.parity import CHECK_CYCLES, low_parities
from hw.logic.pipeline import Ram, copies, delay, register
from hw.logic.redundancy import Twinned
from hw.logic.xor_ram import XorRam
from hw.spec import isa
from hw.spec.core import Core
from hw.spec.unit import READ_CYCLES
from hw.units.base import response_signature

_BITS_TO_A_SELECT = 106
WRITE_PARITY_CYCLES = 1 + CHECK_CYCLES
"""From a write until the parity of its value is known."""
_READ_PARITY_CYCLES = READ_CYCLES + CHECK_CYCLES


def read_signature(core: Core, width: int) -> wiring.Signature:
    """`value` is the entry at `address` two cycles earlier, that cycle's writes included.

    The address comes once for each bank. If the read is `checked`, a value other than the one last
    written raises `corrupt`. `parity` is that of `value`, CHECK_CYCLES later.
    """
    return wiring.Signature(
        {
            "address": Out(range(core.data_entries)).array(isa.LANES),
            "checked": Out(1),
            "value": In(width),
            "parity": In(1),
        }
    )


class DataMemory(wiring.Component):
    """Has a port `read_N` for each of the `read_widths`.

    Block RAM has one write port. So each lane writes a bank of its own, and one bit for each
    entry says which bank is newer. What a bank returns for the entry being written is never used.
    A cycle after `next_wipe`, both lanes write whether they are `valid` or not.

    A parity would come too late to be stored with its value. So it goes to small memories that
    run a few cycles behind, beside a second record of the newer bank. A port that reads only a
    digit has room in its block RAM to hold that twice instead.
    """

    def __init__(self, core: Core, read_widths: Sequence[int]) -> None:
        self._core = core
        reads = {f"read_{port}": In(read_signature(core, w)) for port, w in enumerate(read_widths)}
        super().__init__(
            {
                "writes": In(response_signature(core)).array(isa.LANES),
                "written_parity": Out(isa.LANES),
                "next_wipe": In(1),
                "corrupt": Out(1),
                **reads,
            }
        )
        self.reads = [getattr(self, name) for name in reads]

    def elaborate(self, platform: object) -> Module:
        m = Module()
        twinned = Twinned(m)
        writes, entries = self.writes, self._core.data_entries
        # A block RAM has eight write enables. With a wipe of its own, each port gets a gate.
        wipe, *wipes = copies(twinned, self.next_wipe, 1 + len(self.reads), "wipe")
        written = [register(m, write.value, "written") for write in writes]
        s0_notes = [Cat(write.target, write.valid | wipe) for write in writes]
        s1_notes = [register(twinned, note, "s1_note") for note in s0_notes]
        s1_wipe = register(m, wipe, "s1_wipe")
        # They lag a cycle.
        marks = XorRam(m, "marks", entries, _writes(s1_notes, range(isa.LANES)), s1_wipe)
        records = _Records(m, self._core, s1_notes, s1_wipe, written, self.reads)
        m.d.comb += self.written_parity.eq(records.written_parity)

        wrong = []
        for port, read in enumerate(self.reads):
            banks, width = [], len(read.value)
            stored, recent = [write.value for write in writes], written
            if width == isa.DIGIT_BITS:
                stored = [value[:width].replicate(2) for value in stored]
                recent = [copies(m, value, 1, "written_digit")[0] for value in stored]
                width *= 2
            for lane, write in enumerate(writes):
                bank = Ram(m, f"port_{port}_bank_{lane}", width, 1 << len(write.target))
                bank.write(write.target, stored[lane], write.valid | wipes[port])
                banks.append(bank.read(read.address[lane]))
            # There is time to compare half an address.
            hits = [
                note[half] == Cat(read.address[1], 1)[half]
                for note in (*s0_notes, *s1_notes)
                for half in (slice(len(note) // 2), slice(len(note) // 2, None))
            ]
            starts = range(0, width, _BITS_TO_A_SELECT)
            found = Cat(marks.halves(read.address[0]), *hits)
            # There are two copies at least, so that a flip in one shows.
            choices = [_choice(each) for each in copies(m, found, max(len(starts), 2), "found")]
            parts = []
            for start, (second, forwarded) in zip(starts, choices, strict=False):
                older, newer = (
                    Mux(second, *(each[start : start + _BITS_TO_A_SELECT] for each in pair[::-1]))
                    for pair in (banks, recent)
                )
                parts.append(Mux(forwarded, newer, older))
            operand = register(m, Cat(parts)[:width], f"operand_{port}")
            m.d.comb += read.value.eq(operand)
            wrong.append(records.contradict(read, operand, choices))
        m.d.sync += self.corrupt.eq(Cat(wrong).any() | twinned.mismatch())
        return m


class _Records:
    """For each entry, the lane that wrote it last and the parity of what each port would read."""

    def __init__(
        self,
        m: Module,
        core: Core,
        s1_notes: Sequence[Value],
        s1_wipe: Value,
        written: Sequence[Value],
        reads: Sequence[wiring.PureInterface],
    ) -> None:
        self._m = m
        widths = sorted({len(read.value) for read in reads} - {isa.DIGIT_BITS})
        parities = [low_parities(m, value, widths, "written") for value in written]
        self.written_parity = Cat(each[core.width] for each in parities)
        notes = [delay(m, note, CHECK_CYCLES, "recorded") for note in s1_notes]
        wipe = delay(m, s1_wipe, CHECK_CYCLES, "records_wipe")

        def record(name: str, bits: Sequence[Value | int]) -> XorRam:
            return XorRam(m, name, core.data_entries, _writes(notes, bits), wipe)

        self._lanes = record("lanes", range(isa.LANES))
        self._parities = {
            width: record(f"parities_{width}", [each[width] for each in parities])
            for width in widths
        }

    def contradict(
        self, read: wiring.PureInterface, operand: Value, s1_choices: Sequence[Value]
    ) -> Value:
        """Say whether a checked read was wrong, two cycles after its parity is known."""
        m, width = self._m, len(read.value)
        m.d.comb += read.parity.eq(low_parities(m, operand, [len(operand)], "read")[len(operand)])
        first, *others = (register(m, choice, "s2_choice") for choice in s1_choices)
        s3_disagree = register(m, Cat(each != first for each in others).any(), "s3_disagree")

        # By now the records have every write that the read saw, and no later one.
        address = delay(m, read.address[1], _READ_PARITY_CYCLES, "checked_address")
        # A digit that is held twice has even parity.
        parity = self._parities[width].halves(address).xor() if width in self._parities else 0
        recorded = register(m, Cat(parity, self._lanes.halves(address).xor()), "s5_recorded")
        found = register(m, Cat(read.parity, delay(m, first[0], CHECK_CYCLES, "lane")), "s5_found")
        wrong = (recorded != found) | delay(m, s3_disagree, CHECK_CYCLES, "disagree")
        checked = delay(m, read.checked, _READ_PARITY_CYCLES + 1, "checked")
        return register(m, wrong & checked, "s6_wrong")


def _writes(
    notes: Sequence[Value], bits: Sequence[Value | int]
) -> list[tuple[Value, Value | int, Value]]:
    """A note is a write's address, with its enable above."""
    return [(note[:-1], bit, note[-1]) for note, bit in zip(notes, bits, strict=True)]


def _choice(found: Value) -> Value:
    """Whether the second lane has the newest value, and whether that is still being written."""
    first_mark, second_mark = found[:2]
    first_now, second_now, first_before, second_before = found[2::2] & found[3::2]
    second_stored = ~first_before & (second_before | first_mark ^ second_mark)
    return Cat(~first_now & (second_now | second_stored), first_now | second_now)
