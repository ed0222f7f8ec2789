"""The AXI4-Lite slave."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hw.axi.ports import Access, is_setup, region_of
from hw.axi.signatures import AxiLite, Response


class _Inlet:
    """A channel's beat: straight from the bus, or from a register if it had to wait."""

    def __init__(self, m: Module, name: str, valid: Value, ready: Signal, payload: Value) -> None:
        empty = Signal(init=1, name=f"{name}_empty")
        held = Signal(len(payload), reset_less=True, name=f"{name}_held")
        # The same fact again, as `empty` has many loads.
        full = Signal(name=f"{name}_full")
        self.valid = valid | full
        self.payload = Mux(empty, payload, held)
        self.take = Signal(name=f"{name}_take")

        m.d.comb += ready.eq(empty)
        m.d.sync += [empty.eq(self.take | ~self.valid), full.eq(~self.take & self.valid)]
        with m.If(empty):
            m.d.sync += held.eq(Mux(valid, payload, 0))


class Slave(wiring.Component):
    """Turns AXI4-Lite reads and writes into one `Access` at a time.

    It sustains one write a cycle, and answers each once the processor has taken it. When reads
    and writes both wait they take turns. Every response is OKAY, since on a Zynq an error response
    kills the process. No output depends on an input of the same cycle. Words may be keys, so no
    register keeps one that has been passed on.
    """

    axi: In(AxiLite)  # type: ignore[valid-type]
    access: Out(Access)  # type: ignore[valid-type]

    def elaborate(self, platform: object) -> Module:
        m = Module()
        axi, access = self.axi, self.access
        to, at = axi.awaddr[2:], axi.araddr[2:]
        aw = _Inlet(m, "aw", axi.awvalid, axi.awready, Cat(to, region_of(to), is_setup(to)))
        w = _Inlet(m, "w", axi.wvalid, axi.wready, Cat(axi.wdata, ~axi.wstrb.all()))
        ar = _Inlet(m, "ar", axi.arvalid, axi.arready, Cat(at, region_of(at)))

        # Write responses that the bus has yet to take, in unary. A write starts only while at most
        # one is owed: with the write before it and its own, that makes three.
        owed = Signal(3)
        written = access.valid & access.ready & access.write
        answered = axi.bvalid & axi.bready
        with m.If(written & ~answered):
            m.d.sync += owed.eq(Cat(1, owed))
        with m.Elif(answered & ~written):
            m.d.sync += owed.eq(owed[1:])
        m.d.comb += [axi.bvalid.eq(owed[0]), axi.bresp.eq(Response.OKAY)]

        reading = Signal()
        can_write = aw.valid & w.valid & ~owed[1]
        can_read = ar.valid & ~axi.rvalid
        # `access.write` still tells which kind went last.
        reads = ~reading & can_read & (access.write | ~can_write)
        writes = ~reading & can_write & ~(can_read & access.write)
        place = Mux(writes, aw.payload, Mux(reads, ar.payload, 0))
        with m.If(~access.valid | access.ready):
            m.d.comb += [ar.take.eq(reads), aw.take.eq(writes), w.take.eq(writes)]
            m.d.sync += [
                access.valid.eq(reads | writes),
                access.write.eq(writes | access.write & ~reads),
                Cat(access.address, access.region, access.is_setup).eq(place),
                Cat(access.write_data, access.partial).eq(Mux(writes, w.payload, 0)),
                reading.eq(reading | reads),
            ]

        with m.If(access.read_valid):
            m.d.sync += [axi.rvalid.eq(1), axi.rdata.eq(access.read_data), reading.eq(0)]
        with m.Elif(axi.rready):
            m.d.sync += [axi.rvalid.eq(0), axi.rdata.eq(0)]
        m.d.comb += axi.rresp.eq(Response.OKAY)
        return m
