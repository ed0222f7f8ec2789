"""Daly's divider, its multiplier, and the `divider` core."""

import random
from dataclasses import replace
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pynq_driver as ecc
from hw.check import UnitBench, check_unit
from hw.spec.cores.divider import divider
from hw.spec.cores.fast import FAST
from hw.spec.isa import Op
from hw.spec.units.daly import Divider, divide
from pynq_driver.crypto.curves.checks import add_points
from pynq_driver.crypto.curves.number_theory import largest_prime
from pynq_driver.measure.reproduce.daly import tables
from pynq_driver.measure.reproduce.table import Effort
from tests.papers.support import check_vector_sample, residues, twins

both_forms = pytest.mark.parametrize("carry_select", [False, True])
P256 = ecc.get_curve("P-256")


def unit_for(core, op):
    return core.units[core.unit_index(op)]


@cache
def bench(width, carry_select, op):
    core = divider(width, carry_select=carry_select)
    return UnitBench(unit_for(core, op), core)


@pytest.fixture(scope="module")
def devices():
    yield from twins("divider")


@pytest.fixture(scope="module")
def model():
    with ecc.connect("model", "divider", allow_variable_time=True) as device:
        yield device


@pytest.mark.parametrize("p", [3, 5, 7, 17, 31, 127, 131, 251])
def test_every_quotient_within_the_papers_cycles(p):
    for x in range(1, p):
        for y in range(p):
            quotient, cycles = divide(y, x, p)
            assert quotient * x % p == y and quotient < p
            assert cycles <= 2 * (p.bit_length() - 1)


@pytest.mark.full
@both_forms
@pytest.mark.parametrize("op", [Op.DIVIDE, Op.MUL])
@pytest.mark.parametrize("p", [3, 23, pytest.param(127, marks=pytest.mark.full)])
def test_every_operand_at_a_small_width(p, op, carry_select):
    core = divider(7, carry_select=carry_select)
    assert check_unit(unit_for(core, op), p, core=core, operands="all") >= p * p


@pytest.mark.full
@both_forms
@pytest.mark.parametrize("op", [Op.DIVIDE, Op.MUL])
@pytest.mark.parametrize("width", [32, 33, 64, 128, pytest.param(256, marks=pytest.mark.full)])
def test_each_width(width, op, carry_select):
    core = divider(width, carry_select=carry_select)
    assert check_unit(unit_for(core, op), largest_prime(width), core=core, samples=2)


@pytest.mark.full
@both_forms
@pytest.mark.parametrize("op", [Op.DIVIDE, Op.MUL])
@settings(max_examples=12)
@given(data=st.data())
def test_full_width(op, carry_select, data):
    p = data.draw(st.sampled_from([P256.p, P256.order, 2**255 - 19, 2**256 - 189, 2**127 - 1]))
    bench(256, carry_select, op).check(p, op, [(data.draw(residues(p)), data.draw(residues(p)))])


def test_beside_a_montgomery_multiplier_it_inverts_in_that_domain():
    core = replace(FAST, name="mixed", contexts=1, units=(*FAST.units[:2], Divider(lane=1)))
    with ecc.connect("model", core) as device:
        assert device.field(P256.order).divide(5, 7) == 5 * pow(7, -1, P256.order) % P256.order


@pytest.mark.full
def test_division_is_the_same_on_model_and_rtl(devices):
    draw = random.Random(1).randrange
    for p in (3, 23, 2**61 - 1, P256.p, P256.order):
        for y, x in [(0, 1), (p - 1, p - 1), (1, p - 2), (draw(p), draw(1, p))]:
            assert devices.quotient(p, y, x) == y * pow(x, -1, p) % p


@pytest.mark.full
def test_division_by_zero_ends_and_is_reported(devices):
    for device in devices:
        with pytest.raises(ecc.DivisionByZero):
            device.field(P256.p).divide(1, 0)
    # Here the divider itself meets the zero, and the core raises the job's fault flag.
    x, y = P256.generator
    assert devices.agree(lambda device: device.add(P256, (x, y), (x, P256.p - y))) is None
    assert devices.quotient(23, 6, 3) == 2


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ((2**521 - 1, 1, 2), "521 bits"),
        ((24, 1, 5), "prime"),
        ((21, 1, 5), "prime"),
        ((23, 23, 5), "0..p-1"),
        ((23, 1.0, 5), "must be an integer"),
    ],
)
def test_bad_divisions_are_refused_by_name(model, arguments, reason):
    with pytest.raises(ecc.InvalidArgument, match=reason):
        model.field(arguments[0]).divide(*arguments[1:])


def test_multiples_of_points_of_every_order(model):
    curve = ecc.Curve(p=23, a=1, b=1, generator=(17, 3), order=7, cofactor=4)
    for point in [(4, 0), (11, 3), (17, 3), (6, 4), (0, 1)]:  # orders 2, 4, 7, 14 and 28
        expected = None
        for k in range(16):
            assert model.multiply(curve, k, point) == expected
            expected = add_points(expected, point, curve.p, curve.a) if expected else point


@pytest.mark.full
@pytest.mark.parametrize(
    "curve", ["P-192", *(pytest.param(name, marks=pytest.mark.full) for name in ("P-224", "P-256"))]
)
def test_nist_vectors(devices, curve):
    check_vector_sample(devices, curve)


def test_private_keys_need_consent():
    with ecc.connect("model", "divider") as device:
        with pytest.raises(ecc.InvalidArgument, match="allow_variable_time"):
            device.generate_key("P-256")


def test_dividing_beats_inverting_and_multiplying():
    (table,) = tables(Effort(samples=4))
    assert [row[0] for row in table.rows] == [32, 64, 128, 256]
    for _, bound, longest, typical, direct, indirect, *_ in table.rows:
        assert typical < longest == bound and typical < direct < indirect
