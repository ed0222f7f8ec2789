"""The processor, without its AXI logic."""

from amaranth import Cat, Module, Mux
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hw.axi.ports import Access, Transfer
from hw.logic.pipeline import register
from hw.processor.checksums import Checksums
from hw.processor.control import ControlPort
from hw.processor.datapath import Datapath
from hw.processor.engine import Engine
from hw.processor.sequencer import Sequencer
from hw.processor.windows import Windows
from hw.spec.core import Core


class Processor(wiring.Component):
    """The control port takes orders, and the engine runs them on the sequencer and datapath.

    Each part checks itself for flipped bits. Any part's `corrupt` ends the run with a wipe.
    """

    def __init__(self, core: Core) -> None:
        self._core = core
        super().__init__({"access": In(Access), "transfer": Out(Transfer), "irq": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.control = control = ControlPort(self._core)
        m.submodules.engine = engine = Engine(self._core)
        m.submodules.windows = windows = Windows(self._core)
        m.submodules.sequencer = sequencer = Sequencer(self._core)
        m.submodules.datapath = datapath = Datapath(self._core)
        m.submodules.checksums = checksums = Checksums()
        transfer = self.transfer

        for source, sink in (
            (wiring.flipped(self.access), control.access),
            (control.orders, engine.orders),
            (control.instruction_write, sequencer.write),
            (control.modulus_write, datapath.modulus_write),
            (control.table_write, datapath.table_write),
            (control.keys, datapath.keys),
            (engine.run, sequencer.run),
            (engine.mover, windows.mover),
            (engine.transfer, wiring.flipped(transfer)),
            (sequencer.issue, datapath.issue),
            (windows.host, datapath.host),
            (control.checksums, checksums.control),
            (windows.loading, checksums.jobs),
            (windows.storing, checksums.results),
        ):
            wiring.connect(m, source, sink)

        # The master and the bus share the windows: the bus is refused while the core is busy.
        bus, job_write = control.job_write, windows.job_write
        m.d.comb += [
            job_write.valid.eq(transfer.fetched_valid | bus.valid),
            job_write.index.eq(Mux(bus.valid, bus.index, transfer.index)),
            job_write.data.eq(Mux(bus.valid, bus.data, transfer.fetched)),
            windows.result_index.eq(Mux(transfer.busy, transfer.index, control.result_index)),
            transfer.to_store.eq(windows.result),
            control.result.eq(windows.result),
            windows.peek.eq(control.peek),
            control.peeked.eq(windows.peeked),
            sequencer.units_busy.eq(datapath.units_busy),
            sequencer.condition.eq(datapath.condition),
            checksums.audit.eq(windows.audit & engine.all_loaded),
            self.irq.eq(control.irq),
        ]
        parts = (self.access, transfer, control, engine, windows, sequencer, datapath, checksums)
        m.d.comb += control.alarm.eq(register(m, Cat(p.corrupt for p in parts).any(), "alarm"))
        return m
