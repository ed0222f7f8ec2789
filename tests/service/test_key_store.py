"""Making, importing and removing keys, and what the folder holds at every moment."""

import errno
import hashlib
import io
import itertools
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path
from unittest.mock import Mock

import pytest

import pynq_driver as ecc
from pynq_driver.cli import main
from pynq_driver.server import store_format
from pynq_driver.server.rights import Rights
from pynq_driver.server.server import Server
from pynq_driver.server.store import KeyStore
from tests.references.openssl import openssl, openssl_key, openssl_public
from tests.service.services import in_process, in_thread

PEM, OTHER = openssl_key(), openssl_key()
SIGNING = Rights(os.geteuid(), frozenset(["sign"]))


@pytest.fixture
def service(monkeypatch):
    with in_thread("software") as started:
        monkeypatch.setenv("PYNQ_ECC_SERVICE", started.path)
        yield started


@pytest.fixture
def derivations(monkeypatch):
    """The salts that keys were derived with, cheaply."""
    salts, scrypt = [], hashlib.scrypt
    monkeypatch.setitem(store_format._SCRYPT, "n", 4)
    monkeypatch.setattr(
        hashlib, "scrypt", lambda *a, **k: salts.append(k["salt"]) or scrypt(*a, **k)
    )
    return salts


def put(path, data, mode=0o600):
    path.write_bytes(data)
    path.chmod(mode)


def pems(folder, *passwords):
    return {name: file.pem for name, file in KeyStore(folder, *passwords).scan().items()}


def test_the_commands(service, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("locked").write_bytes(openssl("pkey", "-aes128", "-passout", "pass:word", input=PEM))
    Path("password").write_bytes(b"\xef\xbb\xbfword\r\n")
    Path("message").write_bytes(b"hello")
    for command in (
        "new made",
        "new montgomery --curve X25519",
        "new both --curve P-384 --use sign --use exchange",
        "import brought --key locked --password-file password",
        "allow both --group 4321 --use exchange",
        "list",
    ):
        assert main(["keys", *command.split()]) == 0
    assert "4321" in capsys.readouterr().out
    assert main(["keys", "list", "--json"]) == 0
    listed = {key["name"]: key for key in json.loads(capsys.readouterr().out)}
    assert {name: (key["curve"], key["uses"]) for name, key in listed.items()} == {
        "both": ("P-384", ["sign", "exchange"]),
        "brought": ("P-256", ["sign"]),
        "made": ("P-256", ["sign"]),
        "montgomery": ("X25519", ["exchange"]),
    }
    assert main(["pubkey", "--key-name", "made", "--out", "made.pub"]) == 0
    Path("brought.pub").write_bytes(openssl_public(PEM))
    for name in ("made", "brought"):
        assert main(["sign", "--key-name", name, "message", "--out", name]) == 0
        openssl("dgst", "-sha256", "-verify", f"{name}.pub", "-signature", name, "message")
    assert main(["status", "--json"]) == 0
    status = json.loads(capsys.readouterr().out)
    assert (status["healthy"], status["keys"], status["jobs"]) == (True, 4, 2)
    assert main(["status"]) == 0 and "software" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("answer", "options", "removed"),
    [("", [], False), ("no\n", [], False), ("y\r\n", [], True), ("", ["--force"], True)],
)
def test_removing_asks_first(service, monkeypatch, answer, options, removed):
    device = service.connect()
    device.keys.new("old")
    monkeypatch.setattr(sys, "stdin", io.StringIO(answer))
    assert main(["keys", "remove", "old", *options]) == (0 if removed else 2)
    assert (device.key_names(), os.listdir(service.store)) == (
        ([], []) if removed else (["old"], ["old.ecckey"])
    )


