"""Rights, the audit log and trust, between real users of the system."""

import base64
import hashlib
import json
import os
import socket
from contextlib import closing, contextmanager

import pytest

import pynq_driver as ecc
from pynq_driver.device.service import link, wire
from pynq_driver.device.service.delegate import Delegate
from pynq_driver.device.service.peers import Peer
from pynq_driver.server import access, agent, audit, key_work
from tests.references.openssl import openssl_key
from tests.references.pyca import Twin, der_from_raw
from tests.service.services import TOY, exchange, in_process, in_thread, wait_until

ALICE, BOB, CAROL = 61001, 61002, 61003
CLIENTS, TEAM = 61000, 61010
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")


@contextmanager
def as_user(user, *groups):
    """The kernel notes these ids for a socket that connects or listens meanwhile."""
    own = os.getegid(), os.getgroups()
    os.setgroups([CLIENTS, *groups])
    os.setegid(user)
    os.seteuid(user)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(own[0])
        os.setgroups(own[1])


@pytest.fixture(scope="module")
def running():
    files = {"by hand.pem": openssl_key()}
    with in_process("software", files, "--group", str(CLIENTS), "--key-limit", "6") as service:
        service.folder.chmod(0o755)
        os.chown(service.keys / "by hand.pem", CAROL, -1)
        service.reload()
        yield service


@pytest.fixture
def connect(running):
    def connect_as(*ids):
        running.connect().close()  # Other users may not be able to read the modules.
        with as_user(*ids):
            return running.connect()

    return connect_as


def last_line(service, *names):
    line = service.audit_lines()[-1]
    return tuple(line[name] for name in names)


@needs_root
def test_a_key_is_its_owners_until_it_is_allowed(running, connect):
    alice, bob, team = connect(ALICE), connect(BOB), connect(BOB, TEAM)
    alice.keys.new("shared", uses=["sign", "exchange"])
    assert alice.key("shared").sign(b"a") and running.connect().key("shared").sign(b"a")
    assert bob.key_names() == [] and connect(CAROL).key_names() == ["by hand"]
    with pytest.raises(ecc.KeyUnavailable) as absent:
        bob.key("absent")
    for attempt in (bob.key, bob.keys.info, bob.keys.remove, lambda n: bob.keys.allow(n, user=BOB)):
        with pytest.raises(ecc.KeyUnavailable) as hidden:
            attempt("shared")
        assert str(hidden.value) == str(absent.value).replace("absent", "shared")
        assert last_line(running, "uid", "key", "result") == (BOB, "shared", "refused")

    alice.keys.allow("shared", group=TEAM, uses="sign")
    assert bob.key_names() == [] and team.keys.info("shared").uses == ("sign",)
    key = team.key("shared")
    assert key.sign(b"a")
    for attempt in (
        lambda: key.exchange(key.public_key()),
        lambda: key.decrypt(key.public_key().encrypt(b"a")),
        lambda: team.keys.allow("shared", user=CAROL),
        lambda: team.keys.remove("shared"),
    ):
        with pytest.raises(ecc.KeyUnavailable):
            attempt()
        assert last_line(running, "uid", "result") == (BOB, "refused")

    alice.keys.allow("shared", user=BOB)
    running.reload()
    assert key.exchange(key.public_key())
    alice.keys.revoke("shared", user=BOB)
    alice.keys.revoke("shared", group=TEAM)
    with pytest.raises(ecc.KeyUnavailable):
        key.sign(b"a")


@needs_root
def test_rights_stay_with_their_key(running, connect):
    (path := running.keys / "swapped.pem").touch(0o600)
    for allowed in (True, False):
        path.write_bytes(openssl_key())
        running.reload()
        if allowed:
            running.connect().keys.allow("swapped", user=BOB)
        assert ("swapped" in connect(BOB).key_names()) == allowed


@needs_root
def test_a_user_cannot_write_the_services_own_files(running, connect):
    connect(ALICE).keys.new("forged")
    os.chown(running.keys / "forged.ecckey", BOB, -1)
    running.reload()
    assert "forged" not in running.connect().key_names()


