"""The AXI4 master."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from hw.axi.ports import Transfer
from hw.axi.signatures import Axi, Response
from hw.logic.pipeline import register
from hw.logic.redundancy import Twinned, Voted
from hw.spec.transfer import BURST_PLAN_CYCLES, BURST_WORDS, OPEN_BURSTS, STORE_HOLD

_BEAT_BITS = exact_log2(BURST_WORDS)
_FOUR_BYTES = 2
_INCR = 1
_BUFFERABLE_MODIFIABLE = 0b0011  # lets an interconnect pack beats for a 64-bit HP port


class Master(wiring.Component):
    """Carries out a `Transfer` in INCR bursts, in the time that `transfer_cycles` gives.

    Memory is seen as aligned lines of BURST_WORDS words, and each line that the copy touches is
    one burst. A burst that has opened always runs to its end. No output depends on an input of
    the same cycle. Words may be keys, so no register keeps one that has been passed on.

    A burst cannot be called back, so its address, length and handshakes are voted. The words and
    their indices are left to the CRCs.
    """

    transfer: In(Transfer)  # type: ignore[valid-type]
    axi: Out(Axi)  # type: ignore[valid-type]

    def elaborate(self, platform: object) -> Module:
        m = Module()
        voted, twinned = Voted(m), Twinned(m)
        axi, transfer = self.axi, self.transfer

        store = Signal()
        line = Signal(30 - _BEAT_BITS, reset_less=True)
        first_beat = Signal(_BEAT_BITS, reset_less=True)
        end = Signal(len(transfer.words) + 1, reset_less=True)  # from the start of this line
        length = Signal(_BEAT_BITS, reset_less=True)
        more = Signal()
        unanswered = Signal(OPEN_BURSTS)  # in unary
        sending = Signal()
        holding = Signal(STORE_HOLD - 1)  # in unary: the cycles until `due` may rise
        planning = (1 << BURST_PLAN_CYCLES - 1) - 1
        due = Signal()

        failing = (axi.rvalid & (axi.rresp >= Response.SLVERR)) | (
            axi.bvalid & (axi.bresp >= Response.SLVERR)
        )
        stopping = transfer.abort | failing
        occupied = axi.arvalid | axi.awvalid | sending | unanswered[-1] | holding[0]
        voted.d.sync += due.eq(more & ~stopping & ~occupied & ~due)
        opening = due & ~stopping
        closing = (axi.rvalid & axi.rlast) | axi.bvalid
        beats, lines = end[:_BEAT_BITS], end[_BEAT_BITS:]
        goes_on = register(voted, lines[1:].any() | lines[0] & beats.any(), "goes_on")
        next_length = Mux(goes_on, 0, beats) + ~first_beat  # one less than its words, modulo a line
        voted.d.sync += [length.eq(next_length), holding.eq(holding >> 1)]

        with m.If(opening):
            voted.d.sync += [
                axi.arvalid.eq(~store),
                axi.awvalid.eq(store),
                more.eq(goes_on),
            ]
        with m.If((axi.arvalid & axi.arready) | (axi.awvalid & axi.awready)):
            voted.d.sync += [
                axi.arvalid.eq(0),
                axi.awvalid.eq(0),
                line.eq(line + 1),
                lines.eq(lines - 1),
                first_beat.eq(0),
                holding.eq(planning),
            ]
        for channel in ("ar", "aw"):
            fields = {
                "addr": Cat(Const(0, 2), first_beat, line),
                "len": length,
                "size": _FOUR_BYTES,
                "burst": _INCR,
                "cache": _BUFFERABLE_MODIFIABLE,
            }
            m.d.comb += [getattr(axi, channel + name).eq(value) for name, value in fields.items()]

        with m.If(opening & ~closing):
            voted.d.sync += unanswered.eq(Cat(1, unanswered))
        with m.Elif(closing & ~opening):
            voted.d.sync += unanswered.eq(unanswered[1:])
        with m.If(failing):
            m.d.sync += transfer.error.eq(1)
        twinned.d.sync += transfer.busy.eq(more | unanswered[0])

        m.d.comb += [axi.rready.eq(1), axi.bready.eq(1)]
        m.d.sync += [
            transfer.fetched_valid.eq(axi.rvalid),
            transfer.fetched.eq(Mux(axi.rvalid, axi.rdata, 0)),
        ]
        asking = self._send_words(m, voted, sending, opening & store, length)
        with m.If(asking | transfer.fetched_valid):
            m.d.sync += transfer.index.eq(transfer.index + 1)

        with m.If(transfer.start & ~transfer.busy):
            offset = transfer.address[2 : 2 + _BEAT_BITS]
            voted.d.sync += [
                store.eq(transfer.store),
                Cat(first_beat, line).eq(transfer.address[2:]),
                end.eq(offset + transfer.words),
                more.eq(transfer.words.any()),
                holding.eq(Mux(transfer.store, -1, planning)),
            ]
            twinned.d.sync += transfer.busy.eq(1)
            m.d.sync += [transfer.error.eq(0), transfer.index.eq(0)]
        with m.If(stopping):
            voted.d.sync += more.eq(0)
        m.d.sync += transfer.corrupt.eq(twinned.mismatch())
        return m

    def _send_words(
        self, m: Module, voted: Voted, sending: Signal, opening: Value, length: Value
    ) -> Value:
        """Drive the W channel. Returns the condition under which the shown index is used up."""
        axi = self.axi
        moving = ~axi.wvalid | axi.wready
        asking = sending & moving

        beats_after = Signal(_BEAT_BITS, reset_less=True)
        with m.If(~sending):
            voted.d.sync += beats_after.eq(length)
        with m.Elif(moving):
            voted.d.sync += beats_after.eq(beats_after - 1)
        voted.d.sync += sending.eq(opening | sending & (beats_after.any() | ~moving))

        arriving, arriving_last = Signal(), Signal()
        voted.d.sync += [arriving.eq(asking), arriving_last.eq(beats_after == 0)]

        # A word arrives a cycle after it was asked for, and by then the bus may have stalled.
        # Nothing more is asked for until it moves, so one spare register is enough.
        word, spare_word, spare_marks = Signal(32, reset_less=True), Signal(32), Signal(2)
        for registers, beat, spare, arrival in (
            (m, word, spare_word, self.transfer.to_store),
            (voted, Cat(axi.wlast, axi.wvalid), spare_marks, Cat(arriving_last, 1)),
        ):
            with m.If(moving):
                registers.d.sync += [beat.eq(Mux(arriving, arrival, spare)), spare.eq(0)]
            with m.Elif(arriving):
                registers.d.sync += spare.eq(arrival)
        m.d.comb += [axi.wdata.eq(word), axi.wstrb.eq(0b1111)]
        return asking
