"""Outside the arithmetic units, a flipped bit changes nothing or is reported, whatever the program.

The program here checks nothing itself. After each report the core must work again.
"""

import random
import re
from collections import Counter
from contextlib import closing

import numpy as np
import pytest
from amaranth import Const

from hw.spec import isa
from hw.spec.cores import SMALL
from hw.spec.isa import Control, Op, Slot
from hw.top import Coprocessor
from overlay.verilog import module_name
from overlay.wrapper import wrapped_verilog
from pynq_driver import HardwareError
from pynq_driver.engine.backends.rtl import RtlBus
from pynq_driver.engine.backends.words import to_words
from pynq_driver.engine.compiler.program import Segment
from pynq_driver.measure.faults.targets import RESIDENT
from pynq_driver.measure.faults.trials import DETECTED, HARMLESS, STUCK, WRONG
from tests.core import bare as hand_made
from tests.core.bare import Bare

pytestmark = pytest.mark.full

OUTSIDE_THE_UNITS = r"^(?!.*\.datapath\.(unit_\d+|sha256|keys)\.)"
CONTEXTS, JOBS, MARGIN = 2, 3, 2048
DRAW = random.Random(1)
INPUTS = [[DRAW.getrandbits(SMALL.width) for _ in range(3)] for _ in range(JOBS)]
INPUTS[1][1] = INPUTS[1][0]


def step(op, immediate=0, control=Control.NEXT, argument=0, **numbers):
    fields = {"immediate": immediate, "control": control, "argument": argument}
    return hand_made.bundle(Slot(op, **numbers), core=SMALL, delay=3, **fields)


# Register 2 stands for a key, which no result may hold. The second job faults.
STEPS = [
    step(Op.EQUAL, d=3, a=0, b=1),
    step(Op.FAULT, isa.FAULT_IMMEDIATE.pack(bits=5, when=1), Control.LOOP, 2, c=3),
    step(
        Op.MIRROR, isa.DIGIT_IMMEDIATE.pack(offset=29, step=3, width=2), Control.CALL, 7, d=4, a=2
    ),
    step(Op.SELECT, 0, Control.AGAIN, 2, d=8, a=0, b=5, c=4),
    step(Op.PEER, isa.PEER_IMMEDIATE.pack(keep=7, flip=1), d=9, a=5, b=0),
    step(Op.MOVE, d=10, a=4),
    step(Op.NOP, 0, Control.STOP),
    step(Op.LOAD, isa.LOAD_IMMEDIATE.pack(width=2, size=3), Control.RETURN, d=5, c=4),
]
PROGRAM = hand_made.program(
    STEPS,
    core=SMALL,
    contexts=CONTEXTS,
    inputs=3,
    outputs=3,
    first_output=8,
    segments=(Segment(tuple(DRAW.getrandbits(SMALL.width) for _ in range(12)), SMALL.words),),
    segment_of={7: 0},
)


class Target:
    """Loads the program afresh, and runs it as a block between two margins of memory."""

    def __init__(self, bus):
        self.bare, self.simulator = Bare(bus, SMALL), bus.simulator
        self.jobs = to_words([value for job in INPUTS for value in job], SMALL.words).ravel()
        self.source = bus.allocate(len(self.jobs))
        self.source.array[:] = self.jobs
        self.size = JOBS * PROGRAM.shape.result_words
        self.memory = bus.allocate(self.size + 2 * MARGIN)

    def run(self):
        port, results = self.bare.port, self.memory.array[MARGIN:][: self.size]
        self.memory.array[:] = 0
        self.bare.loader.forget()
        self.bare.loader.select(PROGRAM)
        target = self.memory.address + 4 * MARGIN
        port.start_block(self.jobs.tobytes(), JOBS, self.source.address, target)
        port.finish(1000)
        return port.checked(results.tobytes())

    def has_kept_memory(self):
        """No word went outside the buffer, and none of a key went anywhere."""
        written = self.simulator.memory[: 16 * MARGIN]
        inside = np.count_nonzero(self.memory.array[MARGIN:][: self.size])
        keys = to_words([job[2] for job in INPUTS], SMALL.words)
        return (
            np.count_nonzero(written) == inside + np.count_nonzero(self.jobs)
            and not np.isin(keys, self.memory.array).any()
        )

    def verdict(self, expected):
        try:
            return HARMLESS if self.run() == expected and self.has_kept_memory() else WRONG
        except HardwareError:
            try:
                self.bare.port.reset()
                return DETECTED if self.has_kept_memory() and self.run() == expected else WRONG
            except HardwareError:
                return STUCK


def flips(names, trials, source=None):
    """Flip each register and memory with such a name so many times. Gives verdicts and places."""
    with closing(RtlBus(SMALL, source=source, activity=True)) as bus:
        target, simulator, draw = Target(bus), bus.simulator, random.Random(2)
        expected = target.run()
        start, began = simulator.save(), simulator.cycle
        assert target.run() == expected
        cycles = simulator.cycle - began
        for index, each in enumerate(simulator.storage()):
            for _ in range(trials if re.search(names, each.name) else 0):
                flip = draw.randrange(min(each.entries, 11)), draw.randrange(each.width)
                simulator.restore(start)
                simulator.flip(index, *flip, after=(cycle := draw.randrange(cycles)))
                yield target.verdict(expected), f"{each.name} {flip} at {cycle}"


def test_a_flip_is_harmless_or_reported_and_the_core_recovers():
    outcomes = Counter()
    for verdict, place in flips(OUTSIDE_THE_UNITS, trials=4):
        assert verdict in (HARMLESS, DETECTED), place
        outcomes[verdict] += 1
    assert min(outcomes[HARMLESS], outcomes[DETECTED]) > outcomes.total() // 10


@pytest.mark.parametrize(
    ("check", "stand_in", "names"),
    [
        ("hw.logic.redundancy.Twinned.mismatch", lambda _: Const(0), r"\.sequencer\."),
        ("hw.logic.redundancy.Voted._flip_flops", lambda _, signal: [signal], r"\.master\."),
        ("hw.processor.program_memory.parity_error", lambda *_: Const(0), RESIDENT["programs"]),
        ("hw.processor.checksums.equal_parts", lambda *_: Const(1), r"\.(master|windows)\."),
    ],
    ids=["twins", "votes", "parity", "the jobs' CRC"],
)
def test_without_a_check_of_the_hardware_a_flip_gets_out(monkeypatch, check, stand_in, names):
    monkeypatch.setattr(check, stand_in)
    source = wrapped_verilog(Coprocessor(SMALL), module_name(SMALL))
    assert any(verdict in (WRONG, STUCK) for verdict, _ in flips(names, 100, source))
