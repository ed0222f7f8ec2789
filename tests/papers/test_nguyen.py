"""The binary core: the paper's kP, the protocols on it, and its tables."""

import random
from dataclasses import replace
from itertools import product

import pytest

import pynq_driver as ecc
from hw.spec.cores import BINARY, FAST
from hw.spec.cores.binary import binary
from hw.spec.polynomials import Polynomial
from pynq_driver.engine.compiler.cache import compile_routine
from pynq_driver.engine.compiler.evaluate import evaluate
from pynq_driver.engine.compiler.graph import Table
from pynq_driver.engine.compiler.language import Field, repeat, trace, when
from pynq_driver.errors import InvalidProgram
from pynq_driver.measure.reproduce.nguyen import tables
from pynq_driver.measure.reproduce.table import Effort
from pynq_driver.papers import nguyen
from pynq_driver.papers.nguyen.unrolled import multiply_unrolled
from pynq_driver.scheduler.methods import METHODS
from tests.inside import supervisor_of
from tests.keys.test_binary_curves import BINARY_SUITES
from tests.keys.test_openssl import cross
from tests.keys.test_vectors import SUITES, passes
from tests.papers.support import twins
from tests.references.binary import BINARY_CURVES, TOYS, times

# One set of units takes the branch in kP, which two sets do not have.
SMALL = binary(degree=7, sets=1, digit_bits=3)


@pytest.fixture(scope="module")
def full():
    yield from twins(BINARY)


@pytest.fixture(scope="module")
def small():
    yield from twins(SMALL)


@pytest.mark.full
@pytest.mark.parametrize("core", ["full", "small"])
@pytest.mark.parametrize("toy", TOYS)
def test_the_rare_cases_of_kp(request, core, toy):
    """So few points make the total meet S, its opposite and infinity all the time."""
    devices = request.getfixturevalue(core)
    curve, draw = ecc.BinaryCurve(**toy.parameters), random.Random(0)
    small_orders = [point for point in toy.points if toy.multiply(4, point) is None]
    for point in (*small_orders, *draw.sample(toy.points, 3)):
        for k in (0, 1, 2, 3, toy.order, 3**40, *draw.sample(range(256), 6)):
            found = devices.agree(lambda device: device.multiply(curve, k, point))  # noqa: B023
            assert found == toy.multiply(k, point)


@pytest.mark.parametrize("core", [binary(degree=7), SMALL], ids=["two sets", "one set"])
def test_kp_plus_lq(core):
    toy = TOYS[0]
    curve, p = ecc.BinaryCurve(**toy.parameters), toy.generator
    with ecc.connect("model", core) as device:
        for k, j, q in product((0, 1, 3, 28), (0, 1, 2, 7, 26), (p, curve.negate(p), (0, 1))):
            found = nguyen.combine(supervisor_of(device), curve, k, p, j, q)
            assert found == toy.add(toy.multiply(k, p), toy.multiply(j, q))


@pytest.mark.full
@pytest.mark.parametrize("suite", BINARY_SUITES)
@pytest.mark.parametrize("curve", BINARY_CURVES)
def test_a_sample_of_the_vectors(full, curve, suite):
    check, cases, _ = SUITES[suite]
    for case in {passes(case): case for case in cases(curve)}.values():
        if suite == "PKV" and not passes(case):
            continue  # The host refuses these.
        full.agree(lambda device: check(device, curve, case))  # noqa: B023


@pytest.mark.full
def test_the_widest_field(full):
    check, cases, _ = SUITES["KeyPair"]
    full.agree(lambda device: check(device, "B-571", cases("B-571")[0]))


@pytest.mark.full
@pytest.mark.parametrize("curve", BINARY_CURVES)
def test_with_openssl(full, curve, tmp_path):
    cross(full.rtl, curve, tmp_path)


@pytest.mark.full
def test_batches(full, software):
    device, messages = full.rtl, [b"one", b"two"]
    key, peer = device.generate_key("K-163"), software.generate_key("K-163")
    signatures = key.sign_many(messages)
    public = software.public_key("K-163", key.public_key().point)
    assert public.verify_many(signatures, messages) == [True, True]
    assert key.public_key().verify_many(signatures, [b"one", b"three"]) == [True, False]
    assert key.exchange_many([peer.public_key()]) == [peer.exchange(public)]


def test_private_keys_need_consent():
    with ecc.connect("model", "binary") as device:
        with pytest.raises(ecc.InvalidArgument, match="allow_variable_time"):
            device.generate_key("K-163")


def test_a_prime_curve_is_refused():
    with ecc.connect("model", "binary") as device:
        with pytest.raises(ecc.InvalidArgument, match="no prime fields"):
            device.multiply("P-256", 2, ecc.get_curve("P-256").generator)


