from dataclasses import replace
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pynq_driver as ecc
from hw.check import UnitBench, check_unit
from hw.spec.cores.sm2 import SM2
from hw.spec.isa import Op
from hw.spec.unit import Modulus
from hw.spec.units.hu import SM2_PRIME, AddingInverter, NafRecoder, naf
from pynq_driver.measure.reproduce.hu import mean_cycles
from pynq_driver.papers import hu
from pynq_driver.papers.hu import schedules
from tests.inside import supervisor_of
from tests.papers.support import residues, twins
from tests.references.affine import multiple
from tests.references.sm2 import MULTIPLES

CURVE = ecc.get_curve("SM2")
N = CURVE.order
MULTIPLIER, INVERTER, RECODER = SM2.units
ELEMENTS = residues(SM2_PRIME)


@pytest.fixture(scope="module")
def devices():
    yield from twins("sm2")


@cache
def bench(unit):
    return UnitBench(unit, SM2)


@pytest.mark.parametrize("unit", SM2.units, ids=lambda unit: unit.role)
def test_units_keep_their_declarations(unit):
    check_unit(unit, SM2_PRIME, core=SM2, samples=2)


@pytest.mark.parametrize("unit", [AddingInverter(lane=1, prime=29), NafRecoder(lane=0)], ids=str)
def test_small_units_on_every_operand(unit):
    core = replace(SM2, width=12, modulus_bits=8, addend_bits=0, units=(unit,))
    assert check_unit(unit, 29, core=core, operands="all") >= 256


@settings(max_examples=25)
@given(ELEMENTS, ELEMENTS, ELEMENTS)
def test_products(a, b, result):
    # Choosing the result, not the addend, reaches both sides of the final subtraction.
    bench(MULTIPLIER).check(SM2_PRIME, Op.MADD, [(a, b, (result - a * b) % SM2_PRIME)])
    bench(MULTIPLIER).check(SM2_PRIME, Op.MSUB, [(a, b, (a * b - result) % SM2_PRIME)])


@settings(max_examples=25)
@given(ELEMENTS, ELEMENTS)
def test_the_inverters_adder(a, b):
    for op in (Op.ADD, Op.SUB):
        bench(INVERTER).check(SM2_PRIME, op, [(a, b), (b, a)])
    bench(INVERTER).check(SM2_PRIME, Op.REDUCE, [(a,), (a + SM2_PRIME,)])
    bench(INVERTER).check(SM2_PRIME, Op.HALVE, [(a,)])
    assert INVERTER.behaviour(SM2, Op.HALVE, ()).compute(a) * 2 % SM2_PRIME == a


@settings(max_examples=8)
@given(ELEMENTS)
def test_inverses(a):
    bench(INVERTER).check(SM2_PRIME, Op.INVERT, [(a,)])


@settings(max_examples=15)
@given(residues(2**256))
def test_recoding(k):
    digits = naf(k)
    assert sum(digit << position for position, digit in digits.items()) == k
    assert set(map(abs, digits.values())) <= {1, 3, 5, 7}
    assert not any(position + gap in digits for position in digits for gap in (1, 2, 3))
    bench(RECODER).check(SM2_PRIME, Op.RECODE, [(k,)])


@pytest.mark.parametrize(
    ("schedule", "cycles"),
    [
        (schedules.DOUBLING, schedules.DOUBLING_CYCLES),
        (schedules.ADDITION, schedules.ADDITION_CYCLES),
    ],
)
def test_the_multiplier_never_idles(schedule, cycles):
    starts = [cycle for cycle, step in schedule if Op[step.split()[0]] in MULTIPLIER.ops]
    assert starts == list(range(0, cycles, 5))


@pytest.mark.full
@pytest.mark.parametrize(("k", "point", "expected"), MULTIPLES, ids=range(len(MULTIPLES)))
def test_the_standards_examples(devices, k, point, expected):
    found = devices.agree(lambda device: device.multiply("SM2", k, point or CURVE.generator))
    assert found == expected
    assert devices.rtl.last_run.cycles < 15_500


@pytest.mark.full
def test_every_digit_and_every_way_out_of_the_loop(devices):
    # n - 6 adds a point to itself, n adds its negative, and the last has a digit at 2^256.
    for k in (*range(18), *(16 * 8 + low for low in range(16)), *range(N - 8, N + 2), 2**256 - 1):
        found = devices.agree(
            lambda d, k=k: hu.multiply(supervisor_of(d), CURVE, k, CURVE.generator)
        )
        assert found == multiple(CURVE.p, CURVE.a, k, CURVE.generator)


@pytest.mark.full
@settings(max_examples=10)
@given(residues(N), st.sampled_from([result for _, _, result in MULTIPLES]))
def test_any_scalar(devices, k, point):
    found = devices.agree(lambda device: device.multiply("SM2", k, point))
    assert found == multiple(CURVE.p, CURVE.a, k, point)


@pytest.mark.full
def test_the_papers_cycles(devices):
    ours = mean_cycles(supervisor_of(devices.rtl), 64)
    exact = ("add or subtract", "multiply", "point addition", "point doubling")
    assert [ours[name] for name in exact] == [1, 5, 55, 40]
    assert ours["kP, as the paper counts"] <= 14_242


@pytest.mark.full
def test_signatures_and_secrets(devices, software):
    (d, _, public), (other, _, peer) = MULTIPLES[:2]
    signature = devices.agree(
        lambda device: device.private_key("SM2", d).sign(b"text", deterministic=True)
    )
    assert signature == software.private_key("SM2", d).sign(b"text", deterministic=True)
    devices.agree(lambda device: device.public_key("SM2", public).verify(signature, b"text"))
    secret = devices.agree(lambda device: device.private_key("SM2", d).exchange(peer))
    assert secret == MULTIPLES[2][2][0].to_bytes(32, "big")
    assert secret == software.private_key("SM2", other).exchange(public)


@pytest.mark.full
def test_other_primes_are_refused(devices):
    curve = ecc.get_curve("P-256")
    with pytest.raises(ValueError, match="only the SM2 prime"):
        SM2.setups(Modulus(curve.p, 256))
    with pytest.raises(ecc.Error, match="SM2"):
        devices.model.multiply(curve, 5, curve.generator)
