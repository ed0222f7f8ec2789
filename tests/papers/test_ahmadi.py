from functools import cache
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pynq_driver as ecc
from hw.check import UnitBench, check_unit
from hw.spec.cores.lowpower import LOWPOWER, lowpower
from hw.spec.isa import Op
from hw.spec.unit import Modulus
from pynq_driver.measure.reproduce.ahmadi import PUBLISHED_CYCLES, mean_cycles, problems
from pynq_driver.measure.reproduce.table import Effort
from pynq_driver.papers.ahmadi.program import Defence, multiplication, multiply_in_field
from tests.inside import supervisor_of
from tests.papers.support import check_vector_sample, residues, twins
from tests.references.affine import multiple

BUILDS = {
    "plain": {},
    "fermat": {"inverse": "fermat"},
    "radix 4": {"digit_bits": 2},
    "no enables": {"enables": False},
    "every option": {"inverse": "fermat", "digit_bits": 2, "enables": False},
}
P192, P256 = ecc.get_curve("P-192"), ecc.get_curve("P-256")


@pytest.fixture(scope="module")
def devices():
    yield from twins("lowpower")


@cache
def bench(build):
    core = lowpower(**BUILDS[build])
    return UnitBench(core.units[0], core)


@pytest.mark.full
@pytest.mark.parametrize("build", BUILDS)
def test_a_small_unit_on_every_operand(build):
    core = lowpower(5, **BUILDS[build])
    check_unit(core.units[0], Modulus(5, 3), core=core, operands="all")
    # Modulo 23, nine inverses need the doubling that the paper's Figure 5 gets wrong.
    small = UnitBench(core.units[0], core)
    for p in (3, 23):
        small.check(Modulus(p, p.bit_length()), Op.INVERT, [(a,) for a in range(p)])


@settings(max_examples=6)
@given(st.data(), st.sampled_from([P256.p, P256.order]), st.sampled_from(["plain", "radix 4"]))
def test_full_width(data, p, build):
    a, b = data.draw(residues(2 * p)), data.draw(residues(2 * p))
    for op in (Op.ADD, Op.SUB, Op.MUL):
        bench(build).check(p, op, [(a, b)])
    bench(build).check(p, Op.REDUCE, [(a,)])
    bench(build).check(p, Op.INVERT, [(a % p,)])


@pytest.mark.full
def test_fermat_at_full_width():
    bench("fermat").check(P192.p, Op.INVERT, [(P192.p - 1,)])


def test_inverses_that_end_early():
    radix = LOWPOWER.radix(Modulus(P192.p, 192))
    bench("plain").check(P192.p, Op.INVERT, [(a * radix % P192.p,) for a in (0, 1, 2)])


@pytest.mark.parametrize("defence", Defence)
def test_the_program_keeps_to_the_papers_registers(defence):
    program = multiplication(LOWPOWER, P256.p, P256.a, defence)
    slots = [slot for bundle in program.bundles for slot in bundle.slots]
    # Three inputs and five of the seven: the other two are the multiplier's.
    assert max(max(slot.d, slot.a, slot.b, slot.c) for slot in slots) == 3 + 5 - 1


@pytest.mark.full
@pytest.mark.parametrize("defence", Defence)
def test_every_point_of_a_curve_with_small_orders(devices, defence):
    # Its 28 points have orders 2, 4, 7, 14 and 28, so every exception is met on the way.
    points = [(x, y) for x, y in product(range(23), range(12)) if (x**3 + x + 1 - y * y) % 23 == 0]
    assert len(points) == 14
    for point, k in product(points, (*range(16), 28)):
        found = multiply_in_field(supervisor_of(devices.rtl), 23, 1, k, point, defence)
        assert found == multiple(23, 1, k, point)
    for point in points:
        devices.agree(
            lambda d, at=point: multiply_in_field(supervisor_of(d), 23, 1, 29, at, defence)
        )


@pytest.mark.full
@pytest.mark.parametrize("bits", [168, 256])
def test_a_random_prime(devices, bits):
    (problem,) = problems(bits, 1)
    found = devices.agree(lambda device: multiply_in_field(supervisor_of(device), *problem))
    assert found == multiple(*problem)


@pytest.mark.full
def test_nist_vectors(devices):
    check_vector_sample(devices, "P-192")


@pytest.mark.full
@pytest.mark.parametrize("build", ["fermat", "radix 4", "no enables"])
def test_the_other_builds_on_rtl(build):
    (problem,) = problems(168, 1)
    for pair in twins(lowpower(168, **BUILDS[build])):
        found = pair.agree(lambda device: multiply_in_field(supervisor_of(device), *problem))
        assert found == multiple(*problem)


@pytest.mark.parametrize(("inverse", "bits"), PUBLISHED_CYCLES)
def test_table_4(inverse, bits):
    ours = mean_cycles(lowpower(bits, inverse=inverse), Effort(samples=3))
    assert ours <= 1.15 * PUBLISHED_CYCLES[inverse, bits]


def test_the_defences_hide_what_they_claim_to():
    """Fermat's inverse takes the same time on every value, so only the scalar's bits show."""
    with ecc.connect("model", lowpower(32, inverse="fermat")) as device:
        ((p, a, _, point),) = problems(32, 1)

        def cycles(k, defence):
            multiply_in_field(supervisor_of(device), p, a, k, point, defence)
            return device.last_run.cycles

        assert cycles(0b1000, Defence.ALWAYS_ADD) == cycles(0b1111, Defence.ALWAYS_ADD)
        assert cycles(0b1000, Defence.NONE) < cycles(0b1111, Defence.NONE)
        # Two doublings and two additions, against four doublings. Loop control takes the rest.
        gaps = [abs(cycles(0b111, each) - cycles(0b10000, each)) for each in Defence]
        assert gaps[1] < 32 < gaps[0]


@pytest.mark.full
def test_what_cannot_work_is_refused(devices):
    with pytest.raises(ValueError, match="inverse is 'euclid'"):
        lowpower(inverse="euclid")
    with pytest.raises(ValueError, match="digit_bits is 3"):
        lowpower(digit_bits=3)
    curve = ecc.get_curve("P-384")
    with pytest.raises(ecc.Error, match="384 bits"):
        devices.model.multiply(curve, 5, curve.generator)
