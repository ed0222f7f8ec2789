"""The PKCS#11 token, on the wire. `test_token_clients.py` has the real clients."""

import hashlib
import os
import ssl
import struct
from contextlib import ExitStack, closing, suppress

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils
from hypothesis import given, settings
from hypothesis import strategies as st

from pynq_driver.cli import main
from pynq_driver.device.service.delegate import Delegate
from pynq_driver.device.service.peers import Peer, peer_of
from pynq_driver.server.pkcs11 import calls
from pynq_driver.server.pkcs11.connections import MOST_BYTES, MOST_CLIENTS
from pynq_driver.server.pkcs11.constants import CKA, CKR
from pynq_driver.server.pkcs11.objects import objects_of
from tests.references.openssl import openssl, openssl_key
from tests.service import pkcs11
from tests.service.pkcs11 import CERTIFICATE, PRIVATE, PUBLIC, Failed, with_token
from tests.service.services import in_thread
from tests.service.test_rights import as_user

KEYS = {name: openssl_key(name) for name in ("P-256", "P-521", "secp256k1")}
DIGEST = hashlib.sha256(b"hello").digest()


def check(signature, name="P-256"):
    half = len(signature) // 2
    pair = int.from_bytes(signature[:half], "big"), int.from_bytes(signature[half:], "big")
    public = serialization.load_pem_private_key(KEYS[name], None).public_key()
    public.verify(utils.encode_dss_signature(*pair), b"hello", ec.ECDSA(hashes.SHA256()))


def code_of(call, *arguments):
    with pytest.raises(Failed) as failure:
        call(*arguments)
    return failure.value.args[0]


@pytest.fixture(scope="module")
def chain():
    return [
        openssl("req", "-x509", "-key", "/dev/stdin", "-subj", f"/CN={name}", input=KEYS[name])
        for name in ("P-256", "P-521")
    ]


@pytest.fixture(scope="module")
def running(chain):
    files = {f"{name}.pem": key for name, key in KEYS.items()} | {"P-256.crt": b"".join(chain)}
    for name in ("Ed25519", "X25519", "SM2"):
        files[f"{name}.pem"] = openssl("genpkey", "-algorithm", name)
    with with_token("software", files) as service:
        service.connect().keys.new("exchanging", uses="exchange")
        yield service


def test_it_shows_the_keys_that_sign_by_ecdsa_and_their_certificates(running, chain):
    client = running.client()
    assert client.labels(PRIVATE) == client.labels(PUBLIC) == list(KEYS)
    assert client.labels(CERTIFICATE) == ["P-256", "P-256 issuer 1"]
    (key,), (leaf, issuer) = client.find(PRIVATE, "P-256"), client.find(CERTIFICATE)
    assert client.attribute(leaf, CKA.VALUE)[1][4:] == openssl(
        "x509", "-outform", "der", input=chain[0]
    )
    ids = [client.attribute(each, CKA.ID) for each in (key, leaf, issuer)]
    assert ids[0] == ids[1] != ids[2]
    assert code_of(client.attribute, key, CKA.VALUE) == CKR.ATTRIBUTE_SENSITIVE
    assert code_of(client.attribute, key, CKA.EC_POINT, 10) == CKR.BUFFER_TOO_SMALL


def test_no_certificate_hides_the_other_objects(chain):
    leaf = openssl("x509", "-outform", "der", input=chain[0])
    # These are id-ecPublicKey and an algorithm that nobody knows, and then a serial number's tag.
    issuer = leaf.replace(bytes.fromhex("2a8648ce3d0201"), bytes.fromhex("2a8648ce3d027f"))
    damaged = leaf.replace(b"\xa0\x03\x02\x01\x02\x02", b"\xa0\x03\x02\x01\x02\x22")
    with in_thread("software", keys={"a": ("P-256", 77)}) as service:
        (service.store / "a.pem").write_bytes(KEYS["P-256"])
        for certificates, objects in (([leaf, issuer], 4), ([damaged], 2)):
            text = "".join(map(ssl.DER_cert_to_PEM_cert, certificates))
            (service.store / "a.crt").write_text(text)
            service.reload()
            assert len(objects_of(service.connect().keys.info("a"))) == objects


@pytest.mark.parametrize("name", KEYS)
def test_it_signs_for_old_and_new_releases_of_the_client(running, name):
    client = running.client()
    (key,) = client.find(PRIVATE, name)
    for no_parameters in (b"\xff" * 4, b""):
        check(client.sign(key, DIGEST, no_parameters), name)
    assert code_of(client.sign, key, b"") == CKR.DATA_LEN_RANGE
    assert code_of(client.sign, *client.find(PUBLIC, name), DIGEST) == CKR.KEY_HANDLE_INVALID


@pytest.mark.parametrize("size", [4, 8])
def test_a_ulong_has_the_clients_own_length(running, size):
    client = running.client()
    (key,) = client.find(PRIVATE, "P-256", size)
    for room in (0, size):
        assert client.attribute(key, CKA.KEY_TYPE, room) == (size, struct.pack(">Q", 3))


def test_handles_outlive_the_service_and_never_pass_to_another_key():
    with with_token("software", {"a.pem": KEYS["P-256"], "b.pem": KEYS["P-521"]}) as service:
        client = service.client()
        first, second = client.find(PRIVATE)
        service.kill()
        assert code_of(client.sign, first, DIGEST) == CKR.DEVICE_ERROR
        (service.keys / "b.pem").write_bytes(openssl_key("P-521"))
        service.start()
        check(client.sign(first, DIGEST))
        assert code_of(client.sign, second, DIGEST) == CKR.KEY_FUNCTION_NOT_PERMITTED

        (service.keys / "b.pem").write_bytes(KEYS["P-521"])
        service.reload()
        assert client.find(PRIVATE) == [first, second]
        check(client.sign(second, DIGEST), "P-521")
    # Leaving the block has waited for the token to end with its last client.


