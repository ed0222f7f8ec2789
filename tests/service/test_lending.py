"""A client's own key works from a slot in its batches, and stays that client's."""

import hashlib
import json

import numpy as np
import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

import pynq_driver as ecc
from hw.spec import registers
from pynq_driver.device.service import wire
from tests.inside import bus_of, tamper
from tests.keys.test_in_fabric import EDGES, TWIN, D, buffers_during, secrets_in
from tests.references.pyca import Twin, der_from_raw
from tests.service.services import exchange, in_thread

PEER = Twin("P-256", 7**80)


def slots_of(service):
    with service.paused():
        return bus_of(service.device)._engine.windows[registers.KEYS].copy()


@pytest.mark.parametrize(
    "deterministic", [False, True], ids=["default", "with the key in each job"]
)
def test_no_buffer_of_a_default_batch_holds_its_key_or_a_nonce(service, client, deterministic):
    key = client.private_key("P-256", D)
    signatures, memory = buffers_during(
        service.device, lambda: key.sign_many(EDGES, format="raw", deterministic=deterministic)
    )
    assert all(map(TWIN.accepts, map(der_from_raw, signatures), EDGES))
    assert client.last_run.in_fabric == (set() if deterministic else {"hash", "nonce"})
    assert secrets_in(memory, signatures, EDGES) == [deterministic] * (1 + len(EDGES))


def test_nor_does_one_of_an_array_or_of_exchanges(service, client):
    key, messages = client.private_key("P-256", D), [b"one", b"two"]
    digests = np.array([list(hashlib.sha256(each).digest()) for each in messages], np.uint8)
    key.public_key()
    rows, memory = buffers_during(service.device, lambda: key.sign_array(digests, low_s=np.True_))
    assert all(map(TWIN.accepts, map(der_from_raw, map(bytes, rows)), messages))
    assert client.last_run.in_fabric == {"nonce"} and memory and not secrets_in(memory, [], [])[0]
    secrets, memory = buffers_during(service.device, lambda: key.exchange_many([PEER.point] * 2))
    assert secrets == [TWIN.exchange(PEER)] * 2
    assert memory and not secrets_in(memory, [], [])[0]


def test_x25519_and_sm2_are_lent_too(client, openssl_software):
    peer = X25519PrivateKey.from_private_bytes(bytes(range(1, 33)))
    key, theirs = client.generate_key("X25519"), peer.public_key().public_bytes_raw()
    ours = X25519PublicKey.from_public_bytes(key.public_key().to_bytes())
    with pytest.raises(ecc.BatchError) as caught:
        key.exchange_many([theirs, b"short", theirs])
    assert caught.value.results == [peer.exchange(ours), None, peer.exchange(ours)]
    assert isinstance(caught.value.errors[1], ecc.InvalidKey)

    signatures = client.private_key("SM2", D).sign_many([b"a", b"b"], id=b"alice")
    assert client.last_run.in_fabric == {"nonce"}
    public = openssl_software.private_key("SM2", D).public_key()
    assert public.verify_many(signatures, [b"a", b"b"], id=b"alice") == [True, True]


def test_its_slot_is_erased_for_any_other_work_and_when_it_leaves(service, client):
    lender = service.connect()
    key = lender.private_key("P-256", D)
    for leave in (lambda: client.field(23).multiply(2, 3), lambda: lender.field(23).add(2, 3)):
        key.sign_many([b"a", b"b"])
        assert D % 2**32 in slots_of(service)
        leave()
        assert not slots_of(service).any()
    key.sign_many([b"a", b"b"])
    lender.close()
    service.raw()  # Its greeting is answered after that.
    assert not slots_of(service).any()
    assert f"{D:x}" not in service.audit.read_text()


def test_auto_redoes_a_lent_batch_after_a_fault_and_without_the_service(monkeypatch):
    with in_thread() as service:
        device, plain = service.connect("auto"), service.connect()
        key = device.private_key("P-256", D)
        unaided = plain.private_key("P-256", D)
        tamper(monkeypatch, service.device, lambda _r, _i, out, _row: out._replace(faults=16))
        with pytest.raises(ecc.BatchError) as caught:
            unaided.sign_many([b"a", b"b"])
        assert all(isinstance(each, ecc.HardwareError) for each in caught.value.errors.values())
        assert all(map(TWIN.accepts, key.sign_many(EDGES), EDGES))
        assert device.fallbacks == 1
        digests = np.array([list(hashlib.sha256(b"a").digest())] * 2, np.uint8)
        with pytest.raises(ecc.BatchError):
            unaided.sign_array(digests)
        assert all(TWIN.accepts(der_from_raw(bytes(row)), b"a") for row in key.sign_array(digests))
        with service.paused():
            for each in list(service.server.clients.open.values()):
                service.server.clients.drop(each)
        assert key.exchange_many([PEER.point] * 2) == [TWIN.exchange(PEER)] * 2
        assert device.fallbacks == 3


@pytest.mark.parametrize(
    ("curve", "digits", "cause"),
    [
        ("P-256", "secret", "private key in hex"),
        ("P-256", "f" * 64, "1..order-1"),
        ("X25519", "abcd", "32 bytes"),
        ("P-255", "5ec2e7", "P-255"),
    ],
)
def test_a_bad_loan_is_refused_without_its_key(service, curve, digits, cause):
    description = json.dumps([curve, digits, False, False, "exchange", True, True]).encode()
    kind, body = exchange(
        service.raw(), wire.frame(wire.LEND, wire.pack_items(description, [b"a"]))
    )
    assert kind == wire.FAILED and cause in body.decode() and digits not in body.decode()
