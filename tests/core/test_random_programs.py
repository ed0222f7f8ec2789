"""Random bundles, packed as tightly as the units allow: the model against the RTL."""

import random
from dataclasses import replace

import pytest

from hw.spec import isa
from hw.spec.core import remaining
from hw.spec.cores import FAST
from hw.spec.isa import Control, Op, Slot
from hw.spec.unit import Modulus
from pynq_driver import get_curve
from pynq_driver.compiler.blocks import Segment
from pynq_driver.compiler.lower import behaviour_of
from tests.core.bare import DRAIN, bundle, program, stop

REGISTERS = 8
PRIMES = (get_curve("P-256").p, get_curve("P-256").order, get_curve("P-521").order, 23)
MODULI = tuple(Modulus(p, p.bit_length()) for p in PRIMES)
TABLE = Segment(tuple(random.Random(n).getrandbits(528) for n in range(64)), FAST.words)
LANE_OPS = (
    [Op.MUL, Op.MADD, Op.NOP],
    [Op.ADD, Op.SUB, Op.REDUCE, Op.MOVE, Op.SELECT, Op.EQUAL, Op.BITS, Op.MIRROR, Op.LOAD, Op.NOP],
)


def immediate_for(op, draw):
    if op is Op.LOAD:
        fields = {"base": draw.randrange(32), "width": draw.randrange(4), "size": draw.randrange(4)}
        return isa.LOAD_IMMEDIATE.pack(**fields)
    fields = {"offset": draw.randrange(530), "step": draw.randrange(8), "width": draw.randrange(8)}
    return isa.DIGIT_IMMEDIATE.pack(**fields)


def random_program(draw, length):
    """Reads may come before a result lands. Only what is undefined is kept out."""
    contexts = draw.randint(1, FAST.contexts)
    steps = [bundle(control=Control.LOOP, argument=draw.randrange(3))]
    reserved, now, landings = 0, 0, set()
    while len(steps) < length:
        slots = []
        for ops in LANE_OPS:
            op, modulus = draw.choice(ops), draw.randrange(len(MODULI))
            slot = Slot(op, *(draw.randrange(REGISTERS) for _ in "dabc"), modulus)
            behaviour = behaviour_of(FAST, op, MODULI[modulus])
            if op is Op.NOP or behaviour is None:
                continue
            reservation = FAST.reservation(op, behaviour, contexts)
            landing = (now + behaviour.latency, slot.d)
            if not reservation & reserved and landing not in landings:
                reserved |= reservation
                landings.add(landing)
                slots.append(slot)
        immediate = immediate_for(slots[-1].op if slots else Op.NOP, draw)
        steps.append(bundle(*slots, immediate=immediate, delay=draw.choice([0, 0, 0, 1, 2, 9])))
        now += contexts + steps[-1].delay
        reserved = remaining(reserved, contexts + steps[-1].delay)
    steps[-1] = replace(steps[-1], control=Control.AGAIN, argument=1, delay=DRAIN)
    loads = {address: 0 for address, step in enumerate(steps) if step.slots[1].op is Op.LOAD}
    parts = {"moduli": MODULI, "segments": (TABLE,), "segment_of": loads}
    return program(
        [*steps, stop()], inputs=REGISTERS, outputs=REGISTERS, contexts=contexts, **parts
    )


@pytest.mark.parametrize(
    "seeds", [range(300), pytest.param(range(300, 9000), marks=pytest.mark.full)]
)
def test_the_model_has_the_rtls_registers_and_cycles(bare_rtl, bare_model, seeds):
    for seed in seeds:
        draw = random.Random(seed)
        made = random_program(draw, length=draw.choice([4, 12, 60]))
        jobs = [
            [draw.getrandbits(draw.choice([5, 256, 521, 528])) for _ in range(REGISTERS)]
            for _ in range(draw.randint(1, made.shape.contexts))
        ]
        assert bare_rtl.run(made, jobs) == bare_model.run(made, jobs), f"seed {seed}"
