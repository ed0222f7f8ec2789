"""The lanes: data memory joined to the units."""

from collections.abc import Sequence
from functools import reduce
from operator import or_, xor

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hw.logic.layouts import struct, view
from hw.logic.parity import with_parity
from hw.logic.pipeline import copies, delay, register, register_or_zero
from hw.logic.redundancy import Twinned
from hw.processor.data_memory import WRITE_PARITY_CYCLES, DataMemory
from hw.processor.sequencer import issue_signature
from hw.spec import isa, registers
from hw.spec.core import Core
from hw.spec.isa import Op
from hw.spec.unit import READ_CYCLES
from hw.units.base import UnitComponent, response_signature
from hw.units.flags import FlagUnit, fault_layout
from hw.units.keys import KeyPort, KeyStore
from hw.units.table import TableUnit, TableWrite
from hw.units.words import WordUnit

ModulusWrite = wiring.Signature(
    {"valid": Out(1), "index": Out(struct(registers.MODULI_INDEX)), "data": Out(32)}
)
HOST_READ_CYCLES = READ_CYCLES + 1
_LAST = isa.LANES - 1


def host_signature(core: Core) -> wiring.Signature:
    """The job engine's way into the registers, while no program runs.

    `value` is the entry at `address` HOST_READ_CYCLES earlier, and its parity counts if that read
    was `checked`. `parity` is what a write's parity had to be, a cycle after it. At `audit`, every
    result must have landed. A cycle after `next_wipe`, zero is written at `wipe_address` and the
    units clear themselves. `address` must then be 0.
    """
    return wiring.Signature(
        {
            "write": Out(response_signature(core)),
            "parity": Out(1),
            "address": Out(range(core.data_entries)),
            "checked": Out(1),
            "audit": Out(1),
            "value": In(core.width),
            "next_wipe": Out(1),
            "wipe_address": Out(range(core.data_entries)),
            "clear_flags": Out(1),
            "faults": In(fault_layout(core)),
        }
    )


