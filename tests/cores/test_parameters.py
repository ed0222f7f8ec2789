"""The processor, compiler and model on cores that are nothing like `fast`."""

import random
from dataclasses import replace

import pytest

import pynq_driver as ecc
from hw.spec.cores import FAST
from hw.spec.jobs import full_wipe_cycles
from hw.spec.units.adder import LazyAdder
from pynq_driver.engine.compiler.cache import compile_routine
from pynq_driver.engine.compiler.language import Field, trace
from pynq_driver.engine.supervisor.estimate import window_cycles
from tests.cores.units import Searching, Slow, small_core
from tests.inside import bus_of, supervisor_of

P = 4093
DOUBLED = small_core(Slow(0, 300), Slow(1, 300), Searching(0), Searching(1))


def formula(x, y):
    u, v = Field(P)(x), Field(P)(y)
    return [(u * v - v * v + u / v).residue(), (u.inverse() + 7).residue()]


ROUTINE = trace(formula, name="formula", inputs=2, bits=16, secret=True)


def expected(x, y):
    return (x * y - y * y + x * pow(y, P - 2, P)) % P, (pow(x, P - 2, P) + 7) % P


def run(device, routine, *inputs):
    with supervisor_of(device).call():
        return supervisor_of(device).run(routine, *inputs).values, supervisor_of(
            device
        ).tally.cycles


def pairs():
    draw = random.Random(1).getrandbits
    return [(0, 0), (P, 1), (1, P), (0xFFFF, 0xFFFF), *((draw(16), draw(16)) for _ in range(4))]


@pytest.mark.parametrize(
    "core",
    [
        small_core(Slow(0)),
        small_core(Slow(1, 600), registers=16),
        small_core(Slow(0, 3), Searching(1), registers=512, width=576),
    ],
    ids=["no inverter", "long latency", "wide"],
)
def test_a_formula_runs_on_any_mix_of_units(core):
    with ecc.connect("model", core) as device:
        for x, y in pairs():
            assert run(device, ROUTINE, x, y)[0] == expected(x, y)


@pytest.mark.full
def test_rtl_and_model_agree_within_the_worst_case():
    worst = window_cycles(compile_routine(ROUTINE, DOUBLED, 1), DOUBLED, 1)
    cycles = set()
    with ecc.connect("model", DOUBLED) as model, ecc.connect("rtl", DOUBLED, activity=True) as rtl:
        for x, y in pairs():
            found = run(rtl, ROUTINE, x, y)
            assert found == run(model, ROUTINE, x, y)
            assert found[0] == expected(x, y)
            cycles.add(found[1])
    assert len(cycles) > 1
    assert max(cycles) <= worst
    assert not DOUBLED.constant_time


@pytest.mark.full
def test_activity_follows_the_data_and_the_busy_units():
    def count(*inputs):
        with device.activity() as activity:
            cycles = run(device, ROUTINE, *inputs)[1]
        assert activity.toggles == activity.trace.sum()
        # The trace also covers the wipe that ends a secret call.
        assert 0 < len(activity.trace) - cycles - full_wipe_cycles(DOUBLED) < 100
        return activity

    with ecc.connect("rtl", DOUBLED, activity=True) as device:
        run(device, ROUTINE, 0, 0)
        quiet, busy = count(0, 0), count(1, 2)
        bus_of(device).simulator.run(10)  # the write that wiped is still settling
        with device.activity() as idle:
            bus_of(device).simulator.run(50)
    # The divider counts from 0 up to 1/2, and a counter changes two bits a step.
    steps = (P + 1) // 2
    assert 0 <= busy.by_part["divider"] - quiet.by_part["divider"] - 2 * steps < 100
    assert busy.by_part["registers"] > quiet.by_part["registers"]
    assert idle.toggles == 0
    assert "a stand-in for energy" in str(busy)


def test_activity_is_refused_where_it_cannot_be_counted(model):
    with pytest.raises(ecc.InvalidArgument, match="activity=True"), model.activity():
        pass
    with pytest.raises(ecc.InvalidArgument, match="only to best, rtl, model"):
        ecc.connect("software", activity=True)


def test_two_sets_of_units_work_side_by_side():
    def powers():
        return [(u * u * u).residue() for u in (Field(P)(5), Field(P)(7))]

    routine = trace(powers, name="powers", inputs=0, bits=12, secret=False)
    single = small_core(Slow(0, 300))
    one, two = (window_cycles(compile_routine(routine, c, 1), c, 1) for c in (single, DOUBLED))
    assert two < 0.55 * one


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"modulus_bits": 600}, "modulus_bits is 600, outside 2 to 528"),
        ({"registers": 48}, "registers is 48, which is not a power of two"),
        ({"registers": 512}, "contexts is 6, outside 1 to 2"),
        ({"name": "much_too_long"}, "1 to 8"),
        ({"addend_bits": 0}, "multiplier reads an addend"),
        ({"units": (LazyAdder(2),)}, "adder is in lane 2"),
        ({"units": (LazyAdder(1), Slow(1))}, "two units in lane 1 have ADD"),
        ({"units": (Slow(0, 2), Slow(1, 3))}, "differ in more than their lane"),
    ],
)
def test_a_configuration_that_cannot_work_is_refused_by_name(changes, cause):
    with pytest.raises(ValueError, match=cause):
        replace(FAST, **changes)
