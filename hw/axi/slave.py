"""The AXI4-Lite slave."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hw.axi.ports import Access, is_setup, region_of
from hw.axi.signatures import AxiLite, Response
from hw.logic.parity import with_parity
from hw.logic.redundancy import Twinned, Voted


class _Inlet:
    """A channel's beat: straight from the bus, or from registers if it had to wait."""

    def __init__(self, m: Voted, name: str, valid: Value, ready: Signal) -> None:
        self._name, self._offered = name, valid
        self._empty = empty = Signal(init=1, name=f"{name}_empty")
        # The same fact again, as `empty` has many loads.
        full = Signal(name=f"{name}_full")
        self.valid = valid | full
        self.take = Signal(name=f"{name}_take")

        m.d.comb += ready.eq(empty)
        m.d.sync += [empty.eq(self.take | ~self.valid), full.eq(~self.take & self.valid)]

    def carry(self, m: Module, payload: Value) -> Value:
        """Give a part of the beat, which waits in a register of `m`."""
        held = Signal(len(payload), reset_less=True, name=f"{self._name}_held")
        beat = Mux(self._empty, Mux(self._offered, payload, 0), held)
        m.d.sync += held.eq(beat)
        return beat


class Slave(wiring.Component):
    """Turns AXI4-Lite reads and writes into one `Access` at a time.

    It sustains one write a cycle, and answers each once the processor has taken it. When reads
    and writes both wait they take turns. Every response is OKAY, since on a Zynq an error response
    kills the process. No output depends on an input of the same cycle. Words may be keys, so no
    register keeps one that has been passed on.

    A lost answer would hang the host, so the handshakes are voted. A flip in a write's address or
    word is reported to the processor.
    """

    axi: In(AxiLite)  # type: ignore[valid-type]
    access: Out(Access)  # type: ignore[valid-type]

    def elaborate(self, platform: object) -> Module:
        m = Module()
        voted, twinned = Voted(m), Twinned(m)
        axi, access = self.axi, self.access
        to, at = axi.awaddr[2:], axi.araddr[2:]
        aw = _Inlet(voted, "aw", axi.awvalid, axi.awready)
        w = _Inlet(voted, "w", axi.wvalid, axi.wready)
        ar = _Inlet(voted, "ar", axi.arvalid, axi.arready)
        written_place = aw.carry(twinned, Cat(to, region_of(to)))
        sets_up = aw.carry(twinned, is_setup(to))
        word = w.carry(m, with_parity(axi.wdata))
        whole = w.carry(twinned, axi.wstrb.all())
        read_place = ar.carry(m, Cat(at, region_of(at)))

        # Write responses that the bus has yet to take, in unary. A write starts only while at most
        # one is owed: with the write before it and its own, that makes three.
        owed = Signal(3)
        written = access.valid & access.ready & access.write
        answered = axi.bvalid & axi.bready
        with m.If(written & ~answered):
            voted.d.sync += owed.eq(Cat(1, owed))
        with m.Elif(answered & ~written):
            voted.d.sync += owed.eq(owed[1:])
        m.d.comb += [axi.bvalid.eq(owed[0]), axi.bresp.eq(Response.OKAY)]

        # A read books its turn a cycle ahead, which leaves time for the votes. Writes go between
        # one read's answer and the next one's booking.
        read_due, reading = Signal(), Signal()
        can_write = aw.valid & w.valid & ~owed[1]
        reads = read_due
        writes = can_write & ~reads & ~reading
        voted.d.sync += read_due.eq(ar.valid & ~axi.rvalid & ~reading & ~ar.take)
        place = Mux(reads, read_place, written_place)
        taken = Signal(len(word), reset_less=True)
        m.d.comb += Cat(access.write_data, access.parity).eq(taken)
        with m.If(~access.valid | access.ready):
            m.d.comb += [ar.take.eq(reads), aw.take.eq(writes), w.take.eq(writes)]
            voted.d.sync += [
                access.valid.eq(reads | can_write & ~reading),
                access.write.eq(writes),
                reading.eq(reading | reads),
            ]
            twinned.d.sync += [
                Cat(access.address, access.region).eq(place),
                access.is_setup.eq(writes & sets_up),
                access.whole.eq(writes & whole),
            ]
            m.d.sync += taken.eq(Mux(writes, word, 0))

        with m.If(access.read_valid):
            voted.d.sync += [axi.rvalid.eq(1), reading.eq(0)]
        with m.Elif(axi.rready):
            voted.d.sync += axi.rvalid.eq(0)
        with m.If(access.read_valid | axi.rready):
            m.d.sync += axi.rdata.eq(access.read_data)
        m.d.sync += access.corrupt.eq(twinned.mismatch())
        m.d.comb += axi.rresp.eq(Response.OKAY)
        return m
