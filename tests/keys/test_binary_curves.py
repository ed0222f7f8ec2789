"""Binary fields, their curves and their keys, in software."""

import itertools
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

import pynq_driver as ecc
from hw.spec.polynomials import Polynomial
from pynq_driver.crypto.curves.points import as_point, encode_point
from pynq_driver.engine.compiler.evaluate import evaluate
from pynq_driver.engine.compiler.language import Field, trace
from pynq_driver.errors import InvalidProgram
from tests.keys.test_vectors import SUITES, passes
from tests.references.binary import BINARY_CURVES, TOYS, times
from tests.references.openssl import openssl, openssl_key, openssl_name, openssl_public

# The package has no key agreements for these curves.
BINARY_SUITES = [suite for suite in SUITES if suite != "KAS"]
DENSE = Polynomial((1 << 163) - 1)
"""Irreducible, since 2 is a primitive root of the prime 163."""


@given(st.sampled_from([DENSE, *(ecc.get_curve(name).p for name in BINARY_CURVES)]), st.data())
def test_field_arithmetic(p, data):
    a, b = (data.draw(st.integers(0, (1 << p.degree) - 1)) for _ in "ab")
    assert p.multiply(a, b) == times(a, b, p)
    assert p.multiply(a, a) == times(a, a, p)
    assert times(a, p.invert(a), p) == (a != 0)


def test_one_number_names_two_fields():
    def formula(a, b):
        fields = Field(19), Field(Polynomial(19))
        return [(3 * field(a) - 2 * field(b)).residue() for field in fields]

    routine = trace(formula, name="both", inputs=2, bits=8, secret=False)
    assert evaluate(routine, (9, 5)) == (0, (17, times(3, 9, 19) ^ times(2, 5, 19)))
    assert len({Polynomial(19), 19, pickle.loads(pickle.dumps(Polynomial(19)))}) == 2


@pytest.mark.parametrize("constant", [16, -1])
def test_a_constant_outside_the_field(constant):
    with pytest.raises(InvalidProgram, match="at most m bits"):
        Field(Polynomial(19))(constant)


@pytest.mark.full
@pytest.mark.parametrize("toy", TOYS)
def test_every_multiple_and_sum_on_a_small_curve(software, toy):
    curve = ecc.BinaryCurve(**toy.parameters)
    assert curve.cofactor * curve.order == len(toy.points) + 1
    assert toy.points == list(filter(curve.contains, itertools.product(toy.elements, repeat=2)))
    for first in toy.points:
        for second in toy.points[::5]:
            assert software.add(curve, first, second) == toy.add(first, second)
        for k in (0, 1, 2, 3, 4, toy.order - 1, toy.order, len(toy.points), 3**40):
            assert software.multiply(curve, k, first) == toy.multiply(k, first)


@pytest.mark.parametrize("toy", TOYS)
def test_every_compressed_point_of_a_small_curve(toy):
    curve, decoded = ecc.BinaryCurve(**toy.parameters), []
    for data in map(bytes, itertools.product((2, 3), range(256))):
        try:
            decoded.append(as_point(curve, data))
        except ecc.InvalidKey:
            continue
        assert encode_point(curve, decoded[-1], compressed=True) == data
    assert sorted(decoded) == toy.points


@pytest.mark.parametrize("toy", TOYS)
def test_only_the_generators_group_holds_keys(software, toy):
    curve = ecc.BinaryCurve(**toy.parameters)
    for point in toy.points:
        if toy.multiply(toy.order, point) is None:
            secret = software.private_key(curve, 5).exchange(point)
            assert secret == bytes([toy.multiply(5 * curve.cofactor, point)[0]])
            assert software.private_key(curve, 5).exchange_many([point]) == [secret]
        else:
            with pytest.raises(ecc.InvalidKey, match="subgroup"):
                software.public_key(curve, point)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"polynomial": 0b10000001}, "not irreducible"),
        ({"polynomial": times(0b1011, 0b1101, 1 << 9)}, "not irreducible"),
        ({"polynomial": 3}, "degree from 2"),
        ({"polynomial": -0b10000011}, "degree from 2"),
        ({"polynomial": 2**607 + 3}, "to 571"),
        ({"polynomial": 131.0}, "integers"),
        ({"b": 0}, "singular"),
        ({"a": 128}, "at most 7 bits"),
        ({"a": -1}, "negative"),
        ({"generator": (38, 36)}, "not on the curve"),
        ({"generator": (38 ^ 131, 35)}, "not on the curve"),
        ({"order": 31}, "order is not 31"),
        ({"order": 58}, "must be a prime"),
        ({"cofactor": 2}, "cofactor is 4"),
        ({"polynomial": 37, "b": 3, "generator": (31, 30), "order": 7}, "too small"),
    ],
)
def test_bad_parameters(change, message):
    with pytest.raises(ecc.InvalidCurve, match=message):
        ecc.BinaryCurve(**TOYS[0].parameters | change)


@pytest.mark.full
@pytest.mark.parametrize("name", BINARY_CURVES)
def test_spelled_out_parameters_are_the_named_curves(software, name):
    key = openssl_key(name)
    for form in ("compressed", "hybrid"):
        explicit = openssl_public(key, "-ec_param_enc", "explicit", "-ec_conv_form", form)
        assert software.load_key(explicit).curve is ecc.get_curve(openssl_name(name).upper())


# A trinomial, a pentanomial, and an even degree that fills its last byte.
@pytest.mark.parametrize("name", ["sect113r1", "sect131r1", "c2pnb176v1"])
def test_a_curve_that_is_spelled_out(software, name, tmp_path):
    theirs = openssl("ecparam", "-name", name, "-genkey", "-param_enc", "explicit")
    key = software.load_key(theirs)
    assert software.load_key(openssl_public(theirs, "-ec_conv_form", "compressed")) == (
        key.public_key()
    )
    (tmp_path / "public").write_bytes(key.public_key().to_pem())
    (tmp_path / "signature").write_bytes(key.sign_many([b"message"])[0])
    checking = ("-verify", tmp_path / "public", "-signature", tmp_path / "signature")
    openssl("dgst", "-sha256", *checking, input=b"message")


def test_a_prime_core_names_the_one_for_binary_curves(model):
    with pytest.raises(ecc.InvalidArgument, match="binary core"):
        model.generate_key("K-163").sign(b"")


@pytest.mark.parametrize("suite", BINARY_SUITES)
@pytest.mark.parametrize("curve", BINARY_CURVES)
def test_a_sample_of_the_vectors(software, curve, suite):
    check, cases, _ = SUITES[suite]
    for case in {passes(case): case for case in cases(curve)}.values():
        check(software, curve, case)


@pytest.mark.full
@pytest.mark.parametrize("suite", BINARY_SUITES)
@pytest.mark.parametrize("curve", BINARY_CURVES)
def test_all_vectors(software, curve, suite):
    check, cases, count = SUITES[suite]
    assert len(cases(curve)) == count
    for case in cases(curve):
        check(software, curve, case)
