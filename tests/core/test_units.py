"""The fast core's units on the RTL, against integer arithmetic and their declared timing."""

import itertools
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hw.spec.cores import FAST
from hw.spec.isa import Op, Slot
from hw.spec.unit import Modulus
from hw.spec.units.fold import WORD_BITS, Fold
from pynq_driver import get_curve
from tests.core.bare import bundle, program, stop

P256 = get_curve("P-256").p
PRIMES = {
    "three": 3,
    "toy": 23,
    "one limb and a bit": 65537,
    "sparse": P256,
    "Curve25519": 2**255 - 19,
    "group order": get_curve("P-256").order,
    "widest narrow": 2**260 - 149,
    "narrowest wide": 2**261 - 261,
    "P-384": get_curve("P-384").p,
    "P-521": 2**521 - 1,
    "P-521 order": get_curve("P-521").order,
}
QUICK = ("sparse", "Curve25519", "widest narrow", "P-521")
"""One for each way through the multiplier."""
each_prime = pytest.mark.parametrize(
    "p",
    [
        pytest.param(p, id=name, marks=[] if name in QUICK else pytest.mark.full)
        for name, p in PRIMES.items()
    ],
)
quick = settings(max_examples=25)


def modulus(p):
    return Modulus(p, p.bit_length())


def below(limit):
    """Operands with long runs of ones and zeros, or near the ends of their range."""
    bits = st.integers(0, limit.bit_length())
    runs = st.lists(bits, min_size=1, max_size=6).map(
        lambda edges: sum((-1) ** index << edge for index, edge in enumerate(edges))
    )
    near = st.builds(
        lambda part, step: limit * part // 4 + step, st.integers(0, 4), st.integers(-2, 2)
    )
    anywhere = st.integers(0, 2**32).map(lambda seed: random.Random(seed).randrange(limit))
    return st.one_of(runs, near, anywhere).map(lambda value: value % limit)


def jobs_of(*limits):
    job = st.tuples(*map(below, limits))
    return st.lists(job, min_size=FAST.contexts, max_size=FAST.contexts)


def behaviour(op, p):
    return FAST.behaviour(op, FAST.setups(modulus(p)))


@each_prime
@quick
@given(data=st.data())
def test_the_adder_works_modulo_twice_the_prime(bare_rtl, p, data):
    jobs = data.draw(jobs_of(2 * p, 2 * p))
    assert bare_rtl.operate(Op.ADD, modulus(p), jobs) == [(a + b) % (2 * p) for a, b in jobs]
    assert bare_rtl.operate(Op.SUB, modulus(p), jobs) == [(a - b) % (2 * p) for a, b in jobs]
    assert bare_rtl.operate(Op.REDUCE, modulus(p), jobs) == [a % p for a, _ in jobs]


@each_prime
@pytest.mark.parametrize("op", [Op.MUL, Op.MADD, Op.MSUB], ids=lambda op: op.name)
@quick
@given(data=st.data())
def test_products_are_right_and_within_their_bound(bare_rtl, op, p, data):
    declared = behaviour(op, p)
    if declared is None:
        assert op is not Op.MUL and p.bit_length() > 260
        return
    jobs = data.draw(jobs_of(declared.limit, declared.limit, 2 * p))
    scale = pow(FAST.radix(modulus(p)), -1, p)
    for (a, b, c), result in zip(jobs, bare_rtl.operate(op, modulus(p), jobs), strict=True):
        assert result % p == (a * b * scale + c * ((op is Op.MADD) - (op is Op.MSUB))) % p
        assert result < declared.bound
        assert result == declared.compute(*(a, b, c)[: len(op.fields) - 1])


@each_prime
@settings(quick, max_examples=6)
@given(data=st.data())
def test_inverses_are_right(bare_rtl, p, data):
    jobs = data.draw(jobs_of(p))
    numerator = FAST.radix(modulus(p)) ** 2
    expected = [numerator * pow(a, -1, p) % p if a else 0 for (a,) in jobs]
    assert bare_rtl.operate(Op.INVERT, modulus(p), jobs) == expected


def test_every_inverse_of_a_small_field(bare_rtl):
    numerator = FAST.radix(modulus(251)) ** 2
    for first in range(1, 251, 5):
        values = range(first, first + 5)
        inverses = bare_rtl.operate(Op.INVERT, modulus(251), [(a,) for a in values])
        assert {a * inverse % 251 for a, inverse in zip(values, inverses, strict=True)} == {
            numerator % 251
        }


@pytest.mark.parametrize("p", [P256, PRIMES["Curve25519"], get_curve("SM2").p])
def test_the_estimated_quotient_is_close_enough_at_every_extreme(p):
    fold = Fold(p)
    # The estimate is worst where all that it leaves out is ones, or their complement.
    words = range(fold.bits, fold.input_bits, WORD_BITS)
    for unseen in (2**WORD_BITS - 1, 2 ** (WORD_BITS - fold.bits + fold.cut) - 1):
        for low, *high in itertools.product((0, 1), repeat=1 + len(words)):
            value = low * (2**fold.bits - 1) + sum(
                full * unseen << position for full, position in zip(high, words, strict=True)
            )
            value %= 2**fold.input_bits
            assert fold.reduce(value) in (value % p, value % p + p)


@pytest.mark.parametrize(
    ("op", "p", "latency"),
    [
        (Op.MUL, P256, 12),
        (Op.MADD, P256, 12),
        (Op.MSUB, PRIMES["Curve25519"], 12),
        (Op.MUL, PRIMES["group order"], 20),
        (Op.MADD, PRIMES["group order"], 20),
        (Op.MUL, PRIMES["P-521"], 62),
        (Op.ADD, PRIMES["P-521"], 4),
        (Op.SUB, P256, 4),
        (Op.REDUCE, P256, 4),
        (Op.SELECT, P256, 4),
    ],
)
def test_a_result_lands_at_its_declared_latency(bare, op, p, latency):
    assert behaviour(op, p).latency == latency
    # The two copies are issued a cycle before the result lands, and as it does.
    steps = [
        bundle(Slot(op, d=3, a=0, b=1, c=2), delay=latency - 2),
        bundle(Slot(Op.MOVE, d=4, a=3)),
        bundle(Slot(Op.MOVE, d=5, a=3)),
        stop(),
    ]
    made = program(steps, inputs=4, outputs=3, first_output=3, moduli=(modulus(p),))
    [[result, early, on_time]] = bare.run(made, [(11, 7, 5, 99)]).outputs
    assert (early, on_time) == (99, result)
    assert result != 99
