"""Users' programs over many rows."""

import random
import runpy

import numpy as np
import pytest
from ecdsa.ellipticcurve import CurveFp, PointJacobi

import pynq_driver as ecc
from pynq_driver.engine.backends.model.machine import Machine

P = 65521


@ecc.program(P)
def ratio(x, y):
    ecc.fault_if(x == 13, bits=4)
    return x / y, x * y


@ecc.program(P)
def square(x):
    return x * x


def expected(x, y):
    return x * pow(y, -1, P) % P, x * y % P


def random_rows(count):
    draw = random.Random(count)
    return [(draw.randrange(14, P), draw.randrange(1, P)) for _ in range(count)]


@pytest.mark.parametrize("count", [0, 1, 7, 400])
def test_each_row_gets_its_result(device, count):
    rows = random_rows(count)
    assert ratio.map(device, iter(rows)) == [expected(*row) for row in rows]


def test_it_uses_every_context_and_few_bus_calls(model):
    square(model, 3), square(model, 3)
    single = model.last_run
    square.map(model, range(300)), square.map(model, range(300))
    assert model.last_run.bus_calls < 3 * single.bus_calls
    assert model.last_run.cycles < 300 * single.cycles / 2


def test_rows_may_be_numbers_or_arrays_and_programs_may_be_assembly(model):
    assert square.map(model, np.arange(4)) == [0, 1, 4, 9]
    assert ratio.map(model, np.array([[6, 3]])) == [(2, 18)]
    assert ecc.program(P)(lambda: 7).map(model, [(), ()]) == [7, 7]
    branching = ecc.assemble(
        ".modulus 83\n.input x, k:word\n.output x\nBRANCH k, e\nMUL x, x, x\ne:"
    )
    assert branching.map(model, [(5, 0), (5, 1), (6, 0)]) == [25, 5, 36]


def test_a_program_that_never_stops_is_stopped(model):
    with pytest.raises(ecc.CycleLimitReached):
        ecc.assemble(".input k\non: JUMP on").map(model, [1, 2], cycle_limit=100)
    assert square.map(model, [2, 3]) == [4, 9]


def test_bad_rows_are_reported_by_index_and_spoil_no_other(device):
    rows = random_rows(12)
    bad = {1: (5, 0), 2: (1,), 4: (13, 1), 7: ("5", 1), 8: (1, -1), 9: None, 11: "12"}
    with pytest.raises(ecc.BatchError, match="index 1") as caught:
        ratio.map(device, [bad.get(at, row) for at, row in enumerate(rows)])
    errors = caught.value.errors
    assert list(errors) == list(bad)
    assert isinstance(errors[1], ecc.DivisionByZero) and errors[4].bits == 4
    good = [None if at in bad else expected(*row) for at, row in enumerate(rows)]
    assert caught.value.results == good


def test_rows_may_come_from_the_same_device(model):
    assert square.map(model, (square(model, x % 9) for x in range(390)))[-3:] == [0, 1, 16]


@pytest.mark.parametrize("run", [lambda d: square(d, 3), lambda d: square.map(d, range(9))])
def test_verify_results_notices_a_flipped_bit(run, monkeypatch):
    def flip_one_bit(device):
        def flipping(machine, cycle_limit):
            sound(machine, cycle_limit)
            if machine.stopped:
                for column in {id(each): each for each in machine.registers}.values():
                    column[0] ^= 1
                monkeypatch.setattr(Machine, "run", sound)

        sound, right = Machine.run, run(device)
        monkeypatch.setattr(Machine, "run", flipping)
        return right

    with ecc.connect("model") as device:
        assert flip_one_bit(device) != run(device)
    with ecc.connect("model", verify_results=True) as device:
        right = flip_one_bit(device)
        with pytest.raises(ecc.HardwareError, match="two different results"):
            run(device)
        assert run(device) == right


@pytest.mark.parametrize("count", [9, pytest.param(1000, marks=pytest.mark.full)])
def test_the_multi_scalar_multiplication_on_bn254(model, count, pytestconfig):
    example = runpy.run_path(pytestconfig.rootpath / "docs" / "examples" / "bn254_msm.py")
    order, draw = example["ORDER"], random.Random(count)
    generator = PointJacobi(CurveFp(example["P"], 0, 3), 1, 2, 1, order, generator=True)
    logarithms = [5, 5, 7, order - 7, *(draw.randrange(order) for _ in range(count - 4))]
    scalars = [3, order - 1, 9, 9, 0, *(draw.randrange(order) for _ in range(count - 5))]
    points = [(point.x(), point.y()) for point in (generator * each for each in logarithms)]
    total = generator * sum(k * each for k, each in zip(scalars, logarithms, strict=True))

    result, runs = example["multi_scalar_multiply"](model, scalars, points)
    assert result == (total.x(), total.y())
    assert example["multi_scalar_multiply"](model, [1, 1], points[2:4])[0] is None
    if count == 1000:
        parts = [run.breakdown for run in runs]
        bus = sum(each.transfer_in + each.transfer_out for each in parts)
        assert sum(each.compute for each in parts) > 5 * bus
