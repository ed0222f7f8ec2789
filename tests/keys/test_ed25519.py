"""Ed25519, against RFC 8032's vectors, OpenSSL, OpenSSH and PyJWT."""

import asyncio
import hashlib
import subprocess

import jwt
import pytest
from cryptography.exceptions import InvalidSignature as Refused
from cryptography.hazmat.primitives.asymmetric import ed25519 as pyca
from cryptography_vectors import open_vector_file

import pynq_driver as ecc
from hw.spec.cores import CORES
from pynq_driver.crypto.formulas.edwards import ORDER, PRIME
from pynq_driver.crypto.schemes.ed25519 import routines
from pynq_driver.engine.compiler import taint
from pynq_driver.engine.compiler.cache import compile_routine
from tests.conftest import opened_device
from tests.inside import tamper

SEED = bytes(range(32))
THEIRS = pyca.Ed25519PrivateKey.from_private_bytes(SEED)
PUBLIC = THEIRS.public_key().public_bytes_raw()
MESSAGES = [bytes([size]) * size for size in range(7)]


def vectors():
    """Tests 1, 2, 3 and 1024 of RFC 8032, section 7.1, are these lines of the authors' own file."""
    with open_vector_file("asymmetric/Ed25519/sign.input", "r") as file:
        lines = file.readlines()
    for line in (lines[at] for at in (0, 1, 2, 1023)):
        secret, public, message, signed = map(bytes.fromhex, line.split(":")[:4])
        yield secret[:32], public, message, signed[:64]
    # The section's fifth test signs a digest. Signing is deterministic, so OpenSSL gives the rest.
    seed = bytes.fromhex("833fe62409237b9d62ec77587520911e9a759cec1d19755b7da901b96dca3d42")
    key, message = pyca.Ed25519PrivateKey.from_private_bytes(seed), hashlib.sha512(b"abc").digest()
    yield seed, key.public_key().public_bytes_raw(), message, key.sign(message)


@pytest.mark.parametrize(
    ("backend", "core"),
    [
        ("software", "fast"),
        ("model", "fast"),
        ("model", "small"),
        ("rtl", "fast"),
        pytest.param("rtl", "small", marks=pytest.mark.full),
    ],
)
def test_rfc_8032(backend, core):
    for device in opened_device(backend, core, use_openssl=False):
        for seed, public, message, signature in vectors():
            key = device.private_key("Ed25519", seed)
            assert key.public_key().to_bytes() == public
            assert key.sign(message) == signature
            assert backend == "software" or not device.last_run.in_software
        key.public_key().verify(signature, message)
        with pytest.raises(ecc.InvalidSignature, match="does not match"):
            key.public_key().verify(signature, message + b"!")


@pytest.mark.parametrize("backend", ["model", pytest.param("rtl", marks=pytest.mark.full)])
def test_batches(request, backend):
    device = request.getfixturevalue(backend)
    key = device.private_key("Ed25519", SEED)
    signatures = key.sign_many(MESSAGES)
    assert signatures == [THEIRS.sign(message) for message in MESSAGES]
    signatures[1], signatures[4] = signatures[2], signatures[4][:-1]
    publics = [PUBLIC] * 5 + [number(2), key.public_key()]
    with pytest.raises(ecc.BatchError) as caught:
        device.verify_many("Ed25519", publics, signatures, MESSAGES)
    assert caught.value.results == [True, False, True, True, False, None, True]
    assert isinstance(caught.value.errors[5], ecc.InvalidKey)


def test_streams_and_asyncio_and_openssl(openssl_software):
    key, expected = openssl_software.private_key("ed25519", SEED), THEIRS.sign(b"a")
    assert list(key.sign_stream([b"a"])) == [asyncio.run(key.sign_async(b"a"))] == [expected]
    assert openssl_software.last_run.by_openssl
    assert key.public_key().to_bytes() == PUBLIC
    asyncio.run(key.public_key().verify_async(expected, b"a"))


def test_blinding_gives_the_same_signature_from_other_jobs(monkeypatch):
    seen = []

    def note(routine, inputs, outcome, _row):
        seen.extend(inputs if routine.private else ())
        return outcome

    with ecc.connect("model", blinding=True) as device:
        key = device.private_key("Ed25519", SEED)
        key.public_key()
        tamper(monkeypatch, device, note)
        assert key.sign(b"a") == key.sign(b"a") == THEIRS.sign(b"a")
    # Only the two halves of the public hash k come twice.
    assert len(seen) - len(set(seen)) == 2


def number(value):
    return value.to_bytes(32, "little")


def edge_cases():
    """A large S, and the neutral R with an S that fits, encoded canonically and otherwise."""
    good = THEIRS.sign(b"0")
    yield PUBLIC, good[:32] + number(int.from_bytes(good[32:], "little") + ORDER), b"0"
    scalar = int.from_bytes(hashlib.sha512(SEED).digest()[:32], "little") & 2**254 - 8 | 2**254
    for r in map(number, (1, 1 | 1 << 255, PRIME + 1)):
        k = int.from_bytes(hashlib.sha512(r + PUBLIC + b"0").digest(), "little")
        yield PUBLIC, r + number(k * scalar % ORDER), b"0"


