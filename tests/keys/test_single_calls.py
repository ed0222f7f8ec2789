"""One operation at a time: options, bad input, and what must stay secret."""

import hashlib
import subprocess
import sys
from pathlib import Path

import ecdsa
import pytest
from cryptography.hazmat.primitives.asymmetric.utils import encode_dss_signature

import pynq_driver as ecc
from pynq_driver.crypto.schemes.hashes import HASH_NAMES
from tests.references.pyca import Twin, der_from_raw

D = 0x1234567890ABCDEF1234567890ABCDEF
P256 = ecc.get_curve("P-256")
TWIN = Twin("P-256", D)
# 28 points: (4, 0) has order 2 and (0, 1) order 28, so both are outside the subgroup.
WITH_COFACTOR = ecc.Curve(p=23, a=1, b=1, generator=(17, 3), order=7)


@pytest.fixture
def key(software):
    return software.private_key("P-256", D)


@pytest.mark.parametrize("hash", HASH_NAMES)
def test_every_hash(key, hash):
    assert TWIN.accepts(key.sign(b"hello", hash=hash), b"hello", hash)
    key.public_key().verify(
        TWIN.sign(b"hello", hash), b"hello", hash=hash.upper().replace("_", "-")
    )


@pytest.mark.parametrize(
    ("curve", "hash"),
    [("P-192", "sha256"), ("P-256", "sha256"), ("P-384", "sha384"), ("P-521", "sha512")],
)
def test_the_usual_hash_and_the_raw_format(software, curve, hash):
    key = software.private_key(curve, D)
    raw = key.sign(b"", format="raw")
    assert Twin(curve, D).accepts(der_from_raw(raw), b"", hash)
    key.public_key().verify(bytearray(raw), memoryview(b""), format="raw")


@pytest.mark.parametrize("hash", ["sha1", "sha256", "sha512"])
def test_a_digest_signs_like_its_message(key, hash):
    digest = hashlib.new(hash, b"hello").digest()
    signature = key.sign_digest(digest, deterministic=True)
    assert signature == key.sign(b"hello", hash=hash, deterministic=True)
    key.public_key().verify_digest(TWIN.sign(b"hello", hash), digest)


def test_signatures_out_of_range(device):
    public, order = device.public_key("P-256", TWIN.point), P256.order
    for r, s in [(0, 1), (1, 0), (order, 1), (1, order), (2**256, 1), (1, 2**600)]:
        with pytest.raises(ecc.InvalidSignature):
            public.verify(encode_dss_signature(r, s), b"hello")


def test_only_the_canonical_encoding_verifies(key):
    good = key.sign(b"hello")
    r_length = good[3]
    padded_r = bytes([0x30, good[1] + 1, 2, r_length + 1, 0]) + good[4:]
    indefinite = b"\x30\x80" + good[2:] + b"\0\0"
    for bad in (good + b"\0", good[:-1], b"\x30\x81" + good[1:], padded_r, indefinite, b"", None):
        with pytest.raises(ecc.InvalidSignature):
            key.public_key().verify(bad, b"hello")


def test_format_mix_ups_are_named(key):
    with pytest.raises(ecc.InvalidSignature, match="--format raw"):
        key.public_key().verify(key.sign(b"hello", format="raw"), b"hello")
    with pytest.raises(ecc.InvalidSignature, match="--format der"):
        key.public_key().verify(key.sign(b"hello"), b"hello", format="raw")


X, Y = P256.generator
BAD_CALLS = [
    (ecc.InvalidCurve, "unknown curve", lambda device, _: device.generate_key("P-255")),
    (ecc.InvalidKey, "must lie in", lambda device, _: device.private_key("P-256", 0)),
    (ecc.InvalidKey, "must lie in", lambda device, _: device.private_key("P-256", -1)),
    (ecc.InvalidKey, "must lie in", lambda device, _: device.private_key("P-256", P256.order)),
    (ecc.InvalidKey, "not str", lambda device, _: device.private_key("P-256", str(D))),
    (ecc.InvalidKey, "not on", lambda device, _: device.public_key("P-256", (X, Y + 1))),
    (ecc.InvalidKey, "not on", lambda device, _: device.public_key("P-256", (X + P256.p, Y))),
    (ecc.InvalidKey, "not on", lambda device, _: device.public_key("P-256", (X, -Y))),
    (ecc.InvalidKey, "infinity", lambda device, _: device.public_key("P-256", b"\0")),
    (ecc.InvalidKey, "byte 04", lambda device, _: device.public_key("P-256", bytes(64))),
    (ecc.InvalidKey, "NoneType", lambda device, _: device.public_key("P-256", None)),
    (ecc.InvalidKey, "not on", lambda device, _: device.multiply("P-256", 2, (0, 0))),
    (ecc.InvalidKey, "not on", lambda device, _: device.add("P-256", None, (0, 0))),
    (ecc.InvalidArgument, "negative", lambda device, _: device.multiply("P-256", -1, (X, Y))),
    (ecc.InvalidArgument, "float", lambda device, _: device.multiply("P-256", 2.0, (X, Y))),
    (ecc.InvalidKey, "not on", lambda _, key: key.exchange((X, Y + 1))),
    (ecc.InvalidKey, "PrivateKey", lambda _, key: key.exchange(key)),
    (
        ecc.InvalidKey,
        "on P-192, not on P-256",
        lambda device, key: key.exchange(device.public_key("P-192", Twin("P-192", D).point)),
    ),
    (ecc.InvalidArgument, "not str", lambda _, key: key.sign("text")),
    (ecc.InvalidArgument, "unknown hash", lambda _, key: key.sign(b"", hash="md5")),
    (ecc.InvalidArgument, "der, raw", lambda _, key: key.sign(b"", format="pem")),
    (ecc.InvalidArgument, "empty", lambda _, key: key.sign_digest(b"")),
    (ecc.InvalidArgument, "not int", lambda _, key: key.sign_digest(32)),
    (ecc.InvalidArgument, "32 bytes", lambda _, key: key.sign_digest(bytes(64), hash="sha256")),
]