def test_a_service_refuses_a_path_that_is_not_its_tokens(running, capsys):
    serve = ["serve", "--backend", "software", "--socket", str(running.folder / "second")]
    for path, cause in (
        (running.token, f"process {peer_of(running.raw(running.token)).process} is one"),
        (str(running.log), "is not a socket"),
        (serve[-1], "a path each"),
    ):
        assert main([*serve, "--pkcs11", path]) and cause in capsys.readouterr().err
    assert running.client().labels(PRIVATE)


def test_malformed_and_stalled_clients_cost_the_others_nothing(running):
    idle = running.client()
    (key,) = idle.find(PRIVATE, "P-256")
    request = b"\0" + pkcs11.framed(pkcs11.INITIALIZE)
    huge = running.raw(running.token)
    huge.sendall(b"\0" + struct.pack(">III", 1, 0, MOST_BYTES + 1))
    with huge.makefile("rb") as stream:
        assert code_of(pkcs11.values_of, stream.read()[13:]) == CKR.DEVICE_MEMORY

    deaf = running.client().socket
    deaf.setblocking(False)
    with closing(deaf), ExitStack() as crowd:
        with suppress(BlockingIOError):
            while True:
                deaf.send(1000 * pkcs11.framed(pkcs11.message(3, "")))
        for index in range(MOST_CLIENTS + 20):
            stalled = crowd.enter_context(running.raw(running.token))
            stalled.sendall((request + request[1:-1])[: index % (2 * len(request) - 1)])
        check(idle.sign(key, DIGEST))
        assert running.client().labels(PRIVATE) == list(KEYS)
    assert f"dropped a client of user {os.geteuid()}, who has" in running.log.read_text()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")
def test_a_user_who_fills_the_token_pays_for_each_newcomer():
    with with_token("software", {"a.pem": KEYS["P-256"]}, "--group", "4242") as service:
        early = service.client()
        with as_user(4243, 4242):
            greedy = [service.client() for _ in range(MOST_CLIENTS - 2)]  # One is the service's.
        for client in (service.client(), early):
            check(client.sign(*client.find(PRIVATE), DIGEST))
        assert greedy[0].find(PRIVATE) == [] and greedy[-1].socket.recv(1) == b""


SMALL = st.sampled_from([0, 1, 2, 3, 4, 8, 64, pkcs11.ECDSA, 2**32 - 1])
COUNT = (SMALL | st.sampled_from(CKA)).map(lambda value: struct.pack(">I", value))
ULONG = st.integers(0, 4).map(lambda value: struct.pack(">Q", value))
STRING = (st.sampled_from([b"P-256", DIGEST]) | st.binary(max_size=8)).map(pkcs11.string)
PIECE = COUNT | ULONG | STRING | st.sampled_from([b"\0", b"\1"])
TEMPLATE = st.lists(st.tuples(COUNT, st.just(b"\1"), COUNT, PIECE).map(b"".join), max_size=3)
WANTED = st.lists(st.tuples(COUNT, COUNT).map(b"".join), max_size=3)
ARGUMENTS = {
    24: st.tuples(ULONG, WANTED.map(lambda all: struct.pack(">I", len(all)) + b"".join(all))),
    26: st.tuples(TEMPLATE.map(lambda all: struct.pack(">I", len(all)) + b"".join(all))),
    42: st.tuples(COUNT, ULONG),
    43: st.tuples(st.just(b"\1"), STRING, COUNT),
}


@st.composite
def requests(draw):
    """Mostly well formed, so that they get past the first check, and then perhaps damaged."""
    number = draw(st.sampled_from([*calls.CALLS, *ARGUMENTS, *ARGUMENTS, 0, 20]))
    signature = calls.CALLS[number].signature.decode() if number in calls.CALLS else "u"
    pieces = draw(ARGUMENTS.get(number, st.nothing()) | st.lists(PIECE, max_size=5))
    whole = pkcs11.message(number, signature, struct.pack(">Q", 1) + b"".join(pieces))
    at = draw(st.just(len(whole)) | st.integers(0, len(whole)))
    return whole[:at] + draw(st.binary(max_size=2)) + whole[at + draw(st.sampled_from([1, 99])) :]


@settings(max_examples=150)
@given(st.lists(requests(), max_size=6))
def test_any_request_gets_a_reply_of_its_own_kind_or_an_error(running, messages):
    with closing(Delegate(running.path, Peer(os.geteuid(), frozenset(), 1), "pkcs11")) as service:
        client = calls.Client(service, pytest.fail)
        session, key = struct.pack(">Q", 1), struct.pack(">Q", 2)
        for setup in (
            pkcs11.INITIALIZE,
            pkcs11.OPEN_SESSION,
            pkcs11.message(26, "uaA", session + bytes(4)),
            pkcs11.message(28, "u", session),
            pkcs11.message(42, "uMu", session + struct.pack(">I", pkcs11.ECDSA) + key),
        ):
            pkcs11.values_of(client.answer(setup))
        for each in messages:
            reply = client.answer(each)
            assert reply[:4] == each[:4] != bytes(4) or code_of(pkcs11.values_of, reply) in set(CKR)
