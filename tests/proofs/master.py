"""The master writes only inside the buffer that it was given.

A RUN_BLOCK of n jobs gives it n results from TARGET up, each of 1 + outputs * words words, by the
registers as they are when the command is taken. The claims cut that buffer into consecutive pieces
of whole results, hold their number to n, and hold each burst to the present piece. Addresses are
modulo 2^32.

The slave's bus may do anything. The memory may stall, fail and return any data. It is assumed only
to answer no burst that it has not been given, and to be reset with the core.
"""

from amaranth import Cat, Mux, Signal

from hw.spec import registers
from hw.spec.jobs import PLAN_CYCLES, RunShape
from hw.spec.registers import Command, Register
from hw.spec.transfer import BURST_WORDS
from tests.proofs.design import CutCoprocessor, is_unary, ones

DEPTH = 8
_INCR, _FOUR_BYTES = 1, 2


def _result_words(orders):
    return orders.shape.outputs * orders.shape.words + 1


class _Buffer:
    """What the last RUN_BLOCK gave, until the status is no longer BUSY."""

    def __init__(self, proof):
        m, orders, transfer = proof.m, proof.orders, proof.transfer
        self.given = Signal(name="given")
        self.jobs_left = Signal.like(orders.jobs, name="given_jobs")
        self.piece_start, self.piece_end = (Signal(30, name=name) for name in ("start", "end"))
        self.piece_words = Signal.like(transfer.words, name="piece_words")
        self.result_words = Signal(len(_result_words(orders)), name="given_words")

        # The engine says how many results the next piece has. Whatever it says, they are counted.
        self.cutting = transfer.start & transfer.store
        jobs = proof.engine.run.jobs
        words = self.result_words * jobs
        with m.If(self.cutting):
            m.d.sync += [
                self.jobs_left.eq(self.jobs_left - jobs),
                self.piece_start.eq(self.piece_end),
                self.piece_end.eq(self.piece_end + words[: len(self.piece_words)]),
                self.piece_words.eq(words),
            ]
        proof.claim("no more results than jobs", jobs <= self.jobs_left, when=self.cutting)
        proof.claim("a piece fits the window", words <= registers.RESULTS.words, when=self.cutting)
        with m.If(orders.finishing):
            m.d.sync += self.given.eq(0)
        with m.If(orders.run):
            m.d.sync += [
                self.given.eq(orders.block),
                self.result_words.eq(_result_words(orders)),
                self.jobs_left.eq(orders.jobs),
                self.piece_end.eq(orders.target[2:]),
                self.piece_words.eq(0),
            ]
        proof.claim("TARGET is aligned", orders.target[:2] == 0, when=orders.run & orders.block)


