"""keygen, pubkey, sign, verify and ecdh."""

import getpass
import io
import os
import stat
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest

import pynq_driver as ecc
from pynq_driver.cli import options
from tests.references.openssl import openssl, openssl_key, openssl_public

MESSAGE = b"\x00 a file\r\n"
ENVIRONMENT = os.environ | {
    "PYTHONPATH": str(Path(ecc.__file__).parents[1]),
    "PYTHONUNBUFFERED": "",
}


@pytest.fixture(autouse=True)
def files(command):
    Path("key.pem").write_bytes(openssl_key())
    Path("public.pem").write_bytes(openssl_public(Path("key.pem").read_bytes()))
    Path("file").write_bytes(MESSAGE)
    openssl("dgst", "-sign", "key.pem", "-out", "file.sig", "file")


def snapshot():
    return {path: path.read_bytes() for path in Path().iterdir()}


def test_a_round_trip_with_openssl(command, device):
    for line in (
        "keygen --curve prime192v1 --out ours.pem",
        "pubkey --key ours.pem --out ours.pub",
        "sign --key ours.pem --hash SHA-384 --out ours.sig file",
        "verify --key public.pem --signature file.sig file",
    ):
        assert command(line, device.backend).status == 0
    assert Path("ours.pub").read_bytes() == openssl_public(Path("ours.pem").read_bytes())
    openssl("dgst", "-sha384", "-verify", "ours.pub", "-signature", "ours.sig", "file")


def test_ecdh(command):
    Path("peer.pem").write_bytes(openssl_public(openssl_key()))
    secret = openssl("pkeyutl", "-derive", "-inkey", "key.pem", "-peerkey", "peer.pem")
    assert command("ecdh --key key.pem --peer peer.pem").out == secret.hex().encode() + b"\n"


def test_deterministic_raw_signatures(command):
    line = "sign --key key.pem --deterministic --format raw file --force --out"
    assert command(f"{line} file.sig").status == 0
    assert command(f"{line} -").out == Path("file.sig").read_bytes()
    assert command("verify --key key.pem --format raw --signature file.sig file").status == 0
    status, _, err = command("verify --key key.pem --signature file.sig file")
    assert status == 1 and "raw" in err


def test_standard_streams_in_a_real_process():
    def run(line, input):
        arguments = [sys.executable, "-m", "pynq_driver", *line.split()]
        return subprocess.run(arguments, input=input, capture_output=True, env=ENVIRONMENT)

    signed = run("sign --key key.pem --out - -", MESSAGE)
    Path("piped.sig").write_bytes(signed.stdout)
    openssl("dgst", "-verify", "public.pem", "-signature", "piped.sig", "file")
    assert signed.stderr.count(b"software") == 1
    refused = run("verify --key public.pem --signature piped.sig -", b"another")
    assert refused.returncode == 1 and b"Traceback" not in refused.stderr


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("sign --key key.pem --out /dev/null file <&- >&- 2>&-", 0),
        ("sign --key key.pem --out new - <&-", 2),
        ("ecdh --key key.pem --peer public.pem >&-", 2),
        ("verify --key public.pem --signature file.sig file >/dev/full", 2),
        ("sign --key key.pem --out file - <file", 2),
    ],
)
def test_redirected_and_closed_streams(line, status):
    before = snapshot()
    arguments = ["sh", "-c", f'"$0" -m pynq_driver {line}', sys.executable]
    finished = subprocess.run(arguments, capture_output=True, env=ENVIRONMENT)
    assert finished.returncode == status and b"Traceback" not in finished.stderr
    assert snapshot() == before