def test_nothing_replaces_a_key_or_leaves_the_folder(service):
    keys = service.connect().keys
    first = keys.new("taken")
    put(service.store / "unread.pem", PEM, 0o644)
    before = {path: path.read_bytes() for path in service.store.iterdir()}
    for name in ("taken", "unread"):
        with pytest.raises(ecc.InvalidArgument, match="is taken"):
            keys.new(name)
        with pytest.raises(ecc.InvalidArgument, match="is taken"):
            keys.import_key(name, service.device.load_key(OTHER))
    for name in ("", "../up", "/root", ".hidden", "-rf", "a\nb", "a\0", "x" * 65):
        with pytest.raises(ecc.InvalidArgument, match="name has"):
            keys.new(name)
    for curve, uses in (("X25519", "sign"), ("Ed25519", "exchange"), ("P-256", []), ("P-9", None)):
        with pytest.raises(ecc.InvalidArgument):
            keys.new("free", curve, uses)
    assert {path: path.read_bytes() for path in service.store.iterdir()} == before
    assert keys.list() == (first,)


def test_removing_spares_a_key_that_has_taken_the_place(service):
    keys = service.connect().keys
    old = keys.new("app")
    keys.remove(old)
    keys.new("app")
    with pytest.raises(ecc.KeyUnavailable, match="another key"):
        keys.remove(old)
    put(service.store / "app.ecckey", b"restored from a backup")
    with pytest.raises(ecc.InvalidArgument, match="has changed"):
        keys.remove("app")
    assert os.listdir(service.store) == ["app.ecckey"]


def test_a_key_is_not_called_removed_while_a_namesake_would_bring_it_back(service):
    keys = service.connect().keys
    keys.import_key("app", service.device.load_key(PEM))
    put(service.store / "app.pem", PEM)
    with pytest.raises(ecc.InvalidArgument, match=r"app\.pem"):
        keys.remove("app")
    assert sorted(os.listdir(service.store)) == ["app.ecckey", "app.pem"]


def test_allowing_the_owner_leaves_nothing_to_revoke(service):
    keys = service.connect().keys
    assert keys.new("app") == keys.allow("app", user=os.geteuid())


@pytest.mark.parametrize("curve", ["P-256", "X25519", "SM2"])
@pytest.mark.parametrize("replaced", [True, False])
def test_a_key_that_is_gone_is_not_taken_for_a_bad_ciphertext(service, curve, replaced):
    device = service.connect()
    device.keys.new("app", curve, "exchange")
    key = device.key("app")
    format = "der" if curve == "SM2" else None
    ciphertext = key.public_key().encrypt(b"hello", format=format)
    assert key.decrypt(ciphertext, format=format) == b"hello"
    device.keys.remove("app")
    if replaced:
        device.keys.new("app", curve, "exchange")
    with pytest.raises(ecc.KeyUnavailable):
        key.decrypt(ciphertext, format=format)


