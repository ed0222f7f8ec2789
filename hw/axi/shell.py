"""The AXI logic around a processor."""

from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hw.axi.master import Master
from hw.axi.signatures import Axi, AxiLite
from hw.axi.slave import Slave


class Shell(wiring.Component):
    """Gives AXI ports to a component with the members `access`, `transfer` and `irq`."""

    s_axi: In(AxiLite)  # type: ignore[valid-type]
    m_axi: Out(Axi)  # type: ignore[valid-type]
    irq: Out(1)  # type: ignore[valid-type]

    def __init__(self, processor: wiring.Component) -> None:
        self.processor = processor
        super().__init__()

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.slave = slave = Slave()
        m.submodules.master = master = Master()
        m.submodules.processor = processor = self.processor
        wiring.connect(m, wiring.flipped(self.s_axi), slave.axi)
        wiring.connect(m, slave.access, processor.access)
        wiring.connect(m, processor.transfer, master.transfer)
        wiring.connect(m, master.axi, wiring.flipped(self.m_axi))
        m.d.comb += self.irq.eq(processor.irq)
        return m
