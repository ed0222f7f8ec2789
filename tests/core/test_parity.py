"""A flipped bit in a resident program, table or modulus withholds the results."""

import re
from contextlib import closing

import pytest

from hw.spec import isa, registers
from hw.spec.cores import FAST
from hw.spec.isa import Control, Op, Slot
from hw.spec.unit import Modulus
from pynq_driver import HardwareError
from pynq_driver.engine.backends.rtl import RtlBus
from pynq_driver.engine.compiler.program import Segment
from pynq_driver.measure.faults.targets import RESIDENT
from tests.core.bare import DRAIN, Bare, bundle, program, stop

pytestmark = pytest.mark.full

STEPS = [
    bundle(Slot(Op.LOAD, d=1), immediate=isa.LOAD_IMMEDIATE.pack(size=3), delay=DRAIN),
    bundle(Slot(Op.MSUB, d=2, a=0, b=1, c=1), Slot(Op.REDUCE, d=3, a=0), delay=DRAIN),
    bundle(Slot(Op.INVERT, a=3), delay=DRAIN, control=Control.WAIT),
    bundle(Slot(Op.TAKE, d=0)),
    stop(),
]
PROGRAM = program(
    STEPS,
    inputs=1,
    outputs=4,
    moduli=(Modulus(65537, 17),),
    segments=(Segment((5,), FAST.words),),
    segment_of={0: 0},
)


@pytest.fixture(scope="module")
def bare(rtl):
    with closing(RtlBus(FAST, activity=True)) as bus:
        yield Bare(bus)


def memories(bare, part):
    storage = bare.bus.simulator.storage()
    found = [index for index, each in enumerate(storage) if re.search(RESIDENT[part], each.name)]
    assert len(found) >= 5
    return [(index, storage[index]) for index in found]


@pytest.mark.parametrize("part", RESIDENT)
def test_every_resident_memory_is_guarded(bare, part):
    expected = bare.run(PROGRAM, [[3]])
    assert all(expected.outputs[0]) and expected.faults == [0]
    for index, memory in memories(bare, part):
        # The multiplier's mode is the fourth entry of its setup, and the inverter's plan the third.
        entry = {"modes": 3, "plans": 2}.get(re.sub(r".*\.|_\d+$", "", memory.name), 0)
        bare.bus.simulator.flip(index, entry, memory.width - 1)
        with pytest.raises(HardwareError, match="a bit flipped"):
            bare.run(PROGRAM, [[3]])
        assert not bare.port.read(registers.RESULTS.offset, PROGRAM.shape.result_words).any()
        bare.port.reset()
        bare.loader.forget()
        assert bare.run(PROGRAM, [[3]]) == expected, memory.name


def test_damage_to_a_modulus_that_a_run_does_not_name_is_no_fault(bare):
    moving = program([bundle(Slot(Op.MOVE, d=1)), stop()], inputs=1, outputs=2)
    for index, _ in memories(bare, "moduli"):
        bare.bus.simulator.flip(index, 0, 0)
    assert bare.run(moving, [[3]]).outputs == [[3, 3]]
    bare.loader.forget()