@pytest.mark.parametrize("method", [*METHODS, "auto"])
def test_the_schedulers_methods(method):
    toy = TOYS[0]
    curve = ecc.BinaryCurve(**toy.parameters)
    with ecc.connect("model", binary(degree=7)) as device:
        for k, point in product((0, 1, 7, 29, 59, 107), (toy.generator, (0, 1), (1, 0))):
            assert device.multiply(curve, k, point, method=method) == toy.multiply(k, point)


@pytest.mark.full
@pytest.mark.parametrize("partition", ["field", "point", "scalar"])
@pytest.mark.parametrize("inversion", ["unit", "fermat"])
def test_partitions(small, partition, inversion):
    toy, options = TOYS[1], {"method": "naf", "partition": partition, "inversion": inversion}
    curve = ecc.BinaryCurve(**toy.parameters)
    found = small.agree(lambda d: d.multiply(curve, 23, toy.generator, **options))
    assert found == toy.multiply(23, toy.generator)


def test_a_polynomial_is_not_taken_for_a_prime(software):
    with pytest.raises(ecc.InvalidArgument, match="polynomial"):
        software.field(Polynomial(131))


def test_other_coordinates_are_refused(software):
    with pytest.raises(ecc.InvalidArgument, match="affine"):
        software.multiply("K-163", 5, ecc.get_curve("K-163").generator, coordinates="jacobian")


def power(modulus, secret=False):
    """a^k for a k of four bits, with a branch for each."""

    def formula(k, a):
        base = Field(modulus)(a)

        def step(total):
            return when(k.digit(1, step=1), lambda value: [value * base], total * total)

        return [repeat(4, step, base.field(1))[0].residue()]

    return trace(formula, name="power", inputs=2, bits=8, secret=secret)


def run(device, routine, *inputs):
    with supervisor_of(device).call():
        return supervisor_of(device).run(routine, *inputs).values


@pytest.mark.full
def test_a_branch_is_skipped_and_takes_no_time(small):
    p, wanted, cycles = Polynomial(0b10000011), 1, {}
    routine = power(p)
    for k in range(16):
        assert evaluate(routine, (k, 77)) == (0, (wanted,))
        assert small.agree(lambda device: run(device, routine, k, 77)) == (wanted,)  # noqa: B023
        cycles[k.bit_count()] = small.rtl.last_run.cycles
        wanted = times(wanted, 77, p)
    assert cycles[0] < cycles[1] < cycles[4]


def test_a_constant_time_core_does_not_branch_on_secrets():
    with pytest.raises(InvalidProgram, match="would show secrets"):
        compile_routine(power(251, secret=True), FAST, 1)
    with pytest.raises(InvalidProgram, match="side by side"):
        compile_routine(power(251), FAST, 2)


@pytest.mark.parametrize("units", [3, 2], ids=["by the inverter", "by Fermat"])
def test_a_table_and_a_division(units):
    def formula(index, a):
        field = Field(Polynomial(0b10011))
        return [(field(a) / field.lookup(Table((15, 0), 1), index)).residue()]

    routine = trace(formula, name="divide", inputs=2, bits=8, secret=False)
    with ecc.connect("model", replace(SMALL, units=SMALL.units[:units])) as device:
        for index, wanted in enumerate((6, 0)):
            inputs = index, times(6, 15, 0b10011)
            assert run(device, routine, *inputs) == evaluate(routine, inputs)[1] == (wanted,)


@pytest.mark.full
def test_tables():
    _, sets, partitions = tables(Effort(samples=1))
    assert all(1.3 < speed_up < 1.6 for name, _, _, speed_up, _ in sets.rows if "cycles" in name)
    _, point, loop, _, unrolled, compiled = partitions.rows
    assert point[3] > 10 * loop[3]
    assert [point[1], *point[4:]] == [1, "HML, one chip", 0.31]
    assert unrolled[4] == "0HL unrolled, two chips"
    assert 1.3 < loop[2] / unrolled[2] < 1.6 and unrolled[2] < compiled[2]


@pytest.mark.full
def test_the_unrolled_scheme(full, software):
    curve = ecc.get_curve("B-163")

    def unrolled(device, k, point=curve.generator):
        return multiply_unrolled(supervisor_of(device), curve, k, point)

    for k in (1, 2, 3, 12, 0xB4D2):
        found = full.agree(lambda device, k=k: unrolled(device, k))
        assert found == software.multiply(curve, k, curve.generator)
    for k in (0, curve.order, curve.order + 2, random.Random(0).randrange(curve.order)):
        assert unrolled(full.model, k) == software.multiply(curve, k, curve.generator)
