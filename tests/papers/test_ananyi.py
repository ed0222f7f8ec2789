"""The units of the `nist` core, its figures, and NIST's vectors on it."""

import random
from functools import cache

import pytest
from amaranth import Module, Signal
from amaranth.sim import Simulator
from hypothesis import given, settings
from hypothesis import strategies as st

import pynq_driver as ecc
from hw.check import UnitBench, check_unit
from hw.spec.cores.nist import NIST
from hw.spec.isa import Op
from hw.spec.unit import Modulus
from hw.spec.units.ananyi import invert, longest_inversion, reducer_stages
from hw.spec.units.nist_primes import PRIMES
from hw.units.ananyi.lanes import Stage
from hw.units.ananyi.reducer import Reducer
from pynq_driver.device.selection import open_supervisor
from pynq_driver.measure.reproduce import ananyi
from pynq_driver.measure.reproduce.timing import step_cycles
from pynq_driver.scheduler import run
from tests.papers.support import check_vector_sample, residues, twins
from tests.references.pyca import Twin

each_prime = pytest.mark.parametrize("prime", PRIMES, ids=lambda prime: f"P-{prime.bits}")


@cache
def bench(op):
    return UnitBench(NIST.units[NIST.unit_index(op)], NIST)


def simulate(design, testbench):
    simulator = Simulator(design)
    simulator.add_clock(1e-8)
    simulator.add_testbench(testbench)
    simulator.run()


@pytest.fixture(scope="module")
def devices():
    yield from twins("nist")


@pytest.fixture(scope="module")
def supervisor():
    opened = open_supervisor("model", NIST, None)
    yield opened
    opened.close()


@pytest.mark.full
@each_prime
@pytest.mark.parametrize("unit", NIST.units, ids=lambda unit: unit.role)
def test_units_keep_their_declarations(unit, prime):
    others = None if prime.bits == 192 else ()
    assert check_unit(unit, prime.value, core=NIST, samples=1, other_moduli=others)


@pytest.mark.parametrize(
    ("op", "examples"), [(Op.ADD, 40), (Op.SUB, 40), (Op.MUL, 20), (Op.INVERT, 4)]
)
def test_carry_heavy_operands(op, examples):
    @settings(max_examples=examples)
    @given(data=st.data())
    def check(data):
        p = data.draw(st.sampled_from(PRIMES)).value
        operands = st.tuples(*[residues(p)] * len(op.fields.lstrip("d")))
        bench(op).check(p, op, data.draw(st.lists(operands, min_size=1, max_size=2)))

    check()


@each_prime
def test_the_reducer_takes_the_extremes_of_its_tree(prime):
    """Words of all ones and all zeros drive the sum of the terms to both ends of its range."""
    draw, p, words = random.Random(0), prime.value, 2 * prime.factor_bits // 32
    products = [0, p - 1, p, 2 * p, (p - 1) ** 2, (1 << 32 * words) - 1] + [
        sum(draw.choice([0, 2**32 - 1]) << 32 * word for word in range(words)) for _ in range(20)
    ]
    reducer = Reducer()

    async def testbench(ctx):
        ctx.set(reducer.prime, PRIMES.index(prime))
        for product in products:
            ctx.set(reducer.product, product)
            ctx.set(reducer.start, 1)
            await ctx.tick()
            ctx.set(reducer.start, 0)
            await ctx.tick().repeat(reducer_stages(prime) - 2)
            assert (ctx.get(reducer.done), ctx.get(reducer.residue)) == (1, product % p)

    simulate(reducer, testbench)


def test_lanes_above_the_prime_hold_still():
    m, code, value = Module(), Signal(3), Signal(265)
    held = Stage(m, code, guard=0).register(value, "held")

    async def testbench(ctx):
        ctx.set(value, 2**265 - 1)
        for setting, bits in enumerate([0, 192, 224, 256, 256, 128, 256, 265]):
            ctx.set(code, setting)
            await ctx.tick()
            assert ctx.get(held) == 2**bits - 1

    simulate(m, testbench)


def test_the_inversion_algorithm_on_every_small_operand():
    for p in (3, 5, 23, 127, 251, 257):
        for a in range(1, p):
            inverse, cycles = invert(a, p)
            assert inverse == pow(a, -1, p) and cycles <= 12 * p.bit_length()


@pytest.mark.parametrize(
    ("modulus", "reason"),
    [
        (Modulus(ecc.get_curve("P-256").order, 256), "serves only the primes of P-192"),
        (Modulus(2**255 - 19, 256), "serves only the primes of P-192"),
        (Modulus(2**256, 256), "odd modulus"),
        (Modulus(PRIMES[0].value, 256), "at most 192 bits"),
    ],
)
def test_other_moduli_are_refused_by_name(modulus, reason):
    with pytest.raises(ValueError, match=reason):
        NIST.setups(modulus)


@each_prime
def test_table_8(supervisor, prime):
    for name, step in ananyi.STEPS.items():
        published = ananyi.TABLE_8[name][PRIMES.index(prime)]
        assert step_cycles(supervisor, prime.value, step, 3, 5) <= published
    assert longest_inversion(prime) <= ananyi.TABLE_8["invert"][PRIMES.index(prime)]


@each_prime
@pytest.mark.parametrize("coordinates", ananyi.TABLE_17)
def test_table_17(supervisor, prime, coordinates):
    curve = ecc.get_curve(f"P-{prime.bits}")
    schedule = ananyi.typical_schedule(curve, coordinates)
    published = ananyi.TABLE_17[coordinates][PRIMES.index(prime)]
    k = int(("10" * prime.bits)[: prime.bits], 2)
    assert run(supervisor, schedule, [curve.generator]) == Twin(curve.name, k).point
    assert max(supervisor.last_run.cycles, ananyi.counted_cycles(schedule)) <= published


@pytest.mark.full
@each_prime
def test_division_is_the_same_on_model_and_rtl(devices, prime):
    p = prime.value
    for x in (1, 2, p - 1, random.Random(0).randrange(p)):
        assert devices.quotient(p, p - 2, x) == -2 * pow(x, -1, p) % p


@pytest.mark.full
@pytest.mark.parametrize("curve", [f"P-{prime.bits}" for prime in PRIMES])
def test_nist_vectors(devices, curve):
    check_vector_sample(devices, curve)