class Datapath(wiring.Component):
    """Reads each lane's operands, shows them to all its units, and writes back what they give.

    It is `corrupt` if a register, a built-in operation or a modulus fails its check, or if a result
    does not land where it was meant to. Whether a unit computed rightly is left to the program.
    """

    def __init__(self, core: Core) -> None:
        self._core = core
        super().__init__(
            {
                "issue": In(issue_signature(core)),
                "host": In(host_signature(core)),
                "modulus_write": In(ModulusWrite),
                "table_write": In(TableWrite),
                "keys": In(KeyPort),
                "units_busy": Out(1),
                "condition": Out(1),
                "corrupt": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        twinned = Twinned(m)
        core, host, issue = self._core, self.host, self.issue
        widths = {(lane, name): core.width for lane in range(isa.LANES) for name in "ab"}
        widths[_LAST, "c"] = isa.DIGIT_BITS
        if core.addend_bits:
            widths[0, "c"] = core.addend_bits
        m.submodules.memory = memory = DataMemory(core, list(widths.values()))
        reads = dict(zip(widths, memory.reads, strict=True))
        has_job = issue.peer < issue.jobs
        for (lane, name), read in reads.items():
            self._address(m, twinned, lane, name, read, has_job)
        m.d.comb += [memory.next_wipe.eq(host.next_wipe), host.value.eq(reads[0, "a"].value)]
        wipe = register(twinned, host.next_wipe, "wipe")

        lanes, setup_failed = self._units(m, twinned)
        next_members = {
            "immediate": register(twinned, issue.immediate, "next_immediate"),
            "context": register(twinned, issue.context, "next_context"),
            "turn": register(m, issue.turn, "next_turn"),
        }
        words, table, flags = self._built_in_units(m, next_members)
        m.d.comb += [
            words.has_job.eq(delay(twinned, has_job, READ_CYCLES, "has_job")),
            words.operand_parities.eq(Cat(reads[_LAST, name].parity for name in "ab")),
        ]
        lanes[_LAST] += [words, table, flags, *self._hashing_units(m)]
        members = {name: register(m, value, name) for name, value in next_members.items()}

        # For each lane, the writes whose parity is known beforehand.
        predicted = [[(host.write, host.parity)], [(u.response, u.parity) for u in (words, table)]]
        failures = [setup_failed, memory.corrupt, self._unlanded(m, memory.writes)]
        for lane, units in enumerate(lanes):
            operands = {name: read.value for (own, name), read in reads.items() if own == lane}
            self._feed(m, twinned, lane, units, members | operands)
            responses = [unit.response for unit in units] + ([host.write] if lane == 0 else [])
            write = memory.writes[lane]
            target = reduce(or_, (response.target for response in responses))
            m.d.comb += [
                write.valid.eq(Cat(response.valid for response in responses).any()),
                write.target.eq(Mux(wipe, host.wipe_address, target)),
                write.value.eq(reduce(or_, (response.value for response in responses))),
            ]
            failures.append(_mispredicted(m, predicted[lane], memory.written_parity[lane]))
            failures += [unit.damaged for unit in units]
        m.d.comb += self.units_busy.eq(Cat(unit.busy for units in lanes for unit in units).any())
        m.d.sync += self.corrupt.eq(
            Cat(*failures, register(m, twinned.mismatch(), "flipped")).any()
        )
        return m

    def _address(
        self,
        m: Module,
        twinned: Twinned,
        lane: int,
        name: str,
        read: wiring.PureInterface,
        has_job: Value,
    ) -> None:
        """Drive an operand's banks straight from flip-flops: one from each twin."""
        issue, for_host = self.issue, (lane, name) == (0, "a")
        from_peer = (lane, name) == (_LAST, "a")
        number = Signal(range(self._core.registers), reset_less=True, name=f"number_{lane}{name}")
        context = Signal(len(issue.context), reset_less=True, name=f"context_{lane}{name}")
        twinned.d.sync += context.eq(issue.next_peer if from_peer else issue.next_context)
        with m.If(issue.advances):
            twinned.d.sync += number.eq(issue.next_slots[lane][name])
        with m.If(~issue.next_valid):
            idle = Cat(number, context).eq(self.host.address) if for_host else number.eq(0)
            twinned.d.sync += idle
        m.d.comb += Cat(read.address).eq(Cat(twinned.holders(Cat(number, context))))

        checked = issue.valid & has_job if from_peer else issue.valid
        if for_host:
            checked |= register(m, self.host.checked, "host_checked")
        m.d.comb += read.checked.eq(checked)

    def _units(self, m: Module, twinned: Twinned) -> tuple[list[list[UnitComponent]], Value]:
        """The core's own units in their lanes, and whether they lack a sound setup for the run."""
        core, setup = self._core, self.modulus_write
        lanes: list[list[UnitComponent]] = [[] for _ in range(isa.LANES)]
        for index, description in enumerate(core.units):
            unit = m.submodules[f"unit_{index}"] = description.build(core)
            lanes[description.lane].append(unit)
            port, chosen = unit.setup, setup.valid & (setup.index.unit == index)
            place = register(twinned, Cat(chosen, setup.index.slot, setup.index.word), "setup_at")
            m.d.comb += [
                Cat(port.valid, port.slot, port.word, port.entry).eq(place),
                Cat(port.data, port.parity).eq(*copies(m, with_parity(setup.data), 1, "setup")),
            ]

        # Idle units read any slot. Only those that a run names count, as no other is mended.
        loaded, named = Signal(isa.MODULUS_SLOTS), Signal(isa.MODULUS_SLOTS, reset_less=True)
        m.d.sync += loaded.eq(loaded | setup.valid << setup.index.slot)
        for unit, *_ in filter(None, lanes):
            with m.If(unit.request.op >= Op.ADD):
                m.d.sync += named.bit_select(unit.request.slot, 1).eq(1)
        with m.If(self.host.clear_flags | self.host.next_wipe):
            m.d.sync += named.eq(0)
        corrupt = register(
            m, reduce(or_, (unit.corrupt for units in lanes for unit in units), Const(0)), "slots"
        )
        return lanes, register(m, ((corrupt | ~loaded) & named).any(), "setup_failed")

    def _built_in_units(
        self, m: Module, next_members: dict[str, Signal]
    ) -> tuple[WordUnit, TableUnit, FlagUnit]:
        m.submodules.words = words = WordUnit(self._core)
        m.submodules.table = table = TableUnit(self._core)
        m.submodules.flags = flags = FlagUnit(self._core)
        wiring.connect(m, wiring.flipped(self.table_write), table.write)
        m.d.comb += [
            *(unit.issued_immediate.eq(self.issue.immediate) for unit in (words, table)),
            *(unit.issued_turn.eq(self.issue.turn) for unit in (words, table)),
            *(unit.next_immediate.eq(next_members["immediate"]) for unit in (words, table, flags)),
            flags.next_context.eq(next_members["context"]),
            flags.clear.eq(self.host.clear_flags),
            self.host.faults.eq(flags.faults),
            self.condition.eq(flags.condition),
        ]
        return words, table, flags

    def _hashing_units(self, m: Module) -> list[UnitComponent]:
        if not self._core.hashes:
            return []
        m.submodules.sha256 = sha256 = self._core.hash_unit.build(self._core)
        m.submodules.keys = keys = KeyStore(self._core)
        wiring.connect(m, wiring.flipped(self.keys), keys.port)
        return [sha256, keys]

    def _unlanded(self, m: Module, writes: Sequence[wiring.PureInterface]) -> Value:
        """Say whether the registers written by an audit were not those that had been named.

        Each result's address is XORed into a sum as it is issued, and again as it lands.
        """
        issue, host = self.issue, self.host
        with_result = [op for op in Op if "d" in op.fields]
        notes = [register(m, Cat(w.target, w.valid), "landed") for w in (*writes, host.write)]
        for slot in issue.slots:
            expects = issue.valid & slot.op.matches(*with_result)
            notes.append(register_or_zero(m, Cat(slot.d, issue.context, 1), expects, "expected"))
        pending = Signal(len(notes[0]), reset_less=True)
        m.d.sync += pending.eq(reduce(xor, notes, pending))
        with m.If(delay(m, host.next_wipe, 2, "wiped")):
            m.d.sync += pending.eq(0)
        return register(m, host.audit & pending.any(), "unlanded")

    def _feed(
        self,
        m: Module,
        twinned: Twinned,
        lane: int,
        units: list[UnitComponent],
        members: dict[str, Value],
    ) -> None:
        """Give a lane's units their request: these `members`, and the rest from the lane's slot."""
        issue, slot = self.issue, self.issue.slots[lane]
        issues = issue.valid
        if self._core.starts_alone(Op.INVERT, lane, isa.START_IMMEDIATE.pack(alone=1)):
            alone = (slot.op == Op.INVERT) & view(isa.START_IMMEDIATE, issue.immediate).alone
            issues &= ~alone | (issue.context == 0)
        target = Cat(slot.d, issue.context)
        members["target"] = delay(m, target, READ_CYCLES, f"lane_{lane}_target")
        announced = {"op": Mux(issues, slot.op, Op.NOP), "slot": slot.modulus}
        for name, value in announced.items():
            early = delay(twinned, value, READ_CYCLES - 1, f"next_{name}")
            members[f"next_{name}"] = early
            members[name] = register(twinned, early, f"lane_{lane}_{name}")
        for unit, wipe in zip(
            units, copies(twinned, self.host.next_wipe, len(units), "wipe"), strict=True
        ):
            m.d.comb += unit.wipe.eq(wipe)
            m.d.comb += [getattr(unit.request, name).eq(value) for name, value in members.items()]


def _mispredicted(
    m: Module, predicted: Sequence[tuple[wiring.PureInterface, Value]], written_parity: Value
) -> Value:
    """Say whether one of these responses was written with another parity than it had to have."""
    valid = Cat(response.valid for response, _ in predicted).any()
    parity = delay(m, Cat(bit for _, bit in predicted).xor(), WRITE_PARITY_CYCLES - 1, "predicted")
    wrong = delay(m, valid, WRITE_PARITY_CYCLES, "is_predicted") & (parity != written_parity)
    return register(m, wrong, "mispredicted")
