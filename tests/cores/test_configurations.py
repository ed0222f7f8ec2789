"""Any configuration that `Core` accepts computes rightly, or refuses the modulus and says why."""

import random
from collections import Counter
from dataclasses import replace
from functools import cache

import pytest

import pynq_driver as ecc
from hw.check import check_unit
from hw.spec.cores import CORES, FAST
from hw.spec.polynomials import Polynomial
from hw.spec.unit import Modulus
from hw.spec.units.hu import SM2_PRIME
from hw.spec.units.multiplier import P256_PRIME, MontgomeryMultiplier, RingMultiplier
from pynq_driver.crypto.curves.number_theory import largest_prime

SHORT_PRIMES = (2**32 - 5, 2**61 - 1, 2**64 - 2**32 + 1)
FOLDED_PRIMES = (*SHORT_PRIMES[1:], 2**127 - 1, 2**192 - 2**64 - 1, 2**255 - 19, P256_PRIME)
SPECIAL_PRIMES = (SHORT_PRIMES[0], *FOLDED_PRIMES, SM2_PRIME, 2**521 - 1)
SECP256K1_PRIME = ecc.get_curve("secp256k1").p
HALF_SIZE = {"width": 272, "modulus_bits": 256, "addend_bits": 136}
prime_of = cache(largest_prime)


