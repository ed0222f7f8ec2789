"""The units for GF(2^m): every operand of small fields, and the full width under Hypothesis."""

import random
from dataclasses import replace
from itertools import product
from statistics import mean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pynq_driver as ecc
from hw.check import UnitBench, check_unit
from hw.spec.cores.binary import BINARY, binary
from hw.spec.isa import Op
from hw.spec.polynomials import Polynomial
from hw.spec.unit import READ_CYCLES, Modulus
from tests.references.binary import BINARY_CURVES, times

POLYNOMIALS = [ecc.get_curve(name).p for name in BINARY_CURVES[::2]]
# The last is (x^2 + x + 1)^2, modulo which some elements have no inverse.
SMALL = [Polynomial(bits) for bits in (0b111, 0b1101, 0b10011, 0b11111, 0b10101)]


def behaviour(core, op, p):
    return core.behaviour(op, core.setups(Modulus(p, core.width)))


def unit_for(core, op):
    return core.units[core.unit_index(op)]


def elements(p):
    """Random, dense, sparse, and next to the polynomial itself."""
    ones = (1 << p.degree) - 1
    bit = st.integers(0, p.degree - 1).map(lambda i: 1 << i)
    near = st.tuples(st.sampled_from([0, ones, p & ones, p >> 1]), bit).map(lambda v: v[0] ^ v[1])
    return st.sampled_from([0, 1, ones]) | near | st.integers(0, ones)


@pytest.mark.full
@pytest.mark.parametrize("p", SMALL, ids=bin)
def test_every_operand_of_a_small_field(p):
    core, size = binary(degree=4, sets=1), 1 << p.degree
    for unit in core.units:
        assert check_unit(unit, p, core=core, operands="all") >= size
    for a, b in product(range(size), repeat=2):
        assert behaviour(core, Op.MUL, p).compute(a, b) == times(a, b, p)
    for a in range(size):
        inverses = [b for b in range(size) if times(a, b, p) == 1]
        assert [behaviour(core, Op.INVERT, p).compute(a)] == (inverses or [0])


@pytest.mark.full
@pytest.mark.parametrize("digit_bits", [2, 3, 8])
def test_every_product_by_digits(digit_bits):
    core = binary(degree=5, sets=1, digit_bits=digit_bits)
    bench = UnitBench(unit_for(core, Op.MUL), core)
    # The first operand is longer than the field's elements, as a plain integer may be.
    bench.check(Polynomial(0b11111), Op.MUL, product(range(32), range(16)))
    bench.check(Polynomial(0b111101), Op.MUL, product(range(32), repeat=2))


@pytest.mark.full
@pytest.mark.parametrize(
    ("op", "digit_bits", "examples"),
    [(Op.ADD, 1, 20), (Op.MUL, 1, 20), (Op.MUL, 8, 20), (Op.INVERT, 1, 20)],
)
def test_full_width(op, digit_bits, examples):
    core = binary(digit_bits=digit_bits)
    bench = UnitBench(unit_for(core, op), core)

    @settings(max_examples=examples)
    @given(st.sampled_from(POLYNOMIALS[::-1]), st.data())
    def check(p, data):
        a, b = data.draw(elements(p)), data.draw(elements(p))
        operands = (a,) if op is Op.INVERT else (a, b)
        bench.check(p, op, [operands])
        result = behaviour(core, op, p).compute(*operands)
        if op is Op.INVERT:
            assert times(a, result, p) == (a != 0)
        else:
            assert result == (a ^ b if op is Op.ADD else times(a, b, p))

    check()


@pytest.mark.parametrize("p", POLYNOMIALS, ids=lambda p: str(p.degree))
def test_cycles_are_the_papers(p):
    m, draw = p.degree, random.Random(0)
    multiply = behaviour(BINARY, Op.MUL, p)
    assert multiply.latency - READ_CYCLES == len(multiply.occupies) == m + 1
    cycles = behaviour(BINARY, Op.INVERT, p).duration
    assert 3 * m <= mean(cycles(draw.getrandbits(m)) for _ in range(100)) <= 4 * m


@pytest.mark.parametrize(
    ("core", "modulus", "message"),
    [
        (binary(degree=163), Polynomial.of(233, 74, 0), "wider than the binary core"),
        (BINARY, Polynomial.of(5, 2), "odd modulus"),
        (BINARY, 19, "no prime fields"),
        (replace(BINARY, contexts=2), Polynomial(19), "one context"),
    ],
)
def test_a_modulus_that_is_not_served(core, modulus, message):
    with pytest.raises(ValueError, match=message):
        core.setups(Modulus(modulus, 16))


@pytest.mark.parametrize(
    ("options", "message"), [({"sets": 3}, "sets of units"), ({"digit_bits": 0}, "a digit has")]
)
def test_a_core_that_cannot_work(options, message):
    with pytest.raises(ValueError, match=message):
        binary(**options)
