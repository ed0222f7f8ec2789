"""Random programs on every core: the model against the RTL, in all registers and in cycles."""

from collections import Counter
from contextlib import closing
from itertools import count, pairwise

import pytest

from hw.spec.cores import PROCESSORS
from hw.spec.isa import BUILT_IN_LATENCY, DIGIT_IMMEDIATE, Control, Op, Slot
from hw.spec.jobs import ASYNC_LAG
from hw.spec.unit import Modulus
from pynq_driver import HardwareError
from pynq_driver.engine.backends.model import ModelBus
from pynq_driver.engine.backends.model.machine import Machine
from pynq_driver.engine.backends.rtl import RtlBus
from pynq_driver.engine.compiler.moduli import behaviour_of
from tests.core.bare import DRAIN, Bare, bundle, program, stop
from tests.core.random_programs import RandomProgram, operations_of

SAMPLE = {"fast": 6_000}
MILLION = dict.fromkeys(PROCESSORS, 150_000) | {"fast": 250_000}
"""The least bundles to execute on each core. One counts once, for however many contexts."""


@pytest.fixture
def trace(monkeypatch):
    """The address of each bundle that the model executes."""
    addresses, run = [], Machine.run

    def by_single_bundles(machine, cycle_limit):
        while not machine.stopped and machine.cycles < cycle_limit:
            addresses.append(machine.address)
            run(machine, machine.cycles + 1)

    monkeypatch.setattr(Machine, "run", by_single_bundles)
    return addresses


def executed(code, addresses):
    """Each operation with its lane, and each control with whether it went elsewhere."""
    for address, following in pairwise([*addresses, addresses[-1] + 1]):
        bundle = code.bundles[address - addresses[0]]
        yield bundle.control.name, following != address + 1
        yield from (
            (slot.op.name, lane) for lane, slot in enumerate(bundle.slots) if slot.op is not Op.NOP
        )


def all_there_is(core):
    onward = Control.NEXT, Control.LOOP, Control.WAIT, Control.STOP, Control.BRANCH, Control.AGAIN
    elsewhere = Control.JUMP, Control.CALL, Control.RETURN, Control.BRANCH, Control.AGAIN
    assert {*onward, *elsewhere} == set(Control)
    return {
        *((op.name, lane) for lane, op in operations_of(core)),
        *((control.name, False) for control in onward),
        *((control.name, True) for control in elsewhere),
    }


@pytest.mark.parametrize(
    ("name", "first_seed", "shares"),
    [
        *(pytest.param(name, 0, SAMPLE, id=f"sample-{name}") for name in SAMPLE),
        *(
            pytest.param(name, 1000, MILLION, marks=pytest.mark.full, id=f"million-{name}")
            for name in MILLION
        ),
    ],
)
@pytest.mark.usefixtures("rtl")
def test_the_model_has_the_rtls_memory_and_cycles(trace, name, first_seed, shares):
    core, seen, bundles, group_sizes = PROCESSORS[name], Counter(), 0, set()
    with closing(RtlBus(core)) as bus:
        rtl, model = Bare(bus, core), Bare(ModelBus(core), core)
        for seed in count(first_seed):
            made = RandomProgram(core, seed, size=(12, 40, 100)[seed % 3])
            for _ in range(3):
                jobs = [made.job() for _ in range(made.draw.randint(1, made.code.shape.contexts))]
                trace.clear()
                expected = model.run(made.code, jobs)
                assert rtl.run(made.code, jobs, expected.cycles) == expected, f"seed {seed}"
                seen.update(executed(made.code, trace))
                bundles += len(trace)
                group_sizes.add(len(jobs))
            assert rtl.memory() == model.memory(), f"seed {seed}"
            if bundles >= shares[name]:
                break
    assert all_there_is(core) - set(seen) == set()
    assert group_sizes == set(range(1, core.contexts + 1))
    operations = sum(times for (what, _), times in seen.items() if what in Op.__members__)
    print(f"{name}: {seed + 1 - first_seed} programs, {bundles} bundles, {operations} operations")
    assert operations > bundles / 2


def test_the_long_run_has_a_million_bundles():
    assert sum(MILLION[name] for name in PROCESSORS) >= 1_000_000


def on_both(core, steps, job):
    modulus = Modulus(65537, 17)
    made = program([*steps, stop()], inputs=len(job), outputs=2, core=core, moduli=(modulus,))
    with closing(RtlBus(core)) as bus:
        finished = Bare(bus, core).run(made, [job])
    assert Bare(ModelBus(core), core).run(made, [job]) == finished
    return finished


@pytest.mark.usefixtures("rtl")
def test_a_wait_does_not_see_a_unit_that_has_only_just_started():
    def cycles(delay):
        early = bundle(Slot(Op.INVERT), control=Control.WAIT, delay=delay)
        rest = [bundle(delay=100), bundle(control=Control.WAIT)]
        return on_both(PROCESSORS["fast"], [early, *rest], [5, 0]).cycles

    assert cycles(0) == cycles(ASYNC_LAG - 2) == cycles(ASYNC_LAG - 1) - 102


@pytest.mark.full
@pytest.mark.usefixtures("rtl")
def test_a_product_takes_the_place_of_the_lowpower_cores_inverse():
    core = PROCESSORS["lowpower"]
    steps = [
        bundle(Slot(Op.INVERT), core=core, control=Control.WAIT, delay=DRAIN),
        bundle(Slot(Op.MUL, d=0), core=core, delay=DRAIN),
        bundle(Slot(Op.TAKE, d=1), core=core),
    ]
    ((product, taken),) = on_both(core, steps, [5, 0]).outputs
    assert product == taken != 0


@pytest.mark.usefixtures("rtl")
def test_a_digits_position_wraps_round():
    immediate = DIGIT_IMMEDIATE.pack(offset=1023, step=2, width=3)
    steps = [
        bundle(control=Control.LOOP, argument=1),
        bundle(Slot(Op.BITS, d=1), immediate=immediate),
    ]
    assert on_both(PROCESSORS["fast"], steps, [0b1010, 0]).outputs == [[0b1010, 0b101]]


def test_the_model_refuses_two_results_for_one_register_in_one_cycle(bare_model):
    latency = behaviour_of(PROCESSORS["fast"], Op.MUL, modulus := Modulus(23, 5)).latency
    first = bundle(Slot(Op.MUL, d=1), delay=latency - BUILT_IN_LATENCY - 1)
    steps = [first, bundle(Slot(Op.MOVE, d=1)), stop()]
    with pytest.raises(HardwareError, match="two results land in register 1"):
        bare_model.run(program(steps, inputs=1, outputs=1, moduli=(modulus,)), [[5]])
    bare_model.port.reset()