def test_a_full_disk_is_named_and_costs_no_key(service, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    device = service.connect()
    device.keys.new("kept")
    monkeypatch.setattr(os, "fsync", full)
    for change in (lambda: device.keys.new("more"), lambda: device.keys.allow("kept", user=4321)):
        with pytest.raises(ecc.HardwareError, match="No space left"):
            change()
    assert device.key("kept").sign(b"a") and device.keys.info("kept").allowed == ()
    assert os.listdir(service.store) == ["kept.ecckey"]
    assert [line["result"] for line in service.audit_lines()[1:3]] == ["failed"] * 2


def test_the_last_grant_can_be_revoked_on_a_full_disk(service, monkeypatch):
    keys = service.connect().keys
    keys.new("app")
    keys.allow("app", user=4321)
    monkeypatch.setattr(tempfile, "mkstemp", Mock(side_effect=OSError(errno.ENOSPC, "full")))
    assert keys.revoke("app", user=4321).allowed == ()
    service.reload()
    assert keys.info("app").allowed == ()


def test_a_reload_that_failed_counts_against_its_health(service):
    device, away = service.connect(), service.folder / "away"
    for old, new, healthy in ((service.store, away, False), (away, service.store, True)):
        old.rename(new)
        service.reload()
        assert device.service_status()["healthy"] == healthy


def in_a_child_that_dies(step, change):
    """Whether `change` finished, in a process that dies at call number `step` on files."""
    if not (child := os.fork()):
        calls = itertools.count()

        def mortal(function):
            return lambda *a, **k: os._exit(1) if next(calls) == step else function(*a, **k)

        status = 2
        try:
            for name in ("fsync", "link", "replace", "unlink"):
                setattr(os, name, mortal(getattr(os, name)))
            change()
            status = 0
        finally:
            os._exit(status)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, 1)
    return status == 0


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_crash_at_any_step_loses_no_key(tmp_path, derivations, monkeypatch):
    def change():
        store = KeyStore(folder, b"new", b"old")
        store.add("added", OTHER, SIGNING)
        store.write_grants("first", "print", SIGNING.allowing(("user", 7), None))
        store.remove(store.scan()["retired"])

    monkeypatch.setattr(os, "fsync", lambda _: None)  # Only the power's loss needs it.
    (original := tmp_path / "original").mkdir()
    for name in ("first", "retired", "second"):
        KeyStore(original, b"old").add(name, PEM, SIGNING)
    outcomes = []
    for step in itertools.count():
        folder = shutil.copytree(original, tmp_path / str(step))
        finished = in_a_child_that_dies(step, change)
        store = KeyStore(folder, b"new", b"old")
        found = {name: file.pem for name, file in store.scan().items()}
        assert found["first"] == found["second"] == found.get("retired", PEM) == PEM
        assert found.get("added", OTHER) == OTHER
        shared = bool(store.grants("first", "print", SIGNING.owner))
        assert not store.left_out and not list(folder.glob(".*"))
        outcomes.append(("added" in found, shared, "retired" not in found))
        if finished:
            break
    assert outcomes == sorted(outcomes) and len(set(outcomes)) == 4


def test_a_hundred_encrypted_keys_take_one_derivation(tmp_path, derivations):
    for start in (0, 50):
        store = KeyStore(tmp_path, b"word")
        for index in range(start, start + 50):
            store.add(f"key{index}", PEM, SIGNING)
    derivations.clear()
    assert list(pems(tmp_path, b"word").values()) == [PEM] * 100 and len(derivations) == 1
    line = PEM.splitlines()[1]
    for path in tmp_path.iterdir():
        assert path.stat().st_mode & 0o777 == 0o600
        assert line not in path.read_bytes() and line.hex() not in path.read_text()


def test_setting_and_changing_the_password(tmp_path, derivations):
    KeyStore(tmp_path).add("made", PEM, SIGNING)
    put(tmp_path / "by hand.pem", OTHER)
    both = {"made": PEM, "by hand": OTHER}
    assert pems(tmp_path, b"first") == both
    for passwords in ([], [b"wrong"], [b"second", b"wrong"]):
        with pytest.raises(ecc.InvalidPassword):
            KeyStore(tmp_path, *passwords)
    assert pems(tmp_path, b"second", b"first") == pems(tmp_path, b"second") == both
    with pytest.raises(ecc.InvalidPassword):
        KeyStore(tmp_path, b"first")
    assert (tmp_path / "by hand.pem").read_bytes() == OTHER


def test_a_change_of_password_leaves_no_key_under_the_old_one(tmp_path, derivations):
    for name in ("first", "restored"):
        path = KeyStore(tmp_path, b"old").add(name, PEM, SIGNING).path
    path.chmod(0o644)
    with pytest.raises(ecc.InvalidKey, match=r"restored\.ecckey.*chmod 600"):
        KeyStore(tmp_path, b"new", b"old")
    path.chmod(0o600)
    assert pems(tmp_path, b"old") == {"first": PEM, "restored": PEM}


