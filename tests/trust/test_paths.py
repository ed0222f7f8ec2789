"""Every way to use a private key heeds `verify_results`, `deterministic` and `blinding`."""

import asyncio

import numpy as np
import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, x25519

import pynq_driver as ecc
from pynq_driver.engine.compiler import evaluate
from tests.references.pyca import Twin

D, SCALAR, U = 3**100, bytes(range(32)), (9).to_bytes(32, "little")
PEER = Twin("P-192", 5**80).point
SM2_PEER = ecc.get_curve("SM2").generator
ELGAMAL = ecc.ElGamal("P-192")


def key(device, curve="P-192"):
    return device.private_key(curve, SCALAR if curve == "X25519" else D)


def stream(device, **options):
    with key(device).sign_stream([b"m"], **options) as signatures:
        next(signatures)


def pyca_sign(device, deterministic=False):
    algorithm = ec.ECDSA(hashes.SHA256(), deterministic_signing=deterministic)
    key(device).to_cryptography().sign(b"m", algorithm)


def pyca_exchange(device):
    peer = device.public_key("P-192", PEER).to_cryptography()
    key(device).to_cryptography().exchange(ec.ECDH(), peer)


def pyca_x25519(device):
    key(device, "X25519").to_cryptography().exchange(x25519.X25519PublicKey.from_public_bytes(U))


def round_trip(device, curve, **options):
    own = key(device, curve)
    own.decrypt(own.public_key().encrypt(b"m", **options), **options)


def elgamal(device):
    own = key(device)
    ELGAMAL.decrypt(own, ELGAMAL.encrypt(own.public_key(), b"m"))


SIGNING = {
    "sign": lambda device, **how: key(device).sign(b"m", **how),
    "sign_digest": lambda device, **how: key(device).sign_digest(bytes(32), **how),
    "sign_many": lambda device, **how: key(device).sign_many([b"m"], **how),
    "sign_array": lambda device, **how: key(device).sign_array(np.ones((1, 32), np.uint8), **how),
    "sign_stream": stream,
    "sign_async": lambda device, **how: asyncio.run(key(device).sign_async(b"m", **how)),
    "sign_many_async": lambda device, **how: asyncio.run(
        key(device).sign_many_async([b"m"], **how)
    ),
    "SM2 sign": lambda device, **how: key(device, "SM2").sign(b"m", **how),
    "pyca sign": pyca_sign,
}
PATHS = SIGNING | {
    "exchange": lambda device: key(device).exchange(PEER),
    "exchange_many": lambda device: asyncio.run(key(device).exchange_many_async([PEER])),
    "pyca exchange": pyca_exchange,
    "ECIES": lambda device: round_trip(device, "P-192"),
    "ElGamal": elgamal,
    "SM2 encryption": lambda device: round_trip(device, "SM2", format="der"),
    "SM2 exchange": lambda device: ecc.Sm2Responder(key(device, "SM2"), SM2_PEER, SM2_PEER),
    "X25519 exchange_many": lambda device: key(device, "X25519").exchange_many([U]),
    "X25519 ECIES": lambda device: round_trip(device, "X25519"),
    "pyca X25519": pyca_x25519,
}


def secret_jobs(path, spoiled=None, **options):
    """The name and inputs of each. The first job of the `spoiled` name gets a wrong scalar."""
    device, jobs = ecc.connect("software", use_openssl=False, **options), []

    def run(routine, inputs, honest=evaluate.evaluate_blinded):
        if routine.name == spoiled and spoiled not in dict(jobs):
            at = int(spoiled.startswith("masked_"))
            inputs = (*inputs[:at], inputs[at] ^ 1, *inputs[at + 1 :])
        if routine.secret:
            jobs.append((routine.name, inputs))
        return honest(routine, inputs)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(evaluate, "evaluate_blinded", run)
        path(device)
    return jobs


def assert_withheld(path, name, **options):
    with pytest.raises((ecc.HardwareError, ecc.BatchError), match="withheld"):
        secret_jobs(path, name, **options)


@pytest.mark.parametrize("path", PATHS)
def test_verify_results_notices_a_wrong_scalar_in_each_routine(path):
    names = dict(secret_jobs(PATHS[path]))
    assert names
    for name in names:
        assert_withheld(PATHS[path], name, verify_results=True)


@pytest.mark.parametrize("path", SIGNING)
def test_a_deterministic_signature_is_checked_twice_over(path):
    def sign(device):
        SIGNING[path](device, deterministic=True)

    # Each of these is seen by one check alone: the equation's, and verification against the key.
    for name in ("masked_check_nonce", "masked_public_point"):
        assert_withheld(sign, name)


@pytest.mark.parametrize("path", PATHS)
def test_by_default_every_job_has_a_fresh_mask_and_without_blinding_none(path):
    jobs = [job for _ in range(2) for job in secret_jobs(PATHS[path]) if job[0] != "mix_secrets"]
    assert jobs and all(name.startswith("masked_") for name, _ in jobs)
    assert len({inputs[0] for _, inputs in jobs}) == len(jobs)
    assert not any("masked" in name for name, _ in secret_jobs(PATHS[path], blinding=False))


@pytest.mark.parametrize("path", PATHS)
def test_blinding_leaves_no_job_a_key_or_the_same_secrets_twice(path):
    jobs = [job for _ in range(2) for job in secret_jobs(PATHS[path], blinding=True)]
    assert jobs
    disguised = []
    for name, inputs in jobs:
        if name == "mix_secrets":
            disguised += inputs[::2]
        elif (path, name) != (
            "SM2 exchange",
            "masked_multiply",
        ):  # of the peer's point, by a public weight
            assert name.startswith("blinded_")
            disguised += inputs[: 5 if name == "blinded_sign" else 3]
    assert D not in disguised and len(set(disguised)) == len(disguised)
