"""Control flow, indexed loads and fault flags, on the model and on the RTL."""

import pytest

from hw.spec import isa
from hw.spec.cores import FAST
from hw.spec.isa import Control, Op, Slot
from hw.spec.jobs import FINISH_CYCLES
from hw.spec.unit import Modulus
from pynq_driver.engine.compiler.program import Segment
from tests.core.bare import DRAIN, bundle, program, stop

MODULI = (Modulus(1000003, 32), Modulus(101, 32))
COUNT = Slot(Op.ADD, d=0, a=0, b=1)
"""Register 0 += register 1, which takes four cycles."""


def run(bare, steps, job=(0, 1)):
    made = program(steps, inputs=len(job), outputs=1, moduli=MODULI)
    overhead = made.shape.group_cycles(1) + 1 + DRAIN + FINISH_CYCLES
    finished = bare.run(made, [job])
    return finished.outputs[0][0], finished.cycles - overhead


def test_nested_loops_cost_no_idle_cycle(bare):
    steps = [
        bundle(COUNT, delay=3, control=Control.LOOP, argument=4),
        bundle(COUNT, delay=3, control=Control.LOOP, argument=6),
        bundle(COUNT, delay=3, control=Control.AGAIN, argument=2),
        bundle(COUNT, delay=3, control=Control.AGAIN, argument=1),
        stop(),
    ]
    additions = 1 + 5 * (1 + 7 + 1)
    assert run(bare, steps) == (additions, 4 * additions)


def test_a_loop_of_one_bundle_turns_every_cycle(bare):
    steps = [
        bundle(control=Control.LOOP, argument=999),
        bundle(control=Control.AGAIN, argument=1),
        stop(),
    ]
    assert run(bare, steps) == (0, 1001)


def test_nested_calls_and_jumps_cost_no_idle_cycle(bare):
    steps = [
        bundle(COUNT, delay=3, control=Control.CALL, argument=4),
        bundle(COUNT, delay=3, control=Control.JUMP, argument=3),
        bundle(COUNT, delay=200),
        stop(),
        bundle(control=Control.CALL, argument=7),
        bundle(control=Control.CALL, argument=7),
        bundle(control=Control.RETURN),
        bundle(COUNT, delay=3, control=Control.RETURN),
    ]
    assert run(bare, steps) == (4, 4 * 4 + 3)


@pytest.mark.parametrize(("flag", "expected"), [(0, 1), (1, 0), (2, 1), (7, 0)])
def test_a_branch_follows_the_tested_bit(bare, flag, expected):
    steps = [
        bundle(Slot(Op.TEST, c=2), delay=3),
        bundle(control=Control.BRANCH, argument=3),
        bundle(COUNT),
        stop(),
    ]
    assert run(bare, steps, (0, 1, flag))[0] == expected


def test_each_instruction_chooses_its_modulus(bare):
    steps = [
        bundle(Slot(Op.SUB, d=2, a=0, b=1, modulus=0)),
        bundle(Slot(Op.SUB, d=3, a=0, b=1, modulus=1)),
        stop(),
    ]
    made = program(steps, inputs=2, outputs=2, first_output=2, moduli=MODULI)
    assert bare.run(made, [(0, 1)]).outputs == [[2 * 1000003 - 1, 2 * 101 - 1]]


def test_a_product_and_a_sum_issue_together_for_every_context(bare):
    steps = [bundle(Slot(Op.MUL, d=2, a=0, b=1), Slot(Op.ADD, d=3, a=0, b=1)), stop()]
    made = program(steps, inputs=2, outputs=2, first_output=2, contexts=4, moduli=MODULI)
    jobs = [(3, 5), (7, 11), (13, 17), (19, 23)]
    finished = bare.run(made, jobs)
    radix = FAST.radix(MODULI[0])
    found = [(product * radix % 1000003, total) for product, total in finished.outputs]
    assert found == [(a * b, a + b) for a, b in jobs]
    assert finished.cycles == made.shape.group_cycles(4) + 4 + 4 + DRAIN + FINISH_CYCLES


def test_loads_follow_each_contexts_own_digits(bare):
    table = Segment(tuple(10**turn * digit for turn in range(3) for digit in range(8)), words=8)
    steps = [
        bundle(control=Control.LOOP, argument=2),
        bundle(
            Slot(Op.BITS, d=2, a=1), immediate=isa.DIGIT_IMMEDIATE.pack(step=3, width=3), delay=3
        ),
        bundle(Slot(Op.LOAD, d=2, c=2), immediate=isa.LOAD_IMMEDIATE.pack(width=3), delay=3),
        bundle(Slot(Op.ADD, d=0, a=0, b=2), delay=3, control=Control.AGAIN, argument=1),
        stop(),
    ]
    parts = {"moduli": MODULI, "segments": (table,), "segment_of": {2: 0}}
    made = program(steps, inputs=2, outputs=1, contexts=3, **parts)
    assert bare.run(made, [(0, 0o123), (0, 0o707), (0, 0o040)]).outputs == [[123], [707], [40]]


def test_a_fault_marks_and_blanks_its_own_job_only(bare):
    steps = [
        bundle(Slot(Op.FAULT, c=0), immediate=isa.FAULT_IMMEDIATE.pack(bits=0x81, when=1)),
        bundle(Slot(Op.FAULT, c=1), immediate=isa.FAULT_IMMEDIATE.pack(bits=0x02, when=0)),
        stop(),
    ]
    made = program(steps, inputs=2, outputs=1, contexts=4)
    finished = bare.run(made, [(8, 1), (9, 1), (6, 0), (7, 0)])
    assert finished.faults == [0, 0x81, 0x02, 0x83]
    assert finished.outputs == [[8], [0], [0], [0]]
    assert bare.run(made, [(8, 1)] * 4).faults == [0] * 4