def openssl_accepts(public, signature, message):
    try:
        pyca.Ed25519PublicKey.from_public_bytes(public).verify(signature, message)
    except Refused:
        return False
    return True


def test_verification_accepts_what_openssl_accepts(software):
    cases = list(edge_cases())
    expected = [openssl_accepts(*case) for case in cases]
    assert expected == [False, True, False, False]
    assert software.verify_many("Ed25519", *zip(*cases, strict=True)) == expected


@pytest.mark.parametrize("spoiled", [routines.masked_ed25519_point, routines.masked_ed25519_answer])
def test_a_faulty_signature_is_withheld(monkeypatch, spoiled):
    def spoil(routine, _inputs, outcome, _row):
        first, *rest = outcome.values
        return outcome._replace(values=(first ^ 4, *rest)) if routine is spoiled else outcome

    with ecc.connect("model") as device:
        key = device.private_key("Ed25519", SEED)
        key.public_key()
        tamper(monkeypatch, device, spoil)
        with pytest.raises(ecc.HardwareError, match="withheld"):
            key.sign(b"a")


def test_a_lost_fault_bit_accepts_nothing(monkeypatch):
    with ecc.connect("model") as device:
        tamper(monkeypatch, device, lambda _routine, _inputs, found, _row: found._replace(faults=0))
        with pytest.raises(ecc.HardwareError):
            device.public_key("Ed25519", PUBLIC).verify(bytes(64), b"a")


@pytest.mark.parametrize(("core", "contexts"), [("fast", 1), ("fast", 6), ("small", 1)])
def test_secrets_take_constant_time(core, contexts):
    private = [each for each in vars(routines).values() if getattr(each, "private", False)]
    assert len(private) == 6
    for routine in private:
        assert taint.findings(compile_routine(routine, CORES[core], contexts), CORES[core]) == []


@pytest.mark.parametrize(
    ("option", "cause"),
    [({"hash": "sha256"}, "SHA-512"), ({"low_s": True}, "low_s"), ({"id": b"me"}, "SM2")],
)
def test_options_of_other_schemes_are_refused(software, option, cause):
    with pytest.raises(ecc.InvalidArgument, match=cause):
        software.private_key("Ed25519", SEED).sign(b"", **option)


def test_wrong_inputs_are_named(software):
    key = software.private_key("Ed25519", SEED)
    assert SEED.hex() not in repr(key)
    with pytest.raises(ecc.InvalidKey, match="32 bytes"):
        software.private_key("Ed25519", SEED + b"!")
    with pytest.raises(ecc.InvalidArgument, match="bytes, not str"):
        key.sign("text")
    with pytest.raises(ecc.InvalidArgument, match="bytes, not str"):
        software.public_key("Ed25519", PUBLIC).verify(bytes(64), "text")
    with pytest.raises(ecc.InvalidSignature, match=r"64 bytes.* has 63"):
        software.public_key("Ed25519", PUBLIC).verify(bytes(63), b"")
    with pytest.raises(ecc.InvalidCurve, match="sign and verify"):
        software.multiply("Ed25519", 1, None)


def test_pyjwt_accepts_a_token(model):
    key = model.from_cryptography(THEIRS)
    token = jwt.encode({"sub": "me"}, key.to_cryptography(), "EdDSA")
    assert model.last_run.cycles
    assert jwt.decode(token, THEIRS.public_key(), ["EdDSA"]) == {"sub": "me"}


def run(folder, command, given=None):
    done = subprocess.run(command.split(), cwd=folder, input=given, capture_output=True, check=True)
    return done.stdout


def test_keys_and_signatures_cross_with_openssl(model, tmp_path):
    key = model.load_key(run(tmp_path, "openssl genpkey -algorithm ed25519"))
    files = {"key": key.to_pem(), "pub": key.public_key().to_pem(), "sig": key.sign(b"message")}
    for name, data in (files | {"message": b"message"}).items():
        (tmp_path / name).write_bytes(data)
    run(tmp_path, "openssl pkeyutl -verify -rawin -pubin -inkey pub -sigfile sig -in message")
    theirs = run(tmp_path, "openssl pkeyutl -sign -rawin -inkey key -in message")
    model.load_key(run(tmp_path, "openssl pkey -in key -pubout")).verify(theirs, b"message")


def test_keys_cross_with_ssh_keygen(model, tmp_path):
    subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", tmp_path / "id"], check=True)
    key = model.load_key((tmp_path / "id").read_bytes())
    assert model.load_key((tmp_path / "id.pub").read_bytes()) == key.public_key()
    (tmp_path / "id").write_bytes(key.to_openssh())
    assert run(tmp_path, "ssh-keygen -yf id").split() == key.public_key().to_openssh().split()
