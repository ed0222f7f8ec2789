"""The lanes: data memory joined to the units."""

from functools import reduce
from operator import or_

from amaranth import Cat, Module, Mux, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hw.logic.layouts import struct
from hw.logic.pipeline import delay, register
from hw.processor.data_memory import DataMemory
from hw.processor.sequencer import issue_signature
from hw.spec import isa, registers
from hw.spec.core import Core
from hw.spec.isa import Op
from hw.spec.unit import READ_CYCLES
from hw.units.base import UnitComponent, response_signature
from hw.units.flags import FlagUnit, fault_layout
from hw.units.table import TableUnit, TableWrite
from hw.units.words import WordUnit

ModulusWrite = wiring.Signature(
    {"valid": Out(1), "index": Out(struct(registers.MODULI_INDEX)), "data": Out(32)}
)


def host_signature(core: Core) -> wiring.Signature:
    """The job engine's way into the registers, while no program runs.

    `value` is the entry at `address` two cycles earlier. `wipe` writes zero at `wipe_address`,
    reads address 0, and has the units clear themselves.
    """
    return wiring.Signature(
        {
            "write": Out(response_signature(core)),
            "address": Out(range(core.data_entries)),
            "value": In(core.width),
            "wipe": Out(1),
            "wipe_address": Out(range(core.data_entries)),
            "clear_flags": Out(1),
            "faults": In(fault_layout(core)),
        }
    )


class Datapath(wiring.Component):
    """Reads each lane's operands, shows them to all its units, and writes back what they give."""

    def __init__(self, core: Core) -> None:
        self._core = core
        super().__init__(
            {
                "issue": In(issue_signature(core)),
                "host": In(host_signature(core)),
                "modulus_write": In(ModulusWrite),
                "table_write": In(TableWrite),
                "units_busy": Out(1),
                "condition": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        core, host = self._core, self.host
        addend_bits = max(core.addend_bits, isa.DIGIT_BITS)
        widths = [core.width, core.width, addend_bits, core.width, core.width, isa.DIGIT_BITS]
        m.submodules.memory = memory = DataMemory(core, widths)

        for lane, units in enumerate(self._units(m)):
            reads = memory.reads[3 * lane : 3 * lane + 3]
            self._feed(m, lane, units, reads)
            responses = [unit.response for unit in units] + ([host.write] if lane == 0 else [])
            write = memory.writes[lane]
            target = reduce(or_, (response.target for response in responses))
            m.d.comb += [
                write.valid.eq(Cat(response.valid for response in responses).any() | host.wipe),
                write.target.eq(Mux(host.wipe, host.wipe_address, target)),
                write.value.eq(reduce(or_, (response.value for response in responses))),
            ]
        m.d.comb += host.value.eq(memory.reads[0][1])
        return m

    def _units(self, m: Module) -> list[list[UnitComponent]]:
        core, host, setup = self._core, self.host, self.modulus_write
        lanes: list[list[UnitComponent]] = [[] for _ in range(isa.LANES)]
        for index, description in enumerate(core.units):
            unit = m.submodules[f"unit_{index}"] = description.build(core)
            lanes[description.lane].append(unit)
            m.d.comb += [
                unit.setup.valid.eq(setup.valid & (setup.index.unit == index)),
                unit.setup.slot.eq(setup.index.slot),
                Cat(unit.setup.word, unit.setup.entry).eq(setup.index.word),
                unit.setup.data.eq(setup.data),
            ]

        m.submodules.words = words = WordUnit(core)
        m.submodules.table = table = TableUnit(core)
        m.submodules.flags = flags = FlagUnit(core)
        lanes[-1] += [words, table, flags]
        wiring.connect(m, wiring.flipped(self.table_write), table.write)
        m.d.comb += [
            flags.clear.eq(host.clear_flags),
            host.faults.eq(flags.faults),
            self.condition.eq(flags.condition),
            self.units_busy.eq(Cat(unit.busy for units in lanes for unit in units).any()),
        ]
        return lanes

    def _feed(
        self, m: Module, lane: int, units: list[UnitComponent], reads: list[tuple[Value, Value]]
    ) -> None:
        issue, slot = self.issue, self.issue.slots[lane]
        register_bits = (self._core.registers - 1).bit_length()

        def entry(number: Value) -> Value:
            return Cat(number[:register_bits], issue.context)

        for name, (address, _) in zip("abc", reads, strict=True):
            idle = self.host.address if (lane, name) == (0, "a") else 0
            m.d.comb += address.eq(Mux(issue.valid, entry(slot[name]), idle))

        def arriving(name: str, value: Value) -> Value:
            return delay(m, value, READ_CYCLES, f"lane_{lane}_{name}")

        next_op = delay(m, Mux(issue.valid, slot.op, Op.NOP), READ_CYCLES - 1, "next_op")
        next_slot = delay(m, slot.modulus, READ_CYCLES - 1, "next_slot")
        members = {
            "next_op": next_op,
            "next_slot": next_slot,
            "op": register(m, next_op, f"lane_{lane}_op"),
            "slot": register(m, next_slot, f"lane_{lane}_slot"),
            "context": arriving("context", issue.context),
            "target": arriving("target", entry(slot.d)),
            "immediate": arriving("immediate", issue.immediate),
            "turn": arriving("turn", issue.turn),
            **{name: value for name, (_, value) in zip("abc", reads, strict=True)},
        }
        for unit in units:
            m.d.comb += unit.wipe.eq(self.host.wipe)
            m.d.comb += [getattr(unit.request, name).eq(value) for name, value in members.items()]
