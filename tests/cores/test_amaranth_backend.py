"""The processor in Amaranth's simulator, held to the model and to integer arithmetic."""

from functools import partial

import numpy as np
import pytest

import pynq_driver as ecc
from hw.spec import registers
from hw.spec.jobs import full_wipe_cycles
from hw.spec.registers import Command, Register, Status
from pynq_driver import cores
from pynq_driver.device import selection
from pynq_driver.engine.compiler.language import Field, trace
from tests.cores.units import Searching, Slow
from tests.inside import run_rows, supervisor_of
from tests.programs.toys import GF23, multiples

TOY = cores.toy_core()
P = 2**28 - 57
SOURCE = f"""
.modulus {P}
.input x, y, k:word
.output r
        MOVE r, 1
        LOOP 3
next:   MUL r, r, r | BITS bit, k, step=1
        MADD t, r, x, y
        SELECT r, t, r, bit
        AGAIN
"""


@pytest.fixture(scope="module")
def devices():
    with ecc.connect("model", TOY) as model, ecc.connect("amaranth", TOY) as simulated:
        yield model, simulated


def on_both(devices, work):
    expected, found = ((work(device), device.last_run.cycles) for device in devices)
    assert found == expected
    assert devices[1].last_run.backend == "amaranth"
    return found[0]


@pytest.mark.full
def test_assembly(devices):
    program, x, y = ecc.assemble(SOURCE, TOY), P - 1234567, 2**32 - 1
    assert on_both(devices, lambda each: program(each, x, y, 0b101)) == ((x + y) ** 4 * x + y) % P


def test_the_toy_core_has_the_timing_of_fast(model):
    with ecc.connect("model", TOY) as toy:
        for device in (model, toy):
            ecc.assemble(SOURCE, device.core)(device, 2, 3, 5)
        assert model.last_run.cycles == toy.last_run.cycles


@pytest.mark.full
def test_a_secret_ladder(devices):
    found = on_both(devices, lambda each: each.multiply(GF23, 5, GF23.generator))
    assert found == multiples(23, GF23.a, GF23.generator, 6)[5]


@pytest.mark.full
def test_a_block_through_the_master(devices):
    def product(x, y):
        return [(Field(P)(x) * Field(P)(y)).residue()]

    def run(device):
        with supervisor_of(device).call():
            results = run_rows(supervisor_of(device), routine, jobs)
        return results.tolist()

    routine = trace(product, name="product", inputs=2, bits=32, secret=False)
    jobs = np.array([[P - 1, 2], [123456, 654321]], np.uint32)
    assert on_both(devices, run) == [[0, P - 2], [0, 123456 * 654321 % P]]


@pytest.mark.full
def test_a_unit_of_ones_own_runs_as_hardware():
    core = cores.toy_core(Slow(0, 3), Searching(1))
    program = ecc.program(23, bits=5)(lambda x, y: (x * y).inverse())
    with ecc.connect("model", core) as model, ecc.connect("amaranth", core) as simulated:
        for x in (2, 5):
            found = on_both((model, simulated), partial(lambda x, each: program(each, x, 7), x))
            assert found == pow(7 * x, -1, 23)


@pytest.mark.full
def test_only_a_wipe_with_nothing_to_erase_is_cut_short():
    def reset():
        bus.write(Register.COMMAND, np.array([Command.RESET], np.uint32))
        bus.pause(64)
        return bus.read(Register.STATUS, 1)[0] & Status.BUSY

    core = cores.toy_core(Slow(0))
    bus = selection._open_bus("amaranth", core, None, {})
    assert full_wipe_cycles(core) > 64
    assert not reset()
    bus.write(registers.JOBS.offset, np.array([1], np.uint32))
    assert reset()
    bus.close()
    with pytest.raises(ecc.HardwareError, match="connect again"):
        reset()


def test_it_is_refused_without_amaranth(monkeypatch):
    monkeypatch.setattr(selection, "find_spec", lambda name: None)
    with pytest.raises(ecc.BackendUnavailable, match="Amaranth is not installed"):
        ecc.connect("amaranth", TOY)


@pytest.mark.parametrize(
    ("units", "cause"), [([Slow], "takes units"), ([cores.LazyAdder(2)], "in lane 2")]
)
def test_a_toy_core_refuses_what_is_no_unit_for_it(units, cause):
    with pytest.raises(ecc.InvalidArgument, match=cause):
        cores.toy_core(*units)
