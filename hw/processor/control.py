"""The control registers, and the rules for what the bus may touch and when."""

from functools import reduce
from operator import or_

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hw.axi.ports import REGIONS, WINDOW_INDEX_BITS, Access
from hw.logic.compressor import wire
from hw.logic.layouts import struct, view
from hw.logic.pipeline import delay, register
from hw.processor.datapath import ModulusWrite
from hw.processor.engine import SETTLING_CYCLES, Orders
from hw.processor.program_memory import InstructionWrite
from hw.processor.windows import PEEK_CYCLES, WindowWrite
from hw.spec import isa, registers
from hw.spec.core import Core
from hw.spec.registers import Command, Register, Status, Window
from hw.units.table import TableWrite


class ControlPort(wiring.Component):
    """Answers every access. One that is not allowed reads zero, changes nothing and sets REFUSED.

    While the core is busy, only control registers can be read, and only CLEAR, RESET and
    INTERRUPT_ENABLE written. In secret mode the registers cannot be read. A write that changes
    what the core would run is held until a secret run's leftovers have been wiped.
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
                "result_index": Out(WINDOW_INDEX_BITS),
                "result": In(32),
                "peek": Out(struct(registers.DATA_INDEX)),
                "peeked": In(32),
                "corrupt": In(1),
                "withhold": Out(1),
            }
        )
        self._flags = {
            flag: Signal(name=str(flag.name).lower())
            for flag in (Status.DONE, Status.REFUSED, Status.MEMORY_ERROR, Status.CORRUPT)
        }
        self._interrupt_enable = Signal(name="interrupt_enable")
        self._cycles = Signal(64, name="cycles")

    def elaborate(self, platform: object) -> Module:
        m = Module()
        access, orders, flags = self.access, self.orders, self._flags
        # The bus waits out the wipes that it did not ask for: after a reset, and before a setup.
        own_wipe = Signal(init=1)
        holds_secrets = Signal()
        settling = Signal(SETTLING_CYCLES)

        needs_wipe = access.is_setup & holds_secrets & ~orders.busy
        waits = own_wipe | settling[0]
        m.d.comb += access.ready.eq(~waits & ~needs_wipe)

        # An access is only noted as it is accepted. It takes effect from these registers.
        whole = wire(m, access.valid & access.write & ~access.partial, "whole", keep=True)
        kinds = {
            "read": access.valid & ~access.write,
            "any_write": access.valid & access.write,
            "write": whole,
            "idle_write": whole & ~orders.busy,
        }
        reads, any_writes, writes, idle_writes = noted = [Signal(name=name) for name in kinds]
        m.d.sync += Cat(noted).eq(Mux(access.ready, Cat(kinds.values()), 0))
        data = register(m, access.write_data, "data")
        index = register(m, access.address, "index")
        within = {
            window: register(m, access.region == number, "within")
            for number, window in enumerate(REGIONS, 1)
        }
        to_control = access.region == REGIONS.index(registers.CONTROL) + 1
        word = access.address[: (registers.CONTROL.words - 1).bit_length()]
        at = {each: register(m, to_control & (word == each // 4), "at") for each in Register}

        # Commands and descriptors take effect before the next access is looked at.
        m.d.sync += [settling.eq(settling >> 1), orders.run.eq(0), orders.reset.eq(0)]
        with m.If(wire(m, whole & to_control, "unsettles", keep=True) & access.ready):
            m.d.sync += settling.eq(-1)

        memories = {
            registers.JOBS: self.job_write,
            registers.MODULI: self.modulus_write,
            registers.INSTRUCTIONS: self.instruction_write,
            registers.TABLE: self.table_write,
        }
        for window, port in memories.items():
            m.d.comb += [
                port.valid.eq(idle_writes & within[window]),
                Value.cast(port.index).eq(index),
                port.data.eq(data),
            ]

        for offset, target in self._settings().items():
            allowed = writes if offset is Register.INTERRUPT_ENABLE else idle_writes
            with m.If(allowed & at[offset]):
                m.d.sync += target.eq(data)
        # Beside a second reset, the settings are one load on the reset line, and not a hundred.
        just_reset = Signal(init=1)
        m.d.sync += just_reset.eq(0)
        with m.If(just_reset):
            m.d.sync += Cat(self._settings().values()).eq(0)

        with m.If(orders.finishing):
            m.d.sync += [own_wipe.eq(0), flags[Status.DONE].eq(flags[Status.DONE] | ~own_wipe)]
        with m.If(orders.memory_error):
            m.d.sync += flags[Status.MEMORY_ERROR].eq(1)
        with m.If(orders.busy & ~own_wipe):
            m.d.sync += self._cycles.eq(self._cycles + 1)
        with m.If(orders.run):
            m.d.sync += self._cycles.eq(0)
        with m.If(access.valid & ~waits & needs_wipe):
            m.d.sync += [own_wipe.eq(1), orders.reset.eq(1)]
        to_jobs = access.region == REGIONS.index(registers.JOBS) + 1
        gives_job = kinds["idle_write"] & to_jobs & ~waits
        m.d.sync += holds_secrets.eq(
            ~orders.reset & (holds_secrets | orders.program.secret & (orders.run | gives_job))
        )

        self._command(m, writes & at[Register.COMMAND], view(registers.COMMAND, data).jobs)
        while_idle = Cat(*(within[each] for each in memories), *map(at.get, self._settings()))
        always = at[Register.COMMAND] | at[Register.INTERRUPT_ENABLE]
        carried_out = idle_writes & while_idle.any() | writes & always
        with m.If(any_writes & ~carried_out):
            m.d.sync += flags[Status.REFUSED].eq(1)
        with m.If(self.corrupt):
            m.d.sync += flags[Status.CORRUPT].eq(1)
        m.d.comb += self.withhold.eq(flags[Status.CORRUPT])

        m.d.comb += [self.result_index.eq(index), self.peek.eq(index)]
        self._read(m, reads, within, at)
        m.d.sync += self.irq.eq(flags[Status.DONE] & self._interrupt_enable)
        return m

    def _settings(self) -> dict[Register, Value]:
        orders = self.orders
        return {
            Register.INTERRUPT_ENABLE: self._interrupt_enable,
            Register.SOURCE: orders.source,
            Register.TARGET: orders.target,
            Register.PROGRAM: orders.program.as_value(),
            Register.SHAPE: orders.shape.as_value(),
        }

    def _command(self, m: Module, valid: Value, jobs: Value) -> None:
        orders, flags = self.orders, self._flags
        offered = view(registers.COMMAND, self.access.write_data)
        is_ = {each: register(m, offered.command == each, each.name.lower()) for each in Command}
        some_jobs = register(m, offered.jobs != 0, "some_jobs")
        one_group = register(m, offered.jobs <= orders.program.contexts, "one_group")
        aligned = register(m, Cat(orders.source[:2], orders.target[:2]) == 0, "aligned")

        runs = is_[Command.RUN] & one_group | is_[Command.RUN_BLOCK] & aligned
        runs &= ~orders.busy & orders.shape_fits & some_jobs
        # The engine takes these only with `run`.
        m.d.comb += [
            orders.block.eq(register(m, is_[Command.RUN_BLOCK], "block")),
            orders.jobs.eq(register(m, jobs, "jobs")),
        ]
        with m.If(valid):
            with m.If(is_[Command.CLEAR]):
                m.d.sync += Cat(*flags.values()).eq(0)
            with m.Elif(is_[Command.RESET]):
                m.d.sync += [orders.reset.eq(1), flags[Status.DONE].eq(0)]
            with m.Elif(runs):
                m.d.sync += [orders.run.eq(1), flags[Status.DONE].eq(0)]
            with m.Else():
                m.d.sync += flags[Status.REFUSED].eq(1)

    def _read(
        self, m: Module, reads: Value, within: dict[Window, Signal], at: dict[Register, Signal]
    ) -> None:
        access, orders, core = self.access, self.orders, self._core
        flags = {Status.BUSY: orders.busy, Status.SECRET: orders.program.secret, **self._flags}
        values = {
            **registers.identity(core.name, isa.ISA_VERSION, core.build_hash),
            Register.STATUS: Cat(flags[flag] for flag in sorted(flags)),
            Register.CYCLES_LOW: self._cycles[:32],
            Register.CYCLES_HIGH: self._cycles[32:],
            **self._settings(),
        }
        chosen = [Mux(at[Register(offset)], value, 0) for offset, value in values.items()]
        halves = (reduce(or_, chosen[first::2]) for first in range(2))
        setting = reduce(or_, (register(m, half, "setting") for half in halves))

        idle = register(m, ~orders.busy, "was_idle")
        to_results = within[registers.RESULTS] & idle
        to_data = within[registers.DATA] & idle & ~orders.program.secret
        with m.If(reads & ~(within[registers.CONTROL] | to_results | to_data)):
            m.d.sync += self._flags[Status.REFUSED].eq(1)

        # Each source answers after its own number of cycles. Outside CONTROL, `setting` is zero.
        answers = (
            (~to_results & ~to_data, 1, setting),
            (to_results, 1, self.result),
            (to_data, PEEK_CYCLES, self.peeked),
        )
        m.d.sync += [access.read_valid.eq(0), access.read_data.eq(0)]
        for source, cycles, value in answers:
            with m.If(delay(m, reads & source, cycles, "answer")):
                m.d.sync += [access.read_valid.eq(1), access.read_data.eq(value)]
