"""The control registers, and the rules for what the bus may touch and when."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hw.axi.ports import WINDOW_INDEX_BITS, Access
from hw.logic.layouts import struct, view
from hw.logic.pipeline import delay, register
from hw.processor.datapath import ModulusWrite
from hw.processor.engine import Orders
from hw.processor.sequencer import InstructionWrite
from hw.processor.windows import WindowWrite
from hw.spec import isa, registers
from hw.spec.core import Core
from hw.spec.jobs import PLAN_CYCLES, STORE_LAG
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
            }
        )
        self._flags = {
            flag: Signal(name=str(flag.name).lower())
            for flag in (Status.DONE, Status.REFUSED, Status.MEMORY_ERROR)
        }
        self._interrupt_enable = Signal(name="interrupt_enable")
        self._cycles = Signal(64, name="cycles")

    def _within(self, window: Window) -> Value:
        bits = (window.words - 1).bit_length()
        return self.access.address[bits:] == window.offset // 4 >> bits

    def _at(self, *offsets: Register) -> Value:
        return self.access.address.matches(*(offset // 4 for offset in offsets))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        access, orders, flags = self.access, self.orders, self._flags
        # The bus waits out the wipes that it did not ask for: after a reset, and before a setup.
        own_wipe = Signal(init=1)
        holds_secrets = Signal()
        settling = Signal(PLAN_CYCLES)

        memories = {
            registers.JOBS: self.job_write,
            registers.MODULI: self.modulus_write,
            registers.INSTRUCTIONS: self.instruction_write,
            registers.TABLE: self.table_write,
        }
        to_memory = Cat(self._within(window) for window in memories).any()
        to_descriptor = self._at(Register.PROGRAM, Register.SHAPE)
        is_setup = to_descriptor | to_memory & ~self._within(registers.JOBS)
        needs_wipe = access.write & is_setup & holds_secrets & ~orders.busy
        waits = own_wipe | settling.any()
        m.d.comb += access.ready.eq(~waits & ~needs_wipe)

        accepted = access.valid & access.ready
        writes = accepted & access.write & ~access.partial
        idle_writes = writes & ~orders.busy
        m.d.sync += [settling.eq(settling >> 1), orders.run.eq(0), orders.reset.eq(0)]

        data = register(m, access.write_data, "data")
        index = register(m, access.address, "index")
        for window, port in memories.items():
            m.d.sync += port.valid.eq(idle_writes & self._within(window))
            m.d.comb += [Value.cast(port.index).eq(index), port.data.eq(data)]

        to_pointer = self._at(Register.SOURCE, Register.TARGET)
        for offset, target in self._settings().items():
            allowed = writes if offset is Register.INTERRUPT_ENABLE else idle_writes
            with m.If(allowed & self._at(offset)):
                m.d.sync += target.eq(access.write_data)
        # Commands and descriptors take effect before the next access is looked at.
        with m.If(writes & self._within(registers.CONTROL)):
            m.d.sync += settling.eq(-1)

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
        with m.If(
            orders.program.secret & (orders.run | idle_writes & self._within(registers.JOBS))
        ):
            m.d.sync += holds_secrets.eq(1)
        with m.If(orders.reset):
            m.d.sync += holds_secrets.eq(0)

        is_command = register(m, writes & self._at(Register.COMMAND), "is_command")
        self._command(m, is_command, view(registers.COMMAND, data))
        known = (to_memory | to_descriptor | to_pointer) & ~orders.busy
        known |= self._at(Register.COMMAND, Register.INTERRUPT_ENABLE)
        with m.If(accepted & access.write & (access.partial | ~known)):
            m.d.sync += flags[Status.REFUSED].eq(1)

        self._read(m, accepted & ~access.write, index)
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

    def _command(self, m: Module, valid: Value, word: Value) -> None:
        orders, flags = self.orders, self._flags
        block = word.command == Command.RUN_BLOCK
        aligned = (orders.source[:2] == 0) & (orders.target[:2] == 0)
        can_run = ~orders.busy & orders.shape_fits & (word.jobs != 0)
        can_run &= Mux(block, aligned, word.jobs <= orders.program.contexts)
        with m.If(valid):
            with m.If(word.command == Command.CLEAR):
                m.d.sync += Cat(*flags.values()).eq(0)
            with m.Elif(word.command == Command.RESET):
                m.d.sync += [orders.reset.eq(1), flags[Status.DONE].eq(0)]
            with m.Elif((block | (word.command == Command.RUN)) & can_run):
                m.d.sync += [
                    orders.run.eq(1),
                    orders.block.eq(block),
                    orders.jobs.eq(word.jobs),
                    flags[Status.DONE].eq(0),
                ]
            with m.Else():
                m.d.sync += flags[Status.REFUSED].eq(1)

    def _read(self, m: Module, reads: Value, index: Value) -> None:
        access, orders, core = self.access, self.orders, self._core
        flags = {Status.BUSY: orders.busy, Status.SECRET: orders.program.secret, **self._flags}
        values = {
            **registers.identity(core.name, isa.ISA_VERSION, core.build_hash),
            Register.STATUS: Cat(flags[flag] for flag in sorted(flags)),
            Register.CYCLES_LOW: self._cycles[:32],
            Register.CYCLES_HIGH: self._cycles[32:],
            **self._settings(),
        }
        setting = Signal(32)
        with m.Switch(index[: (registers.CONTROL.words - 1).bit_length()]):
            for offset, value in values.items():
                with m.Case(offset // 4):
                    m.d.comb += setting.eq(value)

        to_control = self._within(registers.CONTROL)
        to_results = self._within(registers.RESULTS) & ~orders.busy
        to_data = self._within(registers.DATA) & ~orders.busy & ~orders.program.secret
        with m.If(reads & ~(to_control | to_results | to_data)):
            m.d.sync += self._flags[Status.REFUSED].eq(1)

        # Each source answers after its own number of cycles; the others give zero.
        m.d.comb += [self.result_index.eq(index), self.peek.eq(index)]
        answers = (
            (~to_results & ~to_data, 1, Mux(register(m, to_control, "to_control"), setting, 0)),
            (to_results, 2, self.result),
            (to_data, 1 + STORE_LAG, self.peeked),
        )
        m.d.sync += [access.read_valid.eq(0), access.read_data.eq(0)]
        for chosen, cycles, value in answers:
            with m.If(delay(m, reads & chosen, cycles, "answer")):
                m.d.sync += [access.read_valid.eq(1), access.read_data.eq(value)]
