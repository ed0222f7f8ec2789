"""The slave answers every request within a bound. Nothing is assumed of either bus.

A check may fail at any time in a run. A flipped bit is left out: it can add a second wipe.

A request waits from the cycle in which it is offered (both halves of it, for a write), or in which
the answer before it is taken, until its own answer is shown.
"""

from amaranth import Mux, Signal

from hw.axi.ports import REGIONS
from hw.processor.engine import SETTLING_CYCLES
from hw.processor.windows import PEEK_CYCLES
from hw.spec import jobs
from hw.spec.registers import DATA, PROGRAM, Register
from tests.proofs.design import CutCoprocessor, is_unary, ones

DEPTH = 9
_READ_CYCLES = PEEK_CYCLES + 3
"""From the control port's taking the slowest read until the slave shows its answer."""


def answer_bound(core):
    """One wipe, and the turns of a read and a write around it."""
    return jobs.full_wipe_cycles(core) + 23


def slave_proof(core):
    proof = CutCoprocessor(core)
    m, axi, access, slave = proof.m, proof.top.s_axi, proof.access, proof.slave
    bound = answer_bound(core)
    in_a_run = proof.state("RUN") | proof.state("STORE") & ~proof.engine.mover.stored
    proof.assume("no bit flips", in_a_run, when=proof.control.self.alarm)

    def unanswered(channel, answer):
        count = Signal(3, name=f"open_{channel}")
        taken, given = (
            getattr(axi, f"{name}valid") & getattr(axi, f"{name}ready")
            for name in (channel, answer)
        )
        m.d.sync += count.eq(count + taken - given)
        return count

    reads, addresses, words = unanswered("ar", "r"), unanswered("aw", "b"), unanswered("w", "b")
    waiting = {
        "read": (reads.any() | axi.arvalid) & ~axi.rvalid,
        "write": (addresses.any() | axi.awvalid) & (words.any() | axi.wvalid) & ~axi.bvalid,
    }
    waited = {kind: Signal(range(bound + 2), name=f"{kind}_waited") for kind in waiting}
    for kind, count in waited.items():
        m.d.sync += count.eq(Mux(waiting[kind], count + 1, 0))
        proof.claim(f"a {kind} is answered in time", count < bound, when=waiting[kind])
    proof.claim("only a read is answered", reads.any(), when=axi.rvalid)
    proof.claim("only a write is answered", addresses.any() & words.any(), when=axi.bvalid)
    proof.claim("every answer is OKAY", (axi.rresp == 0) & (axi.bresp == 0))

    writing = access.valid & access.write
    in_slave = writing + ones(slave.owed)
    proof.lemma("reads", reads == ~axi.arready + slave.reading + axi.rvalid)
    proof.lemma("addresses", addresses == ~axi.awready + in_slave)
    proof.lemma("words", words == ~axi.wready + in_slave)
    proof.lemma("answers owed", is_unary(slave.owed) & (in_slave <= 3))
    proof.lemma("one read", ~axi.rvalid & ~access.write, when=slave.reading)
    proof.lemma("a read is due", ~axi.arready & ~slave.reading & ~axi.rvalid, when=slave.read_due)
    proof.lemma("only a write sets up", writing, when=access.is_setup)
    proof.lemma("only a write is whole", writing, when=access.whole)
    proof.lemma("a read is known", slave.reading, when=access.valid & ~access.write)
    for kind, left in _cycles_left(proof, jobs.full_wipe_cycles(core), bound).items():
        proof.lemma(f"{kind} time", waited[kind] + left <= bound, when=waiting[kind])

    proof.guide_host((Register.PROGRAM, PROGRAM.pack(contexts=1, secret=1)))
    wiping = proof.control.own_wipe
    proof.cover("a write is held for a wipe", writing & wiping & proof.orders.program.secret)
    proof.cover("and a read behind it", writing & wiping & proof.orders.reset & reads.any())
    proof.cover("a read is answered", axi.rvalid & axi.rready)
    proof.cover("three answers are owed", slave.owed.all())
    return proof


def _cycles_left(proof, wipe_cycles, bound):
    """For each kind of request, a count that falls in every cycle that it waits."""
    m, access, control, orders = proof.m, proof.access, proof.control, proof.orders
    own_wipe, settling, timer = control.own_wipe, control.settling, proof.engine.timer

    proof.lemma("the wipe's timer", timer < wipe_cycles, when=proof.state("FULL_WIPE"))
    proof.lemma("settling", is_unary(settling))
    # A wipe that holds the bus starts from idle, so it never waits for the memory.
    proof.lemma(
        "an own wipe",
        ~proof.transfer.busy
        & (settling == 0)
        & Mux(
            orders.reset,
            ~orders.busy,
            proof.state("DRAIN", "FULL_WIPE", "IDLE") & orders.busy & ~control.holds_secrets,
        ),
        when=own_wipe,
    )
    wipe_left = 1 + Mux(
        orders.reset,
        wipe_cycles + 2,
        Mux(
            proof.state("DRAIN"), wipe_cycles + 1, Mux(proof.state("IDLE"), 0, wipe_cycles - timer)
        ),
    )
    may_wipe = control.holds_secrets | settling.any()
    read_held = Mux(own_wipe, wipe_left, ones(settling))
    write_held = read_held + Mux(~own_wipe & may_wipe, wipe_cycles + 4, 0)

    answering = proof.slave.reading & ~access.valid
    answer_left = Signal(range(_READ_CYCLES))
    to_data = (access.region == REGIONS.index(DATA) + 1) & ~orders.busy & ~orders.program.secret
    latency = Mux(to_data, _READ_CYCLES - 1, 3)
    m.d.sync += answer_left.eq(Mux(answering, answer_left - 1, latency))
    proof.lemma("an answer is due", answer_left.any(), when=answering)
    proof.lemma("and comes then", access.read_valid == answering & (answer_left == 1))
    answer = Mux(answering, answer_left, _READ_CYCLES)

    writing, reading = access.valid & access.write, proof.slave.reading
    read_due = proof.slave.read_due
    after_write = SETTLING_CYCLES + _READ_CYCLES + 1
    read_ahead = Mux(reading, answer, Mux(read_due, _READ_CYCLES + 1, 0))
    return {
        "read": Mux(
            reading,
            Mux(answering, 0, read_held) + answer,
            Mux(read_due, write_held + after_write, bound),
        ),
        "write": write_held + Mux(writing, 1, 2 + read_ahead),
    }
