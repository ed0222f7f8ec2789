"""Recoverable signatures and public-key recovery, judged by python-ecdsa and plain arithmetic."""

import hashlib
from itertools import product

import ecdsa
import pytest

import pynq_driver as ecc
from pynq_driver.crypto.curves.checks import add_points, multiple

THEIRS = {
    "secp256k1": ecdsa.SECP256k1,
    "P-224": ecdsa.NIST224p,
    "P-521": ecdsa.NIST521p,
    "brainpoolP160r1": ecdsa.BRAINPOOLP160r1,
}
DIGESTS = [hashlib.sha256(bytes([index])).digest() for index in range(4)]
# Their orders are below p, so that all four recovery ids occur. The primes are 3 and 1 modulo 4.
TOYS = [
    ecc.Curve(p=23, a=5, b=22, generator=(3, 8), order=17),
    ecc.Curve(p=29, a=1, b=17, generator=(6, 6), order=23),
]


def recovered_by_python_ecdsa(curve, signature, digest):
    """Both keys, for either y of R."""
    keys = ecdsa.VerifyingKey.from_public_key_recovery_with_digest(
        signature[:-1], digest, THEIRS[curve], allow_truncate=True
    )
    point = keys[0].pubkey.point, keys[1].pubkey.point
    return [(each.x(), each.y()) for each in point]


def parity_by_python_ecdsa(curve, signature, digest, d):
    """The low bit of the y of ((z + r * d) / s) * G."""
    theirs = THEIRS[curve]
    r, s = ecdsa.util.sigdecode_string(signature[:-1], theirs.order)
    z = int.from_bytes(digest, "big") >> max(0, 256 - theirs.order.bit_length())
    return (theirs.generator * ((z + r * d) * pow(s, -1, theirs.order))).y() & 1


def check(device, curve, digests, **options):
    key = device.private_key(curve, 12345)
    for digest in digests:
        signature = key.sign_digest(digest, format="recoverable", **options)
        assert signature[-1] == parity_by_python_ecdsa(curve, signature, digest, 12345)
        assert device.recover(curve, signature, digest) == key.public_key()
    other = device.recover(curve, signature[:-1] + bytes([signature[-1] ^ 1]), digest)
    theirs = recovered_by_python_ecdsa(curve, signature, digest)
    assert {other.point, key.public_key().point} == set(theirs)


@pytest.mark.parametrize("curve", THEIRS)
def test_each_kind_of_curve(software, curve):
    check(software, curve, DIGESTS[:1])


@pytest.mark.parametrize(("deterministic", "low_s"), [(False, False), (False, True), (True, True)])
@pytest.mark.parametrize("path", ["software", "openssl_software"])
def test_each_option(request, path, deterministic, low_s):
    device = request.getfixturevalue(path)
    check(device, "secp256k1", DIGESTS, deterministic=deterministic, low_s=low_s)


@pytest.mark.parametrize("backend", ["model", "rtl"])
def test_the_core_does_it_all(request, backend):
    device = request.getfixturevalue(backend)
    check(device, "secp256k1", DIGESTS[:1], low_s=True)
    assert device.last_run.cycles > 0 and not device.last_run.in_software


def test_a_square_root_on_the_host_is_declared(model):
    check(model, "P-224", DIGESTS[:1])
    assert model.last_run.in_software == ("a square root",)


def test_batches_with_blinding_and_checks():
    with ecc.connect("model", blinding=True, verify_results=True) as device:
        key, messages = device.generate_key(TOYS[0]), [bytes([index]) for index in range(14)]
        signatures = key.sign_many(messages, format="recoverable", low_s=True, hash="sha256")
        signatures[3] = signatures[3][:-1] + bytes([signatures[3][-1] ^ 1])
        verdicts = key.public_key().verify_many(
            signatures, messages, format="recoverable", hash="sha256"
        )
    assert verdicts == [index != 3 for index in range(14)]


@pytest.mark.parametrize("curve", TOYS, ids=lambda curve: f"p={curve.p}")
def test_every_r_and_recovery_id_on_a_toy_curve(software, curve):
    n, z, digest = curve.order, 5, bytes([5 << 8 - curve.order.bit_length()])

    def times(k):
        return multiple(k, curve.generator, lambda *pair: add_points(*pair, curve.p, curve.a))

    signers = {}
    for d, k in product(range(1, n), repeat=2):
        x, y = times(k)
        r, s = x % n, (z + x * d) * pow(k, -1, n) % n
        if r and s:
            signers[bytes([r, s, 2 * (x >= n) + y % 2])] = times(d)
    assert {signature[2] for signature in signers} == {0, 1, 2, 3}
    for signature in map(bytes, product(range(n + 1), (0, 1, 7, n - 1, n), range(4))):
        if signature in signers:
            assert software.recover(curve, signature, digest).point == signers[signature]
        else:
            with pytest.raises(ecc.InvalidSignature):
                software.recover(curve, signature, digest)
    for d, low_s in product(range(1, n), [False, True]):
        key = software.private_key(curve, d)
        assert signers[key.sign_digest(digest, format="recoverable", low_s=low_s)] == times(d)


def test_refusals_name_the_cause(software):
    key = software.generate_key("secp256k1")
    signature = key.sign_digest(DIGESTS[0], format="recoverable")
    for cause, given in {
        "id from 0 to 3": signature[:-1] + b"\x1b",
        "65 bytes.*has 64": signature[:-1],
        "hex digits": signature.hex().encode(),
    }.items():
        with pytest.raises(ecc.InvalidSignature, match=cause):
            software.recover("secp256k1", given, DIGESTS[0])
    with pytest.raises(ecc.InvalidSignature, match="--format recoverable"):
        key.public_key().verify_digest(signature, DIGESTS[0], format="raw")
    for curve, cause in (("K-163", "cofactor"), ("SM2", "belongs to ECDSA")):
        with pytest.raises(ecc.InvalidArgument, match=cause):
            software.generate_key(curve).sign(b"", format="recoverable")
        with pytest.raises(ecc.InvalidArgument, match=cause):
            software.recover(curve, signature, DIGESTS[0])