def master_proof(core):
    proof = CutCoprocessor(core)
    m, axi, orders, master = proof.m, proof.top.m_axi, proof.orders, proof.master
    buffer = _Buffer(proof)

    reads, writes = (Signal(3, name=name) for name in ("open_reads", "open_writes"))
    m.d.sync += [
        reads.eq(reads + (axi.arvalid & axi.arready) - (axi.rvalid & axi.rlast)),
        writes.eq(writes + (axi.awvalid & axi.awready) - axi.bvalid),
    ]
    proof.assume("only a read burst is answered", reads.any(), when=axi.rvalid)
    proof.assume("only a write burst is answered", writes.any(), when=axi.bvalid)

    offset = (axi.awaddr[2:] - buffer.piece_start)[:30]
    proof.claim(
        "a burst lies inside the buffer",
        buffer.given & (offset + axi.awlen < buffer.piece_words),
        when=axi.awvalid,
    )
    proof.claim(
        "a burst is of whole words, upwards, in one line",
        (axi.awaddr[:2] == 0)
        & (axi.awsize == _FOUR_BYTES)
        & (axi.awburst == _INCR)
        & (axi.awaddr[2:] % BURST_WORDS + axi.awlen < BURST_WORDS),
        when=axi.awvalid,
    )
    proof.claim("no write is open once idle", ~axi.awvalid & (writes == 0), when=~orders.busy)

    stalled, shown = Signal(name="stalled"), Signal(40, name="shown")
    m.d.sync += [stalled.eq(axi.awvalid & ~axi.awready), shown.eq(Cat(axi.awaddr, axi.awlen))]
    proof.claim(
        "a burst holds still", axi.awvalid & (Cat(axi.awaddr, axi.awlen) == shown), when=stalled
    )
    owed = Signal(6, name="beats_owed")
    announced = owed + Mux(axi.awvalid & ~stalled, axi.awlen + 1, 0)
    m.d.sync += owed.eq(announced - (axi.wvalid & axi.wready))
    proof.claim("no beat without a burst", announced.any(), when=axi.wvalid)
    in_spare = master.spare_marks[-1]
    unsent = Mux(master.sending, master.beats_after + 1, 0)
    proof.lemma("beats", announced == unsent + master.arriving + in_spare + axi.wvalid)
    proof.lemma("the spare register", axi.wvalid & ~master.arriving, when=in_spare)

    proof.lemma("bursts", ones(master.unanswered) == reads + writes + axi.arvalid + axi.awvalid)
    proof.lemma("direction", Mux(master.store, reads | axi.arvalid, writes | axi.awvalid) == 0)
    _master_lemmas(proof, buffer, offset)
    _engine_lemmas(proof, buffer, core)

    program, shape = RunShape(0, 2, 0, inputs=0, outputs=1, first_output=0, words=2).pack()
    proof.guide_host(
        (Register.PROGRAM, program),
        (Register.SHAPE, shape),
        (Register.TARGET, 0x1234_0000),
        (Register.COMMAND, registers.COMMAND.pack(command=Command.RUN_BLOCK, jobs=1)),
    )
    proof.cover("a burst", axi.awvalid & axi.awready & (axi.awaddr[16:] == 0x1234))
    proof.cover("a burst that RESET overtakes", axi.awvalid & proof.state("DRAIN"))
    proof.cover("an error", axi.bvalid & axi.bresp[1])
    return proof


def _master_lemmas(proof, buffer, offset):
    axi, master = proof.top.m_axi, proof.master
    words_left = master.end - master.first_beat
    proof.lemma(
        "the copy ends with the piece",
        buffer.given & (words_left > 0) & (offset + words_left == buffer.piece_words),
        when=master.store & (master.more | axi.awvalid),
    )
    proof.lemma("a burst is due", master.more & ~master.occupied, when=master.due)
    proof.lemma(
        "the burst on show",
        (axi.awlen == master.next_length[:4])
        & (master.goes_on == (master.end > BURST_WORDS))
        & (master.goes_on | ~master.more),
        when=axi.awvalid,
    )


def _engine_lemmas(proof, buffer, core):
    engine, orders, state = proof.engine, proof.orders, proof.state
    contexts, jobs = orders.program.contexts, engine.run.jobs
    before_start = state("PLAN", "FETCH", "FETCHING", "LOAD", "START")
    started = state("RUN", "STORE", "FLUSH")
    working = before_start | started | state("FLUSHING")

    proof.lemma("settling", is_unary(proof.control.settling))
    proof.lemma("a buffer is given to a busy core", orders.busy, when=buffer.given)
    proof.lemma("blocks", engine.block == buffer.given, when=working)
    proof.lemma("only a block is stored", engine.block, when=state("FLUSH", "FLUSHING"))
    proof.lemma("planning", engine.timer < PLAN_CYCLES, when=state("PLAN"))
    proof.lemma(
        "the shape stays",
        (_result_words(orders) == buffer.result_words)
        & (contexts <= core.contexts)
        & (buffer.result_words * contexts[:3] <= registers.RESULTS.words),
        when=working,
    )
    proof.lemma("the target", engine.target == buffer.piece_end << 2, when=working & engine.block)
    proof.lemma(
        "jobs left", buffer.jobs_left == engine.jobs_left + Mux(started, jobs, 0), when=working
    )
    proof.lemma(
        "the group",
        (jobs <= contexts) & (jobs <= buffer.jobs_left),
        when=(before_start | started) & ~state("PLAN"),
    )
