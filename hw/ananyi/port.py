"""The supervisor's signals, behind the AXI slave."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hw.ananyi.machine import ThesisProcessor
from hw.axi.ports import Access, Transfer
from hw.logic.layouts import struct, view
from hw.logic.pipeline import register
from hw.spec import isa, registers
from hw.spec.ananyi.bus import HALTED, HALTED_WORD, MEMORY, RESET_CYCLES
from hw.spec.core import Core
from hw.spec.registers import Command, Register, Status, Window


class SupervisorPort(wiring.Component):
    """Gives a `ThesisProcessor` the address map of `hw.spec.ananyi.bus`.

    An access that is not allowed reads zero, changes nothing and sets REFUSED. While the machine
    is busy, that is any to its memory. The AXI master, behind `transfer`, is never used.
    """

    def __init__(self, core: Core) -> None:
        self._core = core
        super().__init__({"access": In(Access), "transfer": Out(Transfer), "irq": Out(1)})

    def _within(self, window: Window) -> Value:
        bits = (window.words - 1).bit_length()
        return self.access.address[bits:] == window.offset // 4 >> bits

    def _at(self, offset: Register) -> Value:
        return self.access.address == offset // 4

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.machine = machine = ThesisProcessor(self._core)
        access = self.access
        done, refused, interrupt_enable, cycles = Signal(), Signal(), Signal(), Signal(64)
        # The bus waits out the clearing that follows a hardware reset.
        resetting, powering_up = Signal(init=1), Signal(init=1)
        cleared = Signal(range(RESET_CYCLES))

        active = machine.global_start | machine.busy | resetting
        was_active = register(m, active & ~powering_up, "was_active")
        busy = active | was_active
        m.d.sync += [machine.global_start.eq(0), self.irq.eq(done & interrupt_enable)]
        with m.If(was_active & ~active):
            m.d.sync += done.eq(1)
        with m.If(machine.busy):
            m.d.sync += cycles.eq(cycles + 1)

        accepted = access.valid & access.ready
        writes = accepted & access.whole
        reads = accepted & ~access.write
        to_memory = self._within(MEMORY) & ~busy
        m.d.comb += [access.ready.eq(~powering_up), machine.global_reset.eq(resetting)]
        with m.If(resetting):
            m.d.comb += [machine.supervisor.eq(1), machine.we.eq(1), machine.addr.eq(cleared)]
            m.d.sync += cleared.eq(cleared + 1)
            with m.If(cleared == RESET_CYCLES - 1):
                m.d.sync += [resetting.eq(0), powering_up.eq(0)]
        with m.Elif((reads | writes) & to_memory):
            m.d.comb += [machine.supervisor.eq(1), machine.we.eq(writes)]
            m.d.comb += [machine.addr.eq(access.address), machine.din.eq(access.write_data)]

        command = view(registers.COMMAND, access.write_data).command
        commands = writes & self._at(Register.COMMAND)
        with m.If(commands & (command == Command.CLEAR)):
            m.d.sync += [done.eq(0), refused.eq(0)]
        with m.Elif(commands & (command == Command.RESET)):
            m.d.sync += [resetting.eq(1), cleared.eq(0), done.eq(0)]
        with m.Elif(commands & (command == Command.RUN) & ~busy):
            m.d.sync += [machine.global_start.eq(1), done.eq(0), cycles.eq(0)]
        with m.Elif(writes & self._at(Register.INTERRUPT_ENABLE)):
            m.d.sync += interrupt_enable.eq(access.write_data)
        with m.Elif(writes & self._at(Register.PROGRAM) & ~busy):
            m.d.sync += machine.entry.eq(access.write_data)
        with m.Elif(accepted & access.write & ~(writes & to_memory)):
            m.d.sync += refused.eq(1)
        with m.If(resetting):
            m.d.sync += cycles.eq(0)

        halted = Signal(struct(HALTED_WORD))
        m.d.comb += [halted.halt.eq(machine.halt), halted.pc.eq(machine.pc)]
        status = {Status.BUSY: busy, Status.DONE: done, Status.REFUSED: refused}
        readable = {
            **registers.identity(self._core.name, isa.ISA_VERSION, self._core.build_hash),
            Register.STATUS: Cat(status.get(flag, False) for flag in sorted(Status)),
            Register.CYCLES_LOW: cycles[:32],
            Register.CYCLES_HIGH: cycles[32:],
            Register.INTERRUPT_ENABLE: interrupt_enable,
            Register.PROGRAM: machine.entry,
            HALTED.offset: halted,
        }
        word = Signal(32)
        with m.If(reads), m.Switch(access.address):
            for offset, value in readable.items():
                with m.Case(offset // 4):
                    m.d.sync += word.eq(value)
            with m.Default():
                m.d.sync += word.eq(0)
                with m.If(~to_memory & ~self._within(registers.CONTROL)):
                    m.d.sync += refused.eq(1)
        answers = register(m, reads, "answers")
        from_memory = register(m, reads & to_memory, "from_memory")
        m.d.sync += [
            access.read_valid.eq(answers),
            access.read_data.eq(Mux(from_memory, machine.dout, Mux(answers, word, 0))),
        ]
        return m
