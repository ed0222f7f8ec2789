"""Keys that the service holds work like any other, and never leave it."""

import asyncio
import hashlib
import pickle

import jwt
import numpy as np
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519
from jwcrypto import jwk

import pynq_driver as ecc
from pynq_driver.device.service import wire
from pynq_driver.device.service.link import Link
from tests.inside import tamper
from tests.references.pyca import Twin, der_from_raw
from tests.service.conftest import KEYS
from tests.service.services import TOY, in_thread
from tests.trust.small_curves import Judge

TWIN, PEER = Twin(*KEYS["gateway"]), Twin("P-256", 7**80)
PKCS8 = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()


def test_signing_in_every_form(client, openssl_software):
    key, messages = client.key("gateway"), [b"a", b"b", b"c"]
    assert client.key_names() == list(KEYS) and key.public_key().point == TWIN.point
    assert isinstance(key, ecc.PrivateKey) and "'gateway' on P-256" in repr(key)
    assert TWIN.accepts(key.sign(b"a", hash="sha512"), b"a", "sha512")
    assert client.last_run.backend == "service" and client.last_run.cycles > 0
    assert all(map(TWIN.accepts, key.sign_many(messages), messages))
    assert all(map(TWIN.accepts, list(key.sign_stream(messages)), messages))
    assert TWIN.accepts(asyncio.run(key.sign_async(b"a")), b"a")
    digests = np.array([list(hashlib.sha256(each).digest()) for each in messages], np.uint8)
    assert all(map(TWIN.accepts, map(der_from_raw, key.sign_array(digests)), messages))
    options = {"deterministic": True, "format": "raw", "low_s": True}
    expected = openssl_software.private_key(*KEYS["gateway"]).sign(b"a", **options)
    assert key.sign_digest(digests[0].tobytes(), **options) == expected
    recoverable = key.sign_digest(digests[0].tobytes(), format="recoverable")
    assert client.recover("P-256", recoverable, digests[0].tobytes()) == key.public_key()


def test_exchanging_keeps_each_error_at_its_index(client):
    key, peer = client.key("gateway"), client.public_key("P-256", PEER.point)
    assert key.exchange(peer) == TWIN.exchange(PEER)
    off_the_curve = peer.to_bytes()[:-1] + bytes([peer.to_bytes()[-1] ^ 1])
    with pytest.raises(ecc.InvalidKey):
        key.exchange(off_the_curve)
    with pytest.raises(ecc.BatchError) as raised:
        key.exchange_many([off_the_curve, peer.to_bytes(), "text", b"", PEER.point])
    secret = TWIN.exchange(PEER)
    assert raised.value.results == [None, secret, None, None, secret]
    assert {type(error) for error in raised.value.errors.values()} == {ecc.InvalidKey}
    # Items of one length travel as a column, and the core checks their points.
    for bad in (off_the_curve, b"\5" + peer.to_bytes()[1:]):
        with pytest.raises(ecc.BatchError) as raised:
            key.exchange_many([peer.to_bytes(), bad, peer.to_bytes()])
        assert raised.value.results == [secret, None, secret]
        assert isinstance(raised.value.errors[1], ecc.InvalidKey)


@pytest.mark.parametrize(
    ("curve", "value", "format"),
    [(*KEYS["gateway"], None), (*KEYS["montgomery"], None), ("SM2", 3**150, "der")],
)
def test_decrypting(openssl_software, curve, value, format):
    public = openssl_software.private_key(curve, value).public_key()
    with in_thread("software", keys={"key": (curve, value)}) as service:
        key, ciphertext = service.connect().key("key"), public.encrypt(b"secret", format=format)
        assert key.decrypt(ciphertext, format=format) == b"secret"
        with pytest.raises(ecc.InvalidCiphertext):
            key.decrypt(ciphertext[:-1] + bytes([ciphertext[-1] ^ 1]), format=format)
        if curve == "SM2":
            public.verify(key.sign(b"a", id="Alice"), b"a", id="Alice")


def test_mistakes_have_the_usual_errors(client):
    with pytest.raises(ecc.InvalidKey, match=r"no key named 'gate' .*: it has gateway, "):
        client.key("gate")
    key = client.key("gateway")
    for options in ({"hash": "md5"}, {"format": "xml"}, {"format": []}, {"id": b"x"}):
        with pytest.raises(ecc.InvalidArgument):
            key.sign(b"a", **options)
    with pytest.raises(ecc.InvalidArgument, match="bytes"):
        key.sign("text")
    assert not hasattr(client.key("montgomery"), "sign")


@pytest.mark.parametrize("name", ["gateway", "montgomery"])
def test_no_way_of_exporting_works(client, name):
    key = client.key(name)
    exports = [key.to_pem, key.to_der, key.to_jwk, key.to_openssh]
    for export in (*exports, lambda: key.to_cryptography().private_bytes(*PKCS8)):
        with pytest.raises(ecc.InvalidKey, match="cannot be exported"):
            export()
    with pytest.raises(ecc.InvalidArgument):
        pickle.dumps(key)


