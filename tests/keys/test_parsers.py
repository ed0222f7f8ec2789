"""Whatever the bytes, a parser gives a right answer or one of our own errors."""

from contextlib import suppress
from functools import cache

import pytest
from cryptography.hazmat.primitives.asymmetric import ec, utils
from cryptography.hazmat.primitives.serialization import load_der_public_key
from hypothesis import given, settings
from hypothesis import strategies as st

import pynq_driver as ecc
from pynq_driver.crypto.curves.points import as_point, encode_point
from pynq_driver.crypto.keys.formats import writing
from pynq_driver.crypto.keys.formats.reading import read_key
from pynq_driver.crypto.schemes.signature_formats import choose_format
from tests.trust.strategies import damaged

quick = settings(max_examples=200)
DER = choose_format("der")
P256, P521 = ecc.get_curve("P-256"), ecc.get_curve("P-521")


@cache
def key_files():
    toy = ecc.Curve(p=23, a=1, b=4, generator=(4, 7), order=29)
    return [
        getattr(writing.private_file(curve, 1, curve.generator, format, None), encoding)
        for curve in (P256, toy)
        for encoding in ("der", "pem")
        for format in ("pkcs8", "sec1")
    ] + [writing.public_file(curve, curve.generator).der for curve in (P256, toy)]


def scalars(size):
    return st.integers(0, 8 * size).flatmap(lambda bits: st.integers(2**bits // 2, 2**bits - 1))


@quick
@given(damaged(st.deferred(lambda: st.sampled_from(key_files()))) | st.binary() | st.text())
def test_key_files(data):
    try:
        stored = read_key(data, None)
    except ecc.InvalidKey as error:
        assert len(str(error)) < 400
    else:
        assert stored.point is None or stored.curve.contains(stored.point)


@quick
@given(damaged(st.just(writing.public_file(P256, P256.generator).der)))
def test_public_keys_mean_what_they_mean_to_pyca(data):
    with suppress(ValueError):
        ours, theirs = read_key(data, None), load_der_public_key(data).public_numbers()
        assert ours.point == (theirs.x, theirs.y)


@quick
@given(scalars(66), scalars(66))
def test_der_is_pycas(r, s):
    raw = r.to_bytes(66, "big") + s.to_bytes(66, "big")
    assert DER.encode_column(raw, len(raw))[0] == utils.encode_dss_signature(r, s)
    assert DER.decode(utils.encode_dss_signature(r, s), P521) == raw


@quick
@given(damaged(st.builds(utils.encode_dss_signature, scalars(67), scalars(67))) | st.binary())
def test_only_canonical_der_is_read(data):
    try:
        expected = b"".join(value.to_bytes(66, "big") for value in utils.decode_dss_signature(data))
    except (ValueError, OverflowError):
        with pytest.raises(ecc.InvalidSignature):
            DER.decode(data, P521)
    else:
        assert DER.decode(data, P521) == expected


@quick
@given(st.booleans().flatmap(lambda short: damaged(st.just(p224_generator(short)))))
def test_points_are_pycas(data):
    curve = ecc.get_curve("P-224")  # p = 1 mod 4, the hard case for square roots.
    try:
        theirs = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP224R1(), data).public_numbers()
    except ValueError:
        if data[:1] not in (b"\x06", b"\x07"):  # pyca does not read hybrid points.
            with pytest.raises(ecc.InvalidKey):
                as_point(curve, data)
    else:
        assert as_point(curve, data) == (theirs.x, theirs.y)


def p224_generator(compressed):
    curve = ecc.get_curve("P-224")
    return encode_point(curve, curve.generator, compressed=compressed)
