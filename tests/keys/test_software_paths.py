"""`software` leaves private keys to OpenSSL where it can, and says whether it did."""

import hashlib

import ecdsa
import numpy as np
import pytest
from cryptography.hazmat.primitives.asymmetric import ec

import pynq_driver as ecc
from hw.spec.cores import get_core
from pynq_driver.engine.compiler import evaluate as host
from tests.inside import auto_on_model
from tests.keys.test_vectors import SUITES
from tests.references.vectors import NIST_CURVES

D = 0xC0FFEE << 100


def test_no_secret_meets_the_hosts_integers(openssl_software, monkeypatch):
    def only_public(routine, inputs, evaluate=host.evaluate_blinded):
        assert not routine.secret
        return evaluate(routine, inputs)

    monkeypatch.setattr(host, "evaluate_blinded", only_public)
    key, digests = openssl_software.private_key("P-256", D), np.ones((2, 32), np.uint8)
    for call in (
        key.public_key,
        lambda: key.sign(b""),
        lambda: key.sign(b"", deterministic=True),
        lambda: key.sign_many([b"", b"x"]),
        lambda: key.sign_array(digests),
        lambda: list(key.sign_stream([b""])),
        lambda: key.exchange(key.public_key()),
        lambda: key.exchange_many([key.public_key()]),
        lambda: key.decrypt(key.public_key().encrypt(b"")),
    ):
        before = openssl_software.last_run
        call()
        run = openssl_software.last_run
        assert run is not before and run.by_openssl and run.backend == "software"


@pytest.mark.parametrize("suite", ["KeyPair", "KAS", "RFC6979"])
@pytest.mark.parametrize("curve", NIST_CURVES)
def test_vectors(openssl_software, curve, suite):
    check, cases, _ = SUITES[suite]
    for case in cases(curve):
        check(openssl_software, curve, case)


@pytest.mark.parametrize("curve", ["P-192", "P-521"])
@pytest.mark.parametrize("length", [1, 20, 25, 64, 65, 66, 100])
def test_both_paths_agree_on_digests_of_any_length(openssl_software, software, curve, length):
    digest = b"\xff" + hashlib.shake_128().digest(length - 1)
    theirs, ours = (device.private_key(curve, D) for device in (openssl_software, software))
    ours.public_key().verify_digest(theirs.sign_digest(digest), digest)
    assert len({key.sign_digest(digest, deterministic=True) for key in (theirs, ours)}) == 1


def test_batches_keep_their_order_and_errors(openssl_software, software):
    theirs, ours = (device.private_key("P-256", D) for device in (openssl_software, software))
    digests = np.arange(64, dtype=np.uint8).reshape(2, 32)
    arrays = (key.sign_array(digests, deterministic=True).tobytes() for key in (theirs, ours))
    assert len(set(arrays)) == 1
    with pytest.raises(ecc.BatchError) as caught:
        theirs.exchange_many([(1, 2), ours.curve.generator])
    assert caught.value.results == [None, ours.exchange(ours.curve.generator)]


@pytest.mark.parametrize("curve", ["SM2", "K-163", "brainpoolP160r1"])
def test_curves_that_the_package_lacks(openssl_software, curve):
    key = openssl_software.private_key(curve, D)
    signature = key.sign(b"")
    assert not openssl_software.last_run.by_openssl
    key.public_key().verify(signature, b"")


def test_a_package_without_rfc_6979(openssl_software, monkeypatch):
    monkeypatch.setattr(ec, "ECDSA", lambda algorithm: None)
    expected = ecdsa.SigningKey.from_secret_exponent(D, ecdsa.NIST256p, hashlib.sha256)
    made = openssl_software.private_key("P-256", D).sign(b"x", deterministic=True, format="raw")
    assert made == expected.sign_deterministic(b"x") and not openssl_software.last_run.by_openssl


def test_a_core_keeps_what_it_serves():
    with auto_on_model(get_core("sm2"), use_openssl=True, allow_variable_time=True) as device:
        for curve, expected in {"SM2": ("model", False), "P-256": ("software", True)}.items():
            device.private_key(curve, D).public_key()
            assert (device.last_run.backend, device.last_run.by_openssl) == expected
        assert device.fallbacks == 1