def test_no_reply_holds_the_key(service, monkeypatch):
    replies, read_frame = [], Link.read_frame
    monkeypatch.setattr(Link, "read_frame", lambda c: replies.append(r := read_frame(c)) or r)
    d = KEYS["gateway"][1]
    key = service.connect().key("gateway")
    key.sign(b"a"), key.exchange(PEER.point)
    spellings = d.to_bytes(32, "big"), d.to_bytes(32, "little"), b"%d" % d, b"%x" % d
    assert len(replies) == 4
    assert not [body for _, body in replies if any(each in body for each in spellings)]


@pytest.mark.parametrize("named", [True, False])
def test_a_library_either_uses_the_core_or_fails(client, named):
    key = client.key("gateway") if named else client.private_key(*KEYS["gateway"])
    adapted = key.to_cryptography() if named else key.to_cryptography(exportable=False)
    token = jwt.encode({"a": 1}, adapted, "ES256")
    assert jwt.decode(token, adapted.public_key(), ["ES256"]) == {"a": 1}
    for export in (adapted.private_numbers, lambda: adapted.private_bytes(*PKCS8)):
        with pytest.raises(ecc.InvalidKey, match="export"):
            export()
    with pytest.raises(ecc.InvalidKey, match="export"):
        jwk.JWK.from_pyca(adapted)


def test_an_ed25519_key_signs_whole_messages_up_to_a_limit(monkeypatch):
    seed, messages = bytes(range(32)), [bytes([n]) * 600 for n in range(5)]
    expected = list(map(ed25519.Ed25519PrivateKey.from_private_bytes(seed).sign, messages))
    monkeypatch.setattr(wire, "MOST_PAYLOAD", 1500)
    with in_thread("software", keys={"key": ("Ed25519", seed)}) as service:
        key = service.connect().key("key")
        assert key.sign_many(messages) == expected
        assert key.to_cryptography().sign(messages[0]) == expected[0]
        with pytest.raises(ecc.InvalidArgument, match="needs the whole message"):
            key.sign(bytes(1501))
        with pytest.raises(ecc.InvalidArgument):
            key.sign(b"", id=b"Alice")
        with pytest.raises(ecc.InvalidKey, match="cannot be exported"):
            key.to_openssh()


@pytest.mark.parametrize("curve", ["X25519", "Ed25519"])
def test_other_families_can_be_kept_from_libraries_too(openssl_software, curve):
    key = openssl_software.private_key(curve, bytes(range(32)))
    assert key.to_cryptography().private_bytes_raw() == bytes(range(32))
    with pytest.raises(ecc.InvalidKey, match="exportable=False"):
        key.to_cryptography(exportable=False).private_bytes_raw()


def test_a_client_may_add_protections(service, client):
    costs = []
    for device in (client, service.connect(verify_results=True), service.connect(blinding=True)):
        key = device.key("toy")
        assert key.exchange(TOY.generator) == bytes([key.public_key().point[0]])
        costs.append(device.last_run.cycles)
    assert costs[1] == 2 * costs[0] < 2 * costs[2]


def test_a_fault_on_a_named_key_is_an_error_even_under_auto(service, monkeypatch, caplog):
    device = service.connect("auto")
    key = device.key("toy")
    tamper(monkeypatch, service.device, lambda _r, _i, outcome, _row: outcome._replace(faults=16))
    with pytest.raises(ecc.HardwareError):
        key.exchange(TOY.generator)
    with pytest.raises(ecc.BatchError):
        key.exchange_many([TOY.generator] * 2)
    assert device.fallbacks == 0 and "software" not in caplog.text
    status = device.service_status()
    assert (status["faults"], status["healthy"]) == (2, False)


def test_a_fault_in_a_clients_own_job_is_counted_too(monkeypatch):
    with in_thread() as service:
        device = service.connect()
        device.multiply(TOY, 5, TOY.generator)
        assert device.service_status()["healthy"]
        tamper(monkeypatch, service.device, lambda _r, _i, out, _row: out._replace(faults=16))
        with pytest.raises(ecc.HardwareError):
            device.multiply(TOY, 5, TOY.generator)
        assert device.service_status()["faults"] == 1


def test_the_core_hashes_a_named_keys_short_messages_and_makes_its_nonces():
    messages, judge = [b"", bytes(183), bytes(184), b"short"], Judge(TOY, 11)
    with in_thread(keys={"toy": (TOY, 11)}) as service:
        client = service.connect()
        signatures = client.key("toy").sign_many(messages, hash="sha256")
        assert client.last_run.in_fabric == {"hash", "nonce"}
        assert all(map(judge.accepts, signatures, messages))

        # A key on a curve with no name is not lent, and its verifications need none.
        own = client.private_key(TOY, 11)
        assert all(map(judge.accepts, own.sign_many(messages, hash="sha256"), messages))
        assert not client.last_run.in_fabric
        assert all(own.public_key().verify_many(signatures, messages, hash="sha256"))
        assert client.last_run.in_fabric == {"hash"}


def test_a_users_program_takes_a_clients_own_key_and_no_named_one(client):
    group = ecc.CurveGroup(TOY)

    @ecc.program(group)
    def public(d: ecc.PrivateKey):
        return d * group.generator

    assert public(client, client.private_key(TOY, 11)) == client.key("toy").public_key().point
    with pytest.raises(ecc.InvalidKey, match="cannot be exported"):
        public(client, client.key("toy"))