@needs_root
def test_the_agent_has_the_same_rights(running, connect):
    alice = connect(ALICE)
    alice.keys.new("login")
    blob = base64.b64decode(alice.key("login").public_key().to_openssh().split()[1])
    listing = wire.frame(agent.REQUEST_IDENTITIES)
    signing = wire.frame(agent.SIGN_REQUEST, len(blob).to_bytes(4, "big") + blob + bytes(8))
    with as_user(BOB):
        opened = running.raw(running.agent)
    for change, reply, result in (
        (None, agent.FAILURE, "refused"),
        (alice.keys.allow, agent.SIGN_RESPONSE, "done"),
        (alice.keys.revoke, agent.FAILURE, "refused"),
    ):
        if change:
            change("login", user=BOB)
        assert (blob in exchange(opened, listing)[1]) == (result == "done")
        assert exchange(opened, signing)[0] == reply
        assert last_line(running, "uid", "way", "key", "result") == (BOB, "agent", "login", result)
    alice.keys.remove("login")
    assert exchange(opened, signing)[0] == agent.FAILURE
    fingerprint = "SHA256:" + base64.b64encode(hashlib.sha256(blob).digest()).decode()[:-1]
    assert last_line(running, "way", "key", "result") == ("agent", fingerprint, "refused")


@needs_root
def test_a_delegate_has_its_peers_rights_and_only_root_may_be_one(running, connect):
    alice, twin = connect(ALICE), Twin("P-256", 77)
    key = alice.keys.import_key("tls", alice.private_key("P-256", 77))
    peer = Peer(BOB, frozenset([TEAM]), 1234)
    digest = hashlib.sha256(b"a").digest()
    with closing(Delegate(running.path, peer, "pkcs11")) as delegate:
        assert "tls" not in [each.name for each in delegate.keys()]  # noqa: SIM118
        assert "tls" in last_line(running, "withheld")[0]
        with pytest.raises(ecc.KeyUnavailable):
            delegate.sign_digest(key, digest)
        assert last_line(running, "uid", "pid", "way", "result") == (BOB, 1234, "pkcs11", "refused")
        alice.keys.allow("tls", group=TEAM)
        assert twin.accepts(der_from_raw(delegate.sign_digest(delegate.key("tls"), digest)), b"a")
    impostor = Delegate(running.path, Peer(ALICE, frozenset(), 1), "pkcs11")
    with as_user(BOB), pytest.raises(ecc.BackendUnavailable, match="only root"):
        impostor.keys()
    assert last_line(running, "uid", "result") == (BOB, "refused")


@needs_root
def test_each_user_has_a_limit_on_keys(connect):
    greedy = connect(CAROL + 1)
    for index in range(6):
        greedy.keys.new(f"key{index}")
    with pytest.raises(ecc.InvalidArgument, match="may own 6 keys"):
        greedy.keys.new("more")
    connect(CAROL + 2).keys.new("more")


@needs_root
def test_a_client_sends_nothing_to_a_strangers_socket(running, monkeypatch):
    path = str(running.folder / "stranger")
    running.connect().close()
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path)
        with as_user(BOB):
            listener.listen()
        with pytest.raises(ecc.BackendUnavailable, match=f"user {BOB} listens there"):
            ecc.connect("service", address=path)
        assert ecc.connect(address=path).backend == "software"
        monkeypatch.setenv(link.USER_VARIABLE, str(BOB))
        monkeypatch.setattr(link, "SILENT_SECONDS", 0.1)
        with pytest.raises(ecc.BackendUnavailable, match="no sign of life"):
            ecc.connect("service", address=path)
        heard = []
        for _ in range(3):
            with listener.accept()[0] as connection:
                heard.append(connection.recv(99))
    assert heard == [b"", b"", wire.greeting({})]


@pytest.mark.parametrize("curve", ["P-256", "SM2"])
def test_a_key_for_signing_multiplies_no_point(curve):
    with in_thread("software") as service:
        device = service.connect()
        device.keys.new("signer", curve)
        key = device.key("signer")
        public, format = key.public_key(), "der" if curve == "SM2" else None
        for attempt in (
            lambda: key.exchange(public),
            lambda: key.exchange_many([public] * 2),
            lambda: key.decrypt(public.encrypt(b"a", format=format), format=format),
        ):
            with pytest.raises(ecc.KeyUnavailable, match="not to exchange"):
                attempt()
        with pytest.raises(ecc.InvalidArgument, match="only use is to sign"):
            device.keys.allow("signer", user=BOB, uses="exchange")
        assert device.service_status()["refusals"] == 4