def test_the_password_is_not_changed_under_a_running_service(tmp_path, monkeypatch, capsys):
    """That service would go on making keys under the old one."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Server, "run", lambda _: None)
    for name in ("old", "new"):
        Path(name).write_text(name)
    with in_process("software", {}, "--password-file", str(tmp_path / "old")) as service:
        serve = ["serve", "--backend", "software", "--keys", str(service.keys)]
        serve += ["--socket", str(service.folder / "second")]
        change = [*serve, "--password-file", "new", "--old-password-file", "old"]
        assert main(serve) == 0
        assert main(change) == 3 and "another service" in capsys.readouterr().err
        service.kill()
        assert main(change) == 0


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"owner": 4321}, "has been changed"),
        ({"uses": ["sign", "exchange"]}, "has been changed"),
        ({"sealed": "00"}, "has been changed"),
        ({"version": 2}, "version 2"),
        ({"salt": 1}, "not a whole"),
    ],
)
def test_a_changed_file_is_left_out_and_alone(tmp_path, derivations, caplog, change, cause):
    path = KeyStore(tmp_path, b"word").add("key", PEM, SIGNING).path
    path.write_text(text := json.dumps(json.loads(path.read_text()) | change))
    assert pems(tmp_path, b"word") == {} and cause in caplog.text and path.read_text() == text


def test_files_that_others_can_open_and_namesakes_are_refused(tmp_path, caplog):
    modes = 0o640, 0o620, 0o604, 0o602
    for mode in (*modes, 0o400):
        put(tmp_path / f"{mode:o}.pem", PEM, mode)
    KeyStore(tmp_path).add("made", PEM, SIGNING)
    for name in ("made.pem", "twin.PEM", "twin.Pem"):
        put(tmp_path / name, OTHER)
    os.mkfifo(tmp_path / "pipe.pem", 0o600)
    assert list(pems(tmp_path)) == ["400"]
    assert caplog.text.count("chmod 600") == len(modes) and caplog.text.count("one name") == 4


def test_certificates_lie_beside_their_key(service, tmp_path, caplog):
    def certificate(key):
        put(tmp_path / "key", key)
        return openssl("req", "-x509", "-key", tmp_path / "key", "-subj", "/CN=a")

    own, other = certificate(PEM), certificate(OTHER)
    files = {"chain": own + PEM + other, "foreign": other, "secret": OTHER}
    for name, data in files.items():
        put(service.store / f"{name}.pem", PEM)
        put(service.store / f"{name}.crt", data.replace(b"\n", b"\r\n"), 0o644)
    service.reload()
    chain, foreign, secret = service.connect().keys.list()
    ders = [openssl("x509", "-outform", "DER", input=each) for each in (own, other)]
    assert list(chain.certificates) == ders
    assert foreign.certificates == secret.certificates == () and "another key" in caplog.text


def test_sighup_reloads_the_keys_under_working_clients(tmp_path):
    (tmp_path / "password").write_text("word\n")
    options = "--password-file", str(tmp_path / "password")
    with in_process("software", {"kept.pem": PEM, "gone.pem": OTHER}, *options) as service:
        device = service.connect()
        made = device.keys.new("made")
        kept, gone = device.key("kept"), device.key("gone")
        assert made.encrypted and kept.sign(b"a") and gone.sign(b"a")
        (service.keys / "gone.pem").rename(service.keys / "come.pem")
        service.audit.rename(tmp_path / "rotated")
        service.reload()
        assert device.key_names() == ["come", "kept", "made"] and kept.sign(b"a")
        with pytest.raises(ecc.KeyUnavailable):
            gone.sign(b"a")
        assert [(line["action"], line["key"]) for line in service.audit_lines()] == [
            *(("unload", "gone"), ("load", "come"), ("sign", "kept"), ("sign", "gone"))
        ]

        service.kill()
        del service.command[-2:]
        service.environment["CREDENTIALS_DIRECTORY"] = str(tmp_path)
        service.start()
        assert device.keys.info("made") == made
