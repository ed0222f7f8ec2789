"""The control registers, and the rules for what the bus may touch and when."""

from functools import reduce
from operator import or_

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hw.axi.ports import REGIONS, WINDOW_INDEX_BITS, Access
from hw.logic.compressor import wire
from hw.logic.layouts import struct, view
from hw.logic.pipeline import delay, register, register_or_zero
from hw.logic.redundancy import Twinned, Voted
from hw.processor.checksums import CrcControl
from hw.processor.datapath import ModulusWrite
from hw.processor.engine import SETTLING_CYCLES, Orders
from hw.processor.program_memory import InstructionWrite
from hw.processor.windows import PEEK_CYCLES, WindowWrite
from hw.spec import isa, registers
from hw.spec.core import Core
from hw.spec.registers import Command, Register, Status, Window
from hw.units.keys import KeyPort
from hw.units.table import TableWrite


class ControlPort(wiring.Component):
    """Answers every access. One that is not allowed reads zero, changes nothing and sets REFUSED.

    While the core is busy, only control registers can be read, no run can start, and only
    INTERRUPT_ENABLE can be set. In secret mode the registers cannot be read. A write that changes
    what the core would run is held until a secret run's leftovers have been wiped.

    A cycle of `alarm` raises CORRUPT and resets the engine. `corrupt` is this port's own cause.
    """

    def __init__(self, core: Core) -> None:
        self._core = core
        super().__init__(
            {
                "access": In(Access),
                "orders": Out(Orders),
                "irq": Out(1),
                "job_write": Out(WindowWrite),
                "modulus_write": Out(ModulusWrite),
                "instruction_write": Out(InstructionWrite),
                "table_write": Out(TableWrite),
                "keys": Out(KeyPort),
                "result_index": Out(WINDOW_INDEX_BITS),
                "result": In(32),
                "peek": Out(struct(registers.DATA_INDEX)),
                "peeked": In(32),
                "checksums": Out(CrcControl),
                "alarm": In(1),
                "corrupt": Out(1),
            }
        )
        self._flags = {
            flag: Signal(name=str(flag.name).lower())
            for flag in (Status.DONE, Status.REFUSED, Status.MEMORY_ERROR, Status.CORRUPT)
        }
        self._interrupt_enable = Signal(name="interrupt_enable")
        self._cycles = Signal(64, name="cycles")
        self._program_cycles = Signal(32, name="program_cycles")

    def elaborate(self, platform: object) -> Module:
        m = Module()
        twinned, voted = Twinned(m), Voted(m)
        access, orders, flags = self.access, self.orders, self._flags
        # The bus waits out the wipes that it did not ask for: after a reset, and before a setup.
        own_wipe = Signal(init=1)
        holds_secrets = Signal()
        settling = Signal(SETTLING_CYCLES)

        needs_wipe = access.is_setup & holds_secrets & ~orders.busy
        waits = own_wipe | settling[0]
        m.d.comb += access.ready.eq(~waits & ~needs_wipe)

        # An access is only noted as it is accepted. It takes effect from these registers.
        whole = access.whole
        kinds = {
            "any_write": access.valid & access.write,
            "write": whole,
            "idle_write": whole & ~orders.busy,
        }
        any_writes, writes, idle_writes = noted = [Signal(name=name) for name in kinds]
        twinned.d.sync += Cat(noted).eq(Mux(access.ready, Cat(kinds.values()), 0))
        reads = Signal(name="read")
        voted.d.sync += reads.eq(access.ready & access.valid & ~access.write)
        data = register(m, access.write_data, "data")
        damaged_data = register(m, data.xor() != register(m, access.parity, "parity"), "damaged")
        index = register(twinned, access.address, "index")
        within = {
            window: register(twinned, access.region == number, "within")
            for number, window in enumerate(REGIONS, 1)
        }
        to_control = access.region == REGIONS.index(registers.CONTROL) + 1
        word = access.address[: (registers.CONTROL.words - 1).bit_length()]
        writable = (Register.COMMAND, *self._settings())
        at = {
            each: register(
                twinned if each in writable else m, to_control & (word == each // 4), "at"
            )
            for each in Register
        }

        # Commands and descriptors take effect before the next access is looked at.
        twinned.d.sync += [settling.eq(settling >> 1), orders.run.eq(0), orders.reset.eq(0)]
        with m.If(wire(m, whole & to_control, "unsettles", keep=True) & access.ready):
            twinned.d.sync += settling.eq(-1)

        resident = {
            registers.MODULI: self.modulus_write,
            registers.INSTRUCTIONS: self.instruction_write,
            registers.TABLE: self.table_write,
        }
        memories = {registers.JOBS: self.job_write, **resident}
        if self._core.hashes:
            # Keys stay out of the CRC, which the bus can read. Each slot has a checksum instead.
            memories[registers.KEYS] = self.keys.write
        for window, port in memories.items():
            m.d.comb += [
                port.valid.eq(idle_writes & within[window]),
                Value.cast(port.index).eq(index),
                port.data.eq(data),
            ]
        m.d.comb += [
            self.checksums.setup.valid.eq(Cat(port.valid for port in resident.values()).any()),
            self.checksums.setup.data.eq(data ^ index),
        ]

        with m.If(writes & at[Register.INTERRUPT_ENABLE]):
            voted.d.sync += self._interrupt_enable.eq(data)
        for offset, setting in self._run_settings().items():
            with m.If(idle_writes & at[offset]):
                twinned.d.sync += setting.eq(data)
            # Beside a second reset, a setting is one load on the reset line, and not sixty.
            just_reset = Signal(init=1)
            twinned.d.sync += just_reset.eq(0)
            with m.If(just_reset):
                twinned.d.sync += setting.eq(0)

        with m.If(orders.finishing):
            twinned.d.sync += own_wipe.eq(0)
            m.d.sync += flags[Status.DONE].eq(flags[Status.DONE] | ~own_wipe)
        with m.If(orders.memory_error):
            m.d.sync += flags[Status.MEMORY_ERROR].eq(1)
        with m.If(orders.busy & ~own_wipe):
            twinned.d.sync += self._cycles.eq(self._cycles + 1)
        with m.If(orders.running):
            m.d.sync += self._program_cycles.eq(self._program_cycles + 1)
        with m.If(orders.run):
            twinned.d.sync += self._cycles.eq(0)
        with m.If(register(m, orders.run, "began")):
            m.d.sync += self._program_cycles.eq(0)
        with m.If(access.valid & ~waits & needs_wipe):
            twinned.d.sync += [own_wipe.eq(1), orders.reset.eq(1)]
        to_jobs = access.region == REGIONS.index(registers.JOBS) + 1
        gives_job = kinds["idle_write"] & to_jobs & ~waits
        twinned.d.sync += holds_secrets.eq(
            ~orders.reset & (holds_secrets | orders.program.secret & (orders.run | gives_job))
        )

        commands = writes & at[Register.COMMAND]
        clears = self._command(m, twinned, commands, view(registers.COMMAND, data).jobs)
        self._keep_checksums(m, clears, idle_writes & at[Register.JOBS_CRC], data)
        m.d.comb += self.keys.unlocked.eq(orders.program.secret & orders.program.keys)
        settable = (Register.JOBS_CRC, *self._run_settings())
        while_idle = Cat(*(within[each] for each in memories), *map(at.get, settable))
        always = at[Register.COMMAND] | at[Register.INTERRUPT_ENABLE]
        carried_out = idle_writes & while_idle.any() | writes & always
        with m.If(any_writes & ~carried_out):
            m.d.sync += flags[Status.REFUSED].eq(1)
        with m.If(self.alarm):
            m.d.sync += flags[Status.CORRUPT].eq(1)
            # Only once: a cause that lasts must not keep the wipe from ending.
            with m.If(~flags[Status.CORRUPT]):
                twinned.d.sync += orders.reset.eq(1)
                m.d.sync += flags[Status.DONE].eq(0)

        m.d.comb += [self.result_index.eq(index), self.peek.eq(index)]
        self._read(m, voted, reads, within, at)
        m.d.sync += [
            self.irq.eq(flags[Status.DONE] & self._interrupt_enable),
            self.corrupt.eq(twinned.mismatch() | damaged_data),
        ]
        return m

    def _keep_checksums(self, m: Module, clears: Value, expects: Value, data: Value) -> None:
        """Clear them early, since they depend on secrets. Words still arrive after a reset."""
        orders, checksums = self.orders, self.checksums
        resetting = Signal(init=1)
        m.d.sync += [
            resetting.eq(orders.reset | resetting & orders.busy),
            checksums.restart.eq(clears | orders.run | resetting & orders.busy),
            checksums.forget_jobs.eq(~orders.busy),
        ]
        with m.If(expects):
            m.d.sync += checksums.expected.eq(data)
        with m.If(~orders.busy & ~checksums.forget_jobs & ~expects):
            m.d.sync += checksums.expected.eq(0)

    def _settings(self) -> dict[Register, Value]:
        return {Register.INTERRUPT_ENABLE: self._interrupt_enable, **self._run_settings()}

    def _run_settings(self) -> dict[Register, Value]:
        orders = self.orders
        return {
            Register.SOURCE: orders.source,
            Register.TARGET: orders.target,
            Register.PROGRAM: orders.program.as_value(),
            Register.SHAPE: orders.shape.as_value(),
        }

    def _command(self, m: Module, twinned: Twinned, valid: Value, jobs: Value) -> Value:
        """Carry out a command, and say whether it clears the status."""
        orders, flags = self.orders, self._flags
        offered = view(registers.COMMAND, self.access.write_data)
        is_ = {
            each: register(twinned, offered.command == each, each.name.lower()) for each in Command
        }
        some_jobs = register(m, offered.jobs != 0, "some_jobs")
        one_group = register(m, offered.jobs <= orders.program.contexts, "one_group")
        aligned = register(m, Cat(orders.source[:2], orders.target[:2]) == 0, "aligned")

        runs = is_[Command.RUN] & one_group | is_[Command.RUN_BLOCK] & aligned
        runs &= ~orders.busy & orders.shape_fits & some_jobs & ~flags[Status.CORRUPT]
        clears = is_[Command.CLEAR] | is_[Command.RECOVER]
        # The engine takes these only with `run`.
        m.d.comb += [
            orders.block.eq(register(twinned, is_[Command.RUN_BLOCK], "block")),
            orders.jobs.eq(register(twinned, jobs, "jobs")),
        ]
        m.d.comb += self.keys.erase.eq(register(m, valid & is_[Command.RESET], "erase_keys"))
        with m.If(valid):
            with m.If(clears):
                m.d.sync += [
                    *(flag.eq(0) for flag in flags.values()),
                    flags[Status.CORRUPT].eq(flags[Status.CORRUPT] & ~is_[Command.RECOVER]),
                ]
            with m.Elif(is_[Command.RESET]):
                twinned.d.sync += orders.reset.eq(1)
                m.d.sync += flags[Status.DONE].eq(0)
            with m.Elif(runs):
                twinned.d.sync += orders.run.eq(1)
                m.d.sync += flags[Status.DONE].eq(0)
            with m.Else():
                m.d.sync += flags[Status.REFUSED].eq(1)
        return valid & clears

    def _read(
        self,
        m: Module,
        voted: Voted,
        reads: Value,
        within: dict[Window, Signal],
        at: dict[Register, Signal],
    ) -> None:
        access, orders, core = self.access, self.orders, self._core
        flags = {Status.BUSY: orders.busy, Status.SECRET: orders.program.secret, **self._flags}
        values = {
            **registers.identity(core.name, isa.ISA_VERSION, core.build_hash),
            Register.STATUS: Cat(flags[flag] for flag in sorted(flags)),
            Register.CYCLES_LOW: self._cycles[:32],
            Register.CYCLES_HIGH: self._cycles[32:],
            Register.PROGRAM_CYCLES: self._program_cycles,
            Register.CRC: self.checksums.crc,
            **self._settings(),
        }
        chosen = [Mux(at[Register(offset)], value, 0) for offset, value in values.items()]
        halves = (reduce(or_, chosen[first::2]) for first in range(2))
        setting = reduce(or_, (register_or_zero(m, half, reads, "setting") for half in halves))

        idle = register(m, ~orders.busy, "was_idle")
        to_results = within[registers.RESULTS] & idle
        to_data = within[registers.DATA] & idle & ~orders.program.secret
        with m.If(reads & ~(within[registers.CONTROL] | to_results | to_data)):
            m.d.sync += self._flags[Status.REFUSED].eq(1)

        # Each source answers after its own number of cycles. `setting` is zero unless it is due.
        answers = (
            (~to_results & ~to_data, 1, setting),
            (to_results, 1, self.result),
            (to_data, PEEK_CYCLES, self.peeked),
        )
        voted.d.sync += access.read_valid.eq(0)
        chosen = []
        for source, cycles, value in answers:
            with m.If(due := delay(voted, reads & source, cycles, "answer")):
                voted.d.sync += access.read_valid.eq(1)
            chosen.append(value if value is setting else Mux(due, value, 0))
        m.d.comb += access.read_data.eq(register(m, reduce(or_, chosen), "read_data"))
