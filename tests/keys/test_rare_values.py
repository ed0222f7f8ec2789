"""Valid inputs that random tests never meet, and the choice of s."""

import hashlib
import itertools

import ecdsa
import numpy as np
import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, utils

import pynq_driver as ecc
from pynq_driver.crypto.schemes.families import family_of
from tests.references.affine import multiple
from tests.references.pyca import Twin, der_from_raw

P256 = ecc.get_curve("P-256")
N = P256.order


def times_g(k):
    return Twin("P-256", k % N).point


def with_scalars(d, u1, u2):
    """A signature whose verification computes u1 G + u2 dG, valid unless that is infinity."""
    total = (u1 + u2 * d) % N
    r = times_g(total or 1)[0] % N
    s = r * pow(u2, -1, N) % N
    return times_g(d), r, s, u1 * s % N


def through(x):
    """A valid signature whose point has the first x from this one up."""
    for candidate in itertools.count(x):
        y = pow(candidate**3 + P256.a * candidate + P256.b, (P256.p + 1) // 4, P256.p)
        if P256.contains((candidate, y)):
            r = candidate % N
            return multiple(P256.p, P256.a, pow(r, -1, N), (candidate, y)), r, 1, 0


def with_digest(z):
    r = times_g(7)[0]
    return times_g(5), r, (z + 5 * r) * pow(7, -1, N) % N, z


ZERO_X = 0, pow(P256.b, (P256.p + 1) // 4, P256.p)
R_OF_ZERO_X = multiple(P256.p, P256.a, 3, ZERO_X)[0] % N
VERIFICATIONS = {
    "the first term is infinity": lambda: with_scalars(5, 0, 77),
    "the terms are equal": lambda: with_scalars(5, 5 * 77, 77),
    "the terms cancel": lambda: with_scalars(5, -5 * 77, 77),
    "the key is G, and both scalars 1": lambda: with_scalars(1, 1, 1),
    "the key is -G": lambda: with_scalars(-1, 9, 4),
    "the second scalar is -1": lambda: with_scalars(5, 9, -1),
    "the second scalar is -2": lambda: with_scalars(5, -1, -2),
    "the sum is G": lambda: with_scalars(5, 1 - 5 * 77, 77),
    "x is above the order": lambda: through(N + 1),
    "r has one byte, and s is 1": lambda: through(1),
    "the key's x is zero": lambda: (ZERO_X, R_OF_ZERO_X, R_OF_ZERO_X * pow(3, -1, N) % N, 0),
    "the digest is the order": lambda: with_digest(N),
    "the digest is all ones": lambda: with_digest(2**256 - 1),
}


@pytest.mark.parametrize("case", VERIFICATIONS)
@pytest.mark.parametrize("backend", ["software", "rtl"])
def test_verification(request, backend, case):
    point, r, s, z = VERIFICATIONS[case]()
    public = request.getfixturevalue(backend).public_key(P256, point)
    signature, digest = utils.encode_dss_signature(r, s), z.to_bytes(32, "big")
    if case == "the terms cancel":
        with pytest.raises(ecc.InvalidSignature):
            public.verify_digest(signature, digest)
    else:
        algorithm = ec.ECDSA(utils.Prehashed(hashes.SHA256()))
        public.to_cryptography().verify(signature, digest, algorithm)
        public.verify_digest(signature, digest)


@pytest.mark.parametrize("backend", ["software", "openssl_software", "rtl"])
def test_leading_zeros_are_kept(request, backend):
    d = next(d for d in itertools.count(1) if times_g(d)[0] < 1 << 248)
    key = request.getfixturevalue(backend).private_key(P256, d)
    x = times_g(d)[0].to_bytes(32, "big")
    assert [key.exchange(P256.generator), *key.exchange_many([P256.generator])] == [x, x]
    assert key.public_key().to_bytes()[1:33] == x
    assert key.exchange(ZERO_X) == multiple(P256.p, P256.a, d, ZERO_X)[0].to_bytes(32, "big")


@pytest.mark.parametrize("curve", ecc.curve_names())
def test_both_compressed_points(software, curve):
    """P-224 has p = 1 modulo 2^96, which is the square root's longest way."""
    curve = ecc.get_curve(curve)
    for point in (curve.generator, curve.negate(curve.generator)):
        compressed = ecc.PublicKey(None, family_of(curve), point).to_bytes(compressed=True)
        assert software.multiply(curve, 1, compressed) == point


@pytest.mark.parametrize("backend", ["software", "openssl_software"])
def test_low_s(request, backend):
    key = request.getfixturevalue(backend).private_key("secp256k1", 12345)
    reference = ecdsa.SigningKey.from_secret_exponent(12345, ecdsa.SECP256k1, hashlib.sha256)
    messages, options = [b"%d" % n for n in range(6)], {"deterministic": True, "low_s": True}
    encode = ecdsa.util.sigencode_der_canonize
    expected = [reference.sign_deterministic(each, sigencode=encode) for each in messages]
    assert expected != key.sign_many(messages, deterministic=True)
    assert expected == [key.sign(each, **options) for each in messages]
    assert expected == key.sign_many(messages, **options)
    digests = np.array([list(hashlib.sha256(each).digest()) for each in messages], np.uint8)
    assert expected == list(map(der_from_raw, key.sign_array(digests, **options)))
