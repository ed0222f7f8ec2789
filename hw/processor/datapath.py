"""The lanes: data memory joined to the units."""

from functools import reduce
from operator import or_

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hw.logic.layouts import struct, view
from hw.logic.parity import with_parity
from hw.logic.pipeline import copies, delay, register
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

    `value` is the entry at `address` two cycles earlier. A cycle after `next_wipe`, zero is written
    at `wipe_address` and the units clear themselves. `address` must then be 0.
    """
    return wiring.Signature(
        {
            "write": Out(response_signature(core)),
            "address": Out(range(core.data_entries)),
            "value": In(core.width),
            "next_wipe": Out(1),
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
                "corrupt": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        core, host = self._core, self.host
        addend_bits = max(core.addend_bits, isa.DIGIT_BITS)
        widths = [core.width, core.width, addend_bits, core.width, core.width, isa.DIGIT_BITS]
        m.submodules.memory = memory = DataMemory(core, widths)
        m.d.comb += memory.next_wipe.eq(host.next_wipe)
        wipe = register(m, host.next_wipe, "wipe")

        for lane, units in enumerate(self._units(m)):
            reads = memory.reads[3 * lane : 3 * lane + 3]
            self._feed(m, lane, units, reads)
            responses = [unit.response for unit in units] + ([host.write] if lane == 0 else [])
            write = memory.writes[lane]
            target = reduce(or_, (response.target for response in responses))
            m.d.comb += [
                write.valid.eq(Cat(response.valid for response in responses).any()),
                write.target.eq(Mux(wipe, host.wipe_address, target)),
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
            port, chosen = unit.setup, setup.valid & (setup.index.unit == index)
            written = Cat(chosen, setup.index.slot, setup.index.word, with_parity(setup.data))
            members = Cat(port.valid, port.slot, port.word, port.entry, port.data, port.parity)
            m.d.comb += members.eq(*copies(m, written, 1, "setup"))
        damaged_setup = self._damaged_setup(m, lanes)

        m.submodules.words = words = WordUnit(core)
        m.submodules.table = table = TableUnit(core)
        m.submodules.flags = flags = FlagUnit(core)
        lanes[-1] += [words, table, flags]
        wiring.connect(m, wiring.flipped(self.table_write), table.write)
        m.d.comb += [
            words.has_job.eq(delay(m, self.issue.peer < self.issue.jobs, READ_CYCLES, "has_job")),
            self.corrupt.eq(damaged_setup | table.damaged),
            *(unit.issued_immediate.eq(self.issue.immediate) for unit in (words, table)),
            *(unit.issued_turn.eq(self.issue.turn) for unit in (words, table)),
            flags.clear.eq(host.clear_flags),
            host.faults.eq(flags.faults),
            self.condition.eq(flags.condition),
            self.units_busy.eq(Cat(unit.busy for units in lanes for unit in units).any()),
        ]
        return lanes

    def _damaged_setup(self, m: Module, lanes: list[list[UnitComponent]]) -> Value:
        """Idle units read any slot. Only those that a run names count, as no other is mended."""
        named = Signal(isa.MODULUS_SLOTS, reset_less=True)
        for unit, *_ in filter(None, lanes):
            with m.If(unit.request.op >= Op.ADD):
                m.d.sync += named.bit_select(unit.request.slot, 1).eq(1)
        with m.If(self.host.clear_flags | self.host.next_wipe):
            m.d.sync += named.eq(0)
        corrupt = register(
            m, reduce(or_, (unit.corrupt for units in lanes for unit in units), Const(0)), "slots"
        )
        return (corrupt & named).any()

    def _feed(
        self, m: Module, lane: int, units: list[UnitComponent], reads: list[tuple[Value, Value]]
    ) -> None:
        issue, slot = self.issue, self.issue.slots[lane]
        register_bits = (self._core.registers - 1).bit_length()

        def entry(number: Value, context: Value = issue.context) -> Value:
            return Cat(number[:register_bits], context)

        valids = copies(m, issue.next_valid, len(reads), "reading")
        for name, (address, _), valid in zip("abc", reads, valids, strict=True):
            idle = self.host.address if (lane, name) == (0, "a") else 0
            context = issue.peer if (lane, name) == (isa.LANES - 1, "a") else issue.context
            m.d.comb += address.eq(Mux(valid, entry(slot[name], context), idle))

        def arriving(name: str, value: Value) -> Value:
            return delay(m, value, READ_CYCLES, f"lane_{lane}_{name}")

        issues = issue.valid
        if self._core.starts_alone(Op.INVERT, lane, isa.START_IMMEDIATE.pack(alone=1)):
            alone = (slot.op == Op.INVERT) & view(isa.START_IMMEDIATE, issue.immediate).alone
            issues &= ~alone | (issue.context == 0)
        members = {
            "context": arriving("context", issue.context),
            "immediate": arriving("immediate", issue.immediate),
            "turn": arriving("turn", issue.turn),
            "target": arriving("target", entry(slot.d)),
            **{name: value for name, (_, value) in zip("abc", reads, strict=True)},
        }
        announced = {"op": Mux(issues, slot.op, Op.NOP), "slot": slot.modulus}
        for name, value in announced.items():
            members[f"next_{name}"] = early = delay(m, value, READ_CYCLES - 1, f"next_{name}")
            members[name] = register(m, early, f"lane_{lane}_{name}")
        for unit, wipe in zip(
            units, copies(m, self.host.next_wipe, len(units), "wipe"), strict=True
        ):
            m.d.comb += unit.wipe.eq(wipe)
            m.d.comb += [getattr(unit.request, name).eq(value) for name, value in members.items()]