def sized_near(draw, core, p):
    """The core with each of its widths at, or just beside, a limit that this modulus meets."""
    bits = p.bit_length()
    width = draw.choice([bits + draw.randrange(7), 2 * bits + draw.randrange(11), core.width])
    width = min(max(width, bits, 8), 1024)
    addend_bits = draw.choice([1, bits, bits + 1, width // 2, width])
    return replace(
        core,
        width=width,
        modulus_bits=draw.choice([bits, width]),
        addend_bits=min(addend_bits, width),
    )


def ring_core(draw, primes, lengths):
    p = draw.choice([draw.choice(primes), prime_of(draw.choice(lengths))])
    own = draw.choice([p, p, draw.choice(primes)])
    folded = [each for each in {own, draw.choice(primes)} if each in FOLDED_PRIMES]
    multiplier = draw.choice(
        [
            RingMultiplier(0, own),
            RingMultiplier(0, tuple(sorted(folded))),
            MontgomeryMultiplier(0),
        ]
    )
    core = replace(FAST, units=(multiplier, *FAST.units[1:]), contexts=draw.randint(1, 8))
    return sized_near(draw, core, p), p


def formula(x, y, z):
    """It has products with each kind of addend, and an inverse."""
    return (x * y + z) * (y * z - x), x * z + y, (x - y) * (x + z), x / (z - z + 5)


def expected(p, x, y, z):
    exact = (x * y + z) * (y * z - x), x * z + y, (x - y) * (x + z)
    return *(value % p for value in exact), x * pow(5, -1, p) % p


def outcome(backend, core, p, draw):
    """Whether the core served the prime. If it did, its results were right."""
    bits = draw.choice([p.bit_length(), p.bit_length(), p.bit_length() + 1, core.width])
    function = ecc.program(p, bits=max(bits, 8))(formula)
    edges = [p - 1, (1 << bits) - 1, 1 << bits // 2 + 1]
    with ecc.connect(backend, core) as device:
        for _ in range(3):
            inputs = [draw.choice([*edges, *map(draw.getrandbits, [bits] * 3)]) for _ in range(3)]
            inputs = [value % (1 << bits) for value in inputs]
            try:
                found = function(device, *inputs)
            except ecc.InvalidProgram as refusal:
                assert f"the {core.name} core" in str(refusal)
                return False
            assert found == expected(p, *inputs), (core, p, inputs)
    return True


@pytest.mark.full
def test_ring_cores_of_any_size_are_right_on_the_model():
    draw, served = random.Random(0), Counter()
    for _ in range(150):
        core, p = ring_core(draw, SPECIAL_PRIMES, [5, 17, 64, 130, 256, 384, 521])
        served[outcome("model", core, p, draw)] += 1
    assert served[True] > 75 and served[False] > 10


def holds_its_declarations(core, p, draw, units):
    modulus = Modulus(p, min(p.bit_length() + draw.randrange(2), core.width))
    if not core.serves(modulus):
        return False
    for unit in units:
        check_unit(unit, modulus, core=core, samples=2, seed=draw.getrandbits(32), other_moduli=())
    return True


@pytest.mark.full
@pytest.mark.parametrize("count", [2, pytest.param(60, marks=pytest.mark.full)])
def test_ring_cores_of_any_size_are_right_in_hardware(count):
    draw = random.Random(count)
    while count:
        core, p = ring_core(draw, SHORT_PRIMES, [5, 15, 16, 33])
        if core.width < 160:
            count -= holds_its_declarations(core, p, draw, core.units)


@pytest.mark.full
@pytest.mark.parametrize(
    ("name", "p", "count"),
    [
        ("divider", 251, 3),
        ("lowpower", 251, 3),
        ("binary", Polynomial.of(8, 4, 3, 1, 0), 2),
        pytest.param("sm2", SM2_PRIME, 3, marks=pytest.mark.full),
    ],
    ids=["divider", "lowpower", "binary", "sm2"],
)
def test_the_papers_cores_of_any_size_are_right_in_hardware(name, p, count):
    draw = random.Random(count)
    while count:
        core = sized_near(draw, CORES[name], p)
        if core.width < p.bit_length() + 30:
            count -= holds_its_declarations(core, p, draw, core.units)


@pytest.mark.parametrize("backend", ["model", pytest.param("rtl", marks=pytest.mark.full)])
def test_a_sparse_prime_beyond_half_a_register_takes_montgomerys_method(backend):
    with ecc.connect(backend, replace(FAST, **HALF_SIZE)) as device:
        assert device.field(P256_PRIME).multiply(2**140, 1) == 2**140


@pytest.mark.parametrize(
    ("sizes", "p", "cause"),
    [
        ({"width": 257, "modulus_bits": 256}, P256_PRIME, "multiplier needs registers of 258 bits"),
        ({"width": 600, "modulus_bits": 590}, prime_of(543), "542 of the fast core's inverter"),
        ({"width": 256, "modulus_bits": 256, "units": FAST.units[1:]}, P256_PRIME, "adder needs"),
    ],
    ids=["multiplier", "inverter", "adder"],
)
def test_a_modulus_that_a_unit_cannot_hold_is_refused_with_the_reason(sizes, p, cause):
    with pytest.raises(ValueError, match=cause):
        replace(FAST, addend_bits=128, **sizes).setups(Modulus(p, p.bit_length()))


@pytest.mark.parametrize("prime", [3**100, 23, -7, 2.5])
def test_a_prime_of_no_special_form_cannot_be_folded(prime):
    with pytest.raises(ValueError, match="cannot be reduced by a few additions"):
        RingMultiplier(0, (prime,))


def test_a_single_prime_is_folded_if_it_can_be():
    assert RingMultiplier(0, P256_PRIME) == RingMultiplier(0, (P256_PRIME,))
    assert RingMultiplier(0, sparse_prime=P256_PRIME) == RingMultiplier(0, (P256_PRIME,))
    assert RingMultiplier(0, sparse_prime=23) == RingMultiplier(0)
    assert replace(RingMultiplier(0, P256_PRIME), primes=()) == RingMultiplier(0)


@pytest.mark.full
@pytest.mark.parametrize(
    "p", [SM2_PRIME, SECP256K1_PRIME, 2**32 - 5], ids=["SM2", "secp256k1", "one word"]
)
def test_reducers_that_no_named_core_has_are_right_in_hardware(p):
    multiplier = RingMultiplier(0, (SM2_PRIME, SECP256K1_PRIME, 2**32 - 5))
    core = replace(FAST, units=(multiplier, *FAST.units[1:]))
    assert core.radix(Modulus(p, p.bit_length())) == 1
    assert check_unit(multiplier, p, core=core, samples=4, other_moduli=())
