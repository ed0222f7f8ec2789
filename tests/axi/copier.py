"""A processor that only copies, so that the AXI logic and the simulator can be tested alone."""

from amaranth import Cat, Module, Signal
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import In, Out

from hw.axi.ports import Access, Transfer
from hw.axi.shell import Shell
from hw.spec.fields import Layout
from hw.spec.registers import JOBS
from overlay.wrapper import wrapped_verilog

# Byte offsets. JOBS is the one window, for fetches and stores alike.
ADDRESS = 0x00
START = 0x04  # takes an ORDER
ABORT = 0x08
BUSY_CYCLES = 0x0C
ERROR = 0x10
DEAF = 0x14  # never answered

ORDER = Layout(words=11, store=1)


class Copier(wiring.Component):
    """`irq` is high from the end of a copy until the next write."""

    access: In(Access)
    transfer: Out(Transfer)
    irq: Out(1)

    def elaborate(self, platform):
        m = Module()
        access, transfer = self.access, self.transfer
        offset = access.address * 4
        in_window = (offset >= JOBS.offset) & (offset < JOBS.offset + 4 * JOBS.words)
        taken = access.valid & access.ready
        m.d.comb += access.ready.eq(offset != DEAF)

        m.submodules.window = window = memory.Memory(shape=32, depth=JOBS.words, init=[])
        host_write, host_read = window.write_port(), window.read_port()
        copy_write, copy_read = window.write_port(), window.read_port()
        m.d.comb += [
            host_write.en.eq(taken & access.write & in_window),
            host_write.addr.eq(access.address),
            host_write.data.eq(access.write_data),
            host_read.addr.eq(access.address),
            copy_write.en.eq(transfer.fetched_valid),
            copy_write.addr.eq(transfer.index),
            copy_write.data.eq(transfer.fetched),
            copy_read.addr.eq(transfer.index),
            transfer.to_store.eq(copy_read.data),
        ]

        busy_cycles, was_busy = Signal(32), Signal()
        m.d.sync += [
            busy_cycles.eq(busy_cycles + transfer.busy),
            was_busy.eq(transfer.busy),
            self.irq.eq(self.irq | (was_busy & ~transfer.busy)),
            transfer.start.eq(0),
            transfer.abort.eq(0),
        ]
        with m.If(taken & access.write):
            m.d.sync += self.irq.eq(0)
            with m.Switch(offset):
                with m.Case(ADDRESS):
                    m.d.sync += transfer.address.eq(access.write_data)
                with m.Case(START):
                    m.d.sync += [
                        Cat(transfer.words, transfer.store).eq(access.write_data),
                        transfer.start.eq(1),
                        busy_cycles.eq(0),
                    ]
                with m.Case(ABORT):
                    m.d.sync += transfer.abort.eq(1)

        read_offset = Signal.like(offset)
        m.d.sync += [access.read_valid.eq(taken & ~access.write), read_offset.eq(offset)]
        with m.Switch(read_offset):
            with m.Case(BUSY_CYCLES):
                m.d.comb += access.read_data.eq(busy_cycles)
            with m.Case(ERROR):
                m.d.comb += access.read_data.eq(transfer.error)
            with m.Default():
                m.d.comb += access.read_data.eq(host_read.data)
        with m.If(~access.read_valid):
            m.d.comb += access.read_data.eq(0)
        return m


def copier_verilog(top):
    return wrapped_verilog(Shell(Copier()), top)