def test_a_line_for_each_use_and_one_for_a_batch(monkeypatch):
    monkeypatch.setattr(access, "BATCH_PAUSE_SECONDS", 600)
    monkeypatch.setattr(access, "LONGEST_BATCH_SECONDS", 600)
    with in_thread("software", keys={"key": ("P-256", 77)}) as service:
        device = service.connect()
        key, name = device.key("key"), 'x"}\n{"key": "\x1b[2J\u2028'
        key.sign(b"a private message")
        key.sign_many([b"a"] * 800)
        monkeypatch.setattr(key_work, "SOFTWARE_TURN_SECONDS", 0)
        with pytest.raises(ecc.BatchError):
            key.exchange_many([key.public_key(), b"\4", key.public_key()])
        with pytest.raises(ecc.KeyUnavailable):
            device.key(name)
        lines, text = service.audit_lines(), service.audit.read_text()
        assert service.audit.stat().st_mode & 0o777 == 0o600
    assert [(each["action"], each["key"], each.get("items"), each["result"]) for each in lines] == [
        ("load", "key", None, "done"),
        ("sign", "key", 1, "done"),
        ("sign", "key", 800, "done"),
        ("exchange", "key", 3, "failed"),
        ("read", name, None, "refused"),
    ]
    assert {(each["uid"], each["pid"]) for each in lines} == {(os.geteuid(), os.getpid())}
    assert text.replace("\n", "").isprintable() and "private message" not in text


def test_a_line_says_how_many_withheld_keys_it_does_not_name(monkeypatch):
    monkeypatch.setattr(access, "_MOST_NAMES", 1)
    with in_thread("software", keys=dict.fromkeys("abc", (TOY, 11))) as service:
        with closing(Delegate(service.path, Peer(BOB, frozenset(), 1), "pkcs11")) as delegate:
            assert delegate.keys() == []
        assert last_line(service, "withheld", "items") == (["a"], 3)


def test_a_batch_has_its_one_line_by_the_time_it_returns(monkeypatch):
    monkeypatch.setattr(access, "BATCH_PAUSE_SECONDS", 600)
    monkeypatch.setattr(access, "LONGEST_BATCH_SECONDS", 600)
    with in_thread("software", keys={"key": ("P-256", 77)}) as service:
        key = service.connect().key("key")
        for messages in ([b"a"] * wire.MOST_ITEMS, [b"short", b"long" * 99]):
            key.sign_many(messages)
            assert last_line(service, "action", "items") == ("sign", len(messages))


def test_a_batch_that_is_abandoned_is_logged_too(monkeypatch):
    monkeypatch.setattr(access, "BATCH_PAUSE_SECONDS", 0)
    monkeypatch.setattr(key_work, "SOFTWARE_TURN_SECONDS", 0)
    with in_thread("software", keys={"toy": (TOY, 11)}) as service:
        fingerprint = service.connect().keys.info("toy").fingerprint
        work = wire.pack_json(["toy", fingerprint, False, False, "exchange", True, True])
        exchange(service.raw(), wire.frame(wire.USE, wire.pack_items(work, [b"\4\4\7"] * 5)))
        wait_until(lambda: len(service.audit_lines()) == 2)
        assert last_line(service, "action", "items") == ("exchange", 1)


def test_the_default_log_is_rotated(tmp_path, monkeypatch):
    monkeypatch.setenv("LOGS_DIRECTORY", str(tmp_path))
    monkeypatch.setattr(audit, "ROTATED_BYTES", 1)
    with closing(audit.Audit()) as log:
        for index in range(9):
            log.write(audit.fields(index=index))
    kept = [json.loads(path.read_text())["index"] for path in sorted(tmp_path.glob("audit.log.*"))]
    assert kept == [8, 7, 6, 5]


def test_lines_that_a_stalled_log_cannot_take_go_to_the_messages(tmp_path, caplog):
    os.mkfifo(path := tmp_path / "pipe")
    reader = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    with closing(audit.Audit(path)) as log, open(reader, "rb") as pipe:
        for index in range(1100):
            log.write(audit.fields(index=index, key="x" * 999))
        assert log.failure
        lines = pipe.read().decode().splitlines() + caplog.messages[1:]
    assert [json.loads(line)["index"] for line in lines] == list(range(1100))
