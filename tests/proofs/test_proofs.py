"""Each proof holds, is not vacuous, and refutes a faulty design with a trace from power-up.

No trace that a solver can find outlasts the real wipe after power-up, so covers and mutants run on
a design whose wipe is shortened.
"""

import pytest

from hw.axi.master import Master
from hw.axi.slave import Slave
from hw.processor.control import ControlPort
from hw.processor.engine import Engine
from hw.spec import jobs
from hw.spec.cores import FAST, PROCESSORS
from hw.units.adder import Adder
from tests.proofs import adder, master, slave
from tests.proofs.prover import mutated

full = pytest.mark.full
EVERY_CORE = [pytest.param(core, id=name) for name, core in PROCESSORS.items()]
READ_IN_TIME, WRITE_IN_TIME = "a read is answered in time", "a write is answered in time"
INSIDE = "a burst lies inside the buffer"


@pytest.fixture
def short_wipes(monkeypatch):
    monkeypatch.setattr(jobs, "full_wipe_cycles", lambda core: 4)
    monkeypatch.setattr(jobs, "wipe_cycles", lambda core: 2)


def mutant(name, *details):
    return pytest.param(*details, id=name)


@pytest.mark.parametrize("core", EVERY_CORE)
@full
def test_the_slave_answers_within_its_bound(core, tmp_path):
    assert slave.slave_proof(core).convert(tmp_path).unproven(slave.DEPTH) == []


@pytest.mark.parametrize("core", EVERY_CORE)
@full
def test_the_master_writes_only_inside_its_buffer(core, tmp_path):
    assert master.master_proof(core).convert(tmp_path).unproven(master.DEPTH) == []


@pytest.mark.parametrize(("width", "segment_bits"), [(12, 3), pytest.param(20, 6, marks=full)])
def test_the_adder_is_right(width, segment_bits, tmp_path):
    proof = adder.adder_proof(FAST, width, segment_bits).convert(tmp_path)
    assert proof.unproven(adder.DEPTH) == []
    assert proof.unreached(adder.DEPTH) == []


@full
def test_short_wipes_alone_break_no_claim(short_wipes, tmp_path):
    assert slave.slave_proof(FAST).convert(tmp_path).unproven(slave.DEPTH) == []
    assert master.master_proof(FAST).convert(tmp_path).unproven(master.DEPTH) == []


@full
def test_the_slaves_proof_is_not_vacuous(short_wipes, tmp_path):
    assert slave.slave_proof(FAST).convert(tmp_path).unreached(25) == []


@full
def test_the_masters_proof_is_not_vacuous(short_wipes, tmp_path):
    assert master.master_proof(FAST).convert(tmp_path).unreached(46) == []


@pytest.mark.parametrize(
    ("component", "old", "new", "claim", "cycles"),
    [
        mutant(
            "a wipe that is never paid off",
            *(ControlPort, "~orders.reset & (holds", "(holds", WRITE_IN_TIME, 46),
        ),
        mutant(
            "a setup that waits for a run",
            *(ControlPort, "holds_secrets & ~orders.busy", "orders.busy", WRITE_IN_TIME, 60),
        ),
        mutant(
            "a refused read has no answer",
            *(
                ControlPort,
                "(~to_results & ~to_data, 1,",
                "(within[registers.CONTROL], 1,",
                READ_IN_TIME,
                40,
            ),
        ),
        mutant(
            "writes starve a read",
            *(Slave, "reads = read_due", "reads = read_due & ~can_write", READ_IN_TIME, 40),
        ),
    ],
)
@full
def test_the_slaves_proof_refutes(short_wipes, tmp_path, component, old, new, claim, cycles):
    with mutated(component, old, new):
        assert slave.slave_proof(FAST).convert(tmp_path).refuted(claim, cycles)


@pytest.mark.parametrize(
    ("component", "old", "new", "claim", "cycles"),
    [
        mutant(
            "a word too many",
            *(Master, "offset + transfer.words", "offset + transfer.words + 1", INSIDE, 40),
        ),
        mutant(
            "results go to SOURCE",
            *(Engine, "target.eq(orders.target)", "target.eq(orders.source)", INSIDE, 44),
        ),
        mutant(
            "the last group is filled up",
            Engine,
            "Mux(jobs_left > run.contexts, run.contexts, jobs_left)",
            "run.contexts",
            *("no more results than jobs", 40),
        ),
        mutant(
            "SHAPE changes during a run",
            ControlPort,
            "idle_writes & at[offset]",
            *("writes & at[offset]", INSIDE, 44),
        ),
        mutant(
            "RESET leaves a burst open",
            Engine,
            "_State.DRAIN: (~transfer.busy,",
            *("_State.DRAIN: (always,", "no write is open once idle", 50),
        ),
    ],
)
@full
def test_the_masters_proof_refutes(short_wipes, tmp_path, component, old, new, claim, cycles):
    with mutated(component, old, new):
        assert master.master_proof(FAST).convert(tmp_path).refuted(claim, cycles)


@pytest.mark.parametrize(
    ("old", "new", "claim"),
    [
        mutant("no carry in", "carry_in=1", "carry_in=0", "ADD"),
        mutant("no borrow", "s1_plain.carries(s1_subtract)", "s1_plain.carries()", "SUB"),
        mutant("the wrong entry", "op != Op.REDUCE", "1", "REDUCE"),
    ],
)
@full
def test_the_adders_proof_refutes(tmp_path, old, new, claim):
    with mutated(Adder, old, new):
        assert adder.adder_proof(FAST).convert(tmp_path).refuted(claim, adder.DEPTH)