def test_a_large_file_is_hashed_as_a_stream(command):
    os.truncate("file", 50_000_000)
    tracemalloc.start()
    try:
        assert command("sign --key key.pem --force --out file.sig file").status == 0
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 20_000_000
    openssl("dgst", "-verify", "public.pem", "-signature", "file.sig", "file")


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("verify --key public.pem --signature file.sig key.pem", 1, "does not match"),
        ("verify --key public.pem --hash sha1 --signature file.sig file", 1, "does not match"),
        ("verify --key public.pem --signature file file", 1, "the canonical DER"),
        ("verify --key public.pem --signature missing file", 2, "missing: No such file"),
        ("verify --key file --signature file.sig file", 2, "file: found no key"),
        ("verify --key /dev/zero --signature file.sig file", 2, "1 MB"),
        ("verify --key - --signature file.sig -", 2, "only one file"),
        ("sign --key public.pem --out new file", 2, "public.pem: this is a public key"),
        ("sign --key key.pem --out new .", 2, "Is a directory"),
        ("sign --key key.pem --out . file", 2, "is a directory"),
        ("sign --key key.pem --out nowhere/new file", 2, "nowhere/new: No such file"),
        ("sign --key key.pem --hash md5 --out new file", 2, "unknown hash"),
        ("sign --key key.pem --det --out new file", 2, "unrecognized"),
        ("keygen --curve P-255 --out new", 2, "unknown curve"),
        ("keygen --core slow --out new", 2, "unknown core"),
        ("keygen --out key.pem", 2, "--force"),
        ("keygen --out file", 2, "--force"),
        ("keygen --out keys/", 2, "is a directory"),
        ("pubkey --key key.pem --out key.pem", 2, "--force"),
        ("sign --key key.pem --out ./file file", 2, "--force"),
    ],
)
def test_failures_say_why_and_change_nothing(command, line, status, message):
    before = snapshot()
    finished = command(line)
    assert finished.status == status and message in finished.err and not finished.out
    assert snapshot() == before


def test_keys_on_two_curves(command):
    Path("peer.pem").write_bytes(openssl_public(openssl_key("P-384")))
    status, _, err = command("ecdh --key key.pem --peer peer.pem")
    assert status == 2 and "on P-384, not on P-256" in err


def test_private_keys_are_private_even_when_they_replace_a_file(command):
    Path("file").chmod(0o644)
    before = snapshot()
    assert command("keygen --out new").status == command("keygen --out file --force").status == 0
    assert snapshot().keys() == {*before, Path("new")}
    for name in ("new", "file"):
        assert stat.S_IMODE(Path(name).stat().st_mode) == 0o600
        openssl("pkey", "-check", "-in", name)


@pytest.mark.parametrize("empty_before", [False, True])
def test_a_key_that_appears_meanwhile_is_kept(command, monkeypatch, empty_before):
    if empty_before:
        Path("new").touch()

    def connect_slowly(*arguments, **keywords):
        Path("new").write_bytes(b"another process's key")
        return ecc.connect(*arguments, **keywords)

    monkeypatch.setattr(options, "connect", connect_slowly)
    assert command("keygen --out new").status == 2
    assert Path("new").read_bytes() == b"another process's key"


def test_a_failed_write_leaves_the_old_file(command, monkeypatch):
    def disk_full(_descriptor):
        raise OSError(28, "No space left on device")

    before = snapshot()
    monkeypatch.setattr(os, "fsync", disk_full)
    assert "key.pem: No space" in command("keygen --out key.pem --force").err
    assert snapshot() == before


def test_passwords(command, monkeypatch):
    openssl("pkcs8", "-topk8", "-in", "key.pem", "-passout", "pass:sesame", "-out", "locked")
    public = Path("public.pem").read_bytes()
    Path("password").write_bytes(b"sesame\r\n")
    assert command("pubkey --key locked --password-file password").out == public
    assert "wrong" in command("pubkey --key locked --password-file file").err

    monkeypatch.setattr(sys, "stdin", io.StringIO())
    assert "--password-file" in command("pubkey --key locked").err
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    monkeypatch.setattr(getpass, "getpass", lambda _prompt: "sesame")
    assert command("pubkey --key locked").out == public


@pytest.mark.parametrize(
    ("error", "status"), [(ecc.HardwareError("timed out"), 3), (KeyboardInterrupt(), 130)]
)
def test_faults_and_interruptions(command, monkeypatch, error, status):
    def connect(*_, **__):
        raise error

    monkeypatch.setattr(options, "connect", connect)
    assert command("keygen --out new").status == status
    assert not Path("new").exists()