@pytest.mark.parametrize(("error", "message", "call"), BAD_CALLS)
def test_bad_input_is_refused_before_anything_runs(device, error, message, call):
    before = device.last_run
    with pytest.raises(error, match=message) as caught:
        call(device, device.private_key("P-256", D))
    assert device.last_run is before
    assert str(D) not in str(caught.value)


def test_points_outside_the_subgroup_are_no_keys(device):
    assert device.public_key(WITH_COFACTOR, (13, 16)).point == (13, 16)
    for point in [(4, 0), (0, 1)]:
        with pytest.raises(ecc.InvalidKey, match="subgroup"):
            device.public_key(WITH_COFACTOR, point)


@pytest.mark.parametrize("k", [2**192, 2**384 - 1, 3**1000], ids=int.bit_length)
def test_a_scalar_longer_than_the_field(device, k):
    expected = ecdsa.NIST192p.generator * k
    generator = ecc.get_curve("P-192").generator
    assert device.multiply("P-192", k, generator) == (expected.x(), expected.y())


@pytest.mark.parametrize("bits", [528, 529, 544, 1100])
def test_long_scalars_where_the_field_ends_inside_a_word(software, bits):
    expected = ecdsa.NIST521p.generator * (2**bits - 3)
    generator = ecc.get_curve("P-521").generator
    assert software.multiply("P-521", 2**bits - 3, generator) == (expected.x(), expected.y())


def test_a_long_scalar_on_a_curve_with_more_points_than_a_word_counts(device):
    p, outside = 2**32 - 5, (1, 257244144)
    curve = ecc.Curve(p=p, a=1, b=1, generator=(1159061332, 3380033221), order=74051503)
    assert curve.cofactor * curve.order > 2**32 + 1
    expected = ecdsa.ellipticcurve.Point(ecdsa.ellipticcurve.CurveFp(p, 1, 1), *outside) * 2**32
    assert device.multiply(curve, 2**32, outside) == (expected.x(), expected.y())


def test_a_long_scalar_outside_the_subgroup(device):
    k = 3**50
    expected = ecdsa.ellipticcurve.Point(ecdsa.ellipticcurve.CurveFp(23, 1, 1), 0, 1) * (k % 28)
    assert device.multiply(WITH_COFACTOR, k, (0, 1)) == (expected.x(), expected.y())


def test_infinity_as_an_operand(software):
    assert software.multiply("P-256", 5, None) is None
    assert software.add("P-256", None, None) is None
    assert software.add("P-256", None, (X, Y)) == software.add("P-256", (X, Y), None) == (X, Y)


def test_the_public_key_is_computed_once_and_by_the_device(device):
    before = device.last_run
    key = device.private_key("P-256", D)
    assert device.last_run is before
    assert key.public_key().point == TWIN.point
    run = device.last_run
    assert run is not before and run.backend == device.backend
    assert key.public_key().point == TWIN.point and device.last_run is run


def test_a_private_key_does_not_show_itself(key):
    assert repr(key) == str(key) == "<PrivateKey on P-256>"


def test_a_variable_time_core_refuses_private_keys():
    with ecc.connect("model", "nist") as device:
        with pytest.raises(ecc.InvalidArgument, match="allow_variable_time"):
            device.generate_key("P-256")
        assert device.public_key("P-256", (X, Y)).point == (X, Y)
    with ecc.connect("model", "nist", allow_variable_time=True) as device:
        assert device.generate_key("P-256").curve is P256


def run_python(script):
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(ecc.__file__).parents[1])


def test_importing_loads_nothing_heavy():
    run_python(
        "import sys, pynq_driver, pynq_driver.cli\n"
        "heavy = {'amaranth', 'matplotlib', 'pynq', 'cryptography'} & sys.modules.keys()\n"
        "assert not heavy, heavy"
    )


def test_signing_needs_neither_gmpy2_nor_cryptography():
    expected = ecdsa.SigningKey.from_secret_exponent(D, ecdsa.NIST256p, hashlib.sha256)
    run_python(
        "import sys\n"
        "sys.modules['gmpy2'] = sys.modules['cryptography'] = None\n"
        "import pynq_driver\n"
        "device = pynq_driver.connect('software')\n"
        f"key = device.load_key({expected.to_pem()})\n"
        "signature = key.sign(b'hello', deterministic=True, format='raw')\n"
        f"assert signature == {expected.sign_deterministic(b'hello')}"
    )


def test_the_cycles_of_an_exchange_include_checking_its_peer(model):
    curve = ecc.Curve(p=23, a=1, b=1, generator=(17, 3), order=7, cofactor=4)
    key, peer = model.private_key(curve, 3), model.public_key(curve, curve.generator)
    checking = model.last_run.cycles
    key.exchange(peer)
    exchanging = model.last_run.cycles
    key.exchange(peer.point)
    assert checking > 0 and model.last_run.cycles == checking + exchanging
