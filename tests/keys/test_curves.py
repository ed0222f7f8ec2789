import pickle

import ecdsa
import pytest
from asn1crypto.keys import ECDomainParameters

import pynq_driver as ecc
from pynq_driver.crypto.curves.number_theory import is_odd_prime, square_root
from tests.references.binary import BINARY_CURVES
from tests.references.openssl import openssl, openssl_name

TOY = {"p": 23, "a": 1, "b": 4, "generator": (4, 7), "order": 29}


def spelled_out(name):
    der = openssl("ecparam", "-name", name, "-param_enc", "explicit", "-outform", "DER")
    domain = ECDomainParameters.load(der).chosen
    return {
        "p": domain["field_id"]["parameters"].native,
        "a": int.from_bytes(domain["curve"]["a"].native, "big"),
        "b": int.from_bytes(domain["curve"]["b"].native, "big"),
        "generator": domain["base"].to_coords(),
        "order": domain["order"].native,
    }


@pytest.mark.parametrize("name", [name for name in ecc.curve_names() if name not in BINARY_CURVES])
def test_named_curves_are_openssls(name):
    curve, theirs = ecc.get_curve(name), openssl_name(name)
    assert ecc.get_curve(ecc.Curve(**spelled_out(theirs))) is curve
    assert ecc.get_curve(theirs.upper()) is curve
    identifier = ECDomainParameters.load(openssl("ecparam", "-name", theirs, "-outform", "DER"))
    assert curve.oid == identifier.chosen.dotted


@pytest.mark.parametrize("name", ["p-256", "P256", "SECP256R1", "nistp256", "NIST P-256"])
def test_spellings(name):
    assert ecc.get_curve(name).order == ecdsa.NIST256p.order


@pytest.mark.parametrize("name", ["P-257", "", None, 256])
def test_unknown_curve(name):
    with pytest.raises(ecc.InvalidCurve):
        ecc.get_curve(name)


def test_curves_are_values():
    curve = ecc.Curve(**TOY)
    assert {curve} == {ecc.Curve(**TOY | {"a": -22}, name="toy"), pickle.loads(pickle.dumps(curve))}
    with pytest.raises(AttributeError):
        curve.p = 29


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"p": 21}, "p must be a prime"),
        ({"p": 3}, "p must be a prime"),
        ({"p": -23}, "p must be a prime"),
        ({"p": 2**607 - 1}, "limit is 521"),
        ({"p": 23.0}, "integers"),
        ({"a": 0, "b": 0, "generator": (1, 1)}, "singular"),
        ({"generator": (4, 8)}, "not on the curve"),
        ({"generator": (27, 7)}, "not on the curve"),
        ({"generator": (4,)}, "pair"),
        ({"order": 31}, "order is not 31"),
        ({"order": 58}, "order must be a prime"),
        ({"order": 2}, "order must be a prime"),
        ({"cofactor": 2}, "cofactor is 1"),
    ],
)
def test_bad_parameters(change, message):
    with pytest.raises(ecc.InvalidCurve, match=message):
        ecc.Curve(**TOY | change)


def test_cofactor_is_derived():
    assert ecc.Curve(**spelled_out("secp112r2")).cofactor == 4
    # Hasse's bound allows 3 or 4 here, so the points are counted: the curve has 28.
    assert ecc.Curve(p=23, a=1, b=1, generator=(17, 3), order=7).cofactor == 4


def test_cofactor_that_is_not_determined():
    # With p = 2 mod 3, y^2 = x^3 + 1 has p + 1 points, and (0, 1) has order 3.
    parameters = {"p": 65537, "a": 0, "b": 1, "generator": (0, 1), "order": 3}
    assert ecc.Curve(**parameters, cofactor=21846).cofactor == 21846
    with pytest.raises(ecc.InvalidCurve, match="pass cofactor"):
        ecc.Curve(**parameters)
    with pytest.raises(ecc.InvalidCurve, match="not 21847"):
        ecc.Curve(**parameters, cofactor=21847)


def test_primality():
    for number in [*range(-2, 600), 3215031751, 2**127 - 1, 2**128 + 1]:
        assert is_odd_prime(number) == (number > 2 and ecdsa.numbertheory.is_prime(number))


@pytest.mark.parametrize("p", [5, 7, 13, 17, 97, 257])
def test_square_roots(p):
    for value in range(p):
        roots = [root for root in range(p) if root * root % p == value]
        assert square_root(value, p) in (roots or [None])
