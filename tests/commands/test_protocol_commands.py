"""encrypt and decrypt, and the other commands with SM2, X25519, passwords and large files."""

import hashlib
import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest

import pynq_driver as ecc
from pynq_driver.crypto.keys.formats import passwords
from pynq_driver.crypto.schemes import progress
from tests.references.openssl import openssl, openssl_key

MESSAGE = b"\x00 a file\r\n"


@pytest.fixture(autouse=True)
def files(command):
    Path("file").write_bytes(MESSAGE)
    for curve in ("P-256", "SM2", "X25519"):
        assert command(f"keygen --curve {curve} --out {curve}").status == 0


@pytest.mark.parametrize("key", ["P-256", "X25519", "SM2 --format c1c2c3"])
def test_a_round_trip_and_a_failure(command, key):
    assert command(f"encrypt --key {key} --out sealed file").status == 0
    assert command(f"decrypt --key {key} --out opened sealed").status == 0
    assert Path("opened").read_bytes() == MESSAGE
    assert stat.S_IMODE(os.stat("opened").st_mode) == 0o600
    Path("sealed").write_bytes(Path("sealed").read_bytes()[:-1])
    for out in ("new", "-", "opened --force"):
        failed = command(f"decrypt --key {key} --out {out} sealed")
        assert failed.status == 2 and "expected" in failed.err and not failed.out
    assert not Path("new").exists() and Path("opened").read_bytes() == MESSAGE


@pytest.mark.parametrize(
    ("option", "id"), [("", "1234567812345678"), ("--id=", ""), ("--id a", "a")]
)
def test_sm2_signatures(command, option, id):
    common = (
        "-inkey",
        "SM2",
        "-rawin",
        "-digest",
        "sm3",
        "-pkeyopt",
        f"distid:{id}",
        "-in",
        "file",
    )
    assert command(f"sign --key SM2 {option} --out ours file").status == 0
    openssl("pkeyutl", "-verify", "-sigfile", "ours", *common)
    openssl("pkeyutl", "-sign", "-out", "theirs", *common)
    assert command(f"verify --key SM2 {option} --signature theirs file").status == 0
    assert command("verify --key SM2 --id b --signature theirs file").status == 1


def test_a_ready_made_digest_with_low_s(command):
    Path("digest").write_bytes(hashlib.sha384(MESSAGE).digest())
    assert command("sign --key P-256 --digest --low-s --out signature digest").status == 0
    openssl("dgst", "-sha384", "-prverify", "P-256", "-signature", "signature", "file")
    assert command("verify --key P-256 --digest --signature signature digest").status == 0


def test_x25519_agrees(command):
    Path("peer").write_bytes(openssl("pkey", "-pubout", input=openssl_key("X25519")))
    expected = openssl("pkeyutl", "-derive", "-inkey", "X25519", "-peerkey", "peer")
    assert command("ecdh --key X25519 --peer peer").out.decode().strip() == expected.hex()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("encrypt --key SM2 --out new file", "--format"),
        ("encrypt --key P-256 --format der --out new file", "belongs to SM2"),
        ("encrypt --key P-256 --out file file", "--force"),
        ("decrypt --key public --out new file", "this is a public key"),
        ("sign --key P-256 --id me --out new file", "belongs to SM2"),
        ("sign --key P-256 --digest --out new hex", "not hex"),
        ("sign --key X25519 --out new file", "no signatures"),
        ("verify --key X25519 --signature file file", "no signatures"),
        ("ecdh --key X25519 --peer P-256", "not on X25519"),
        ("keygen --parameters file --out new", "found no curve"),
        ("keygen --password-file /dev/null --out new", "password is empty"),
    ],
)
def test_refusals(command, line, message):
    command("pubkey --key X25519 --out public")
    Path("hex").write_text(hashlib.sha256().hexdigest())
    finished = command(line)
    assert finished.status == 2 and message in finished.err
    assert not Path("new").exists() and Path("file").read_bytes() == MESSAGE


def test_an_encrypted_key_on_a_curve_from_a_file(command, monkeypatch):
    monkeypatch.setattr(passwords, "_ITERATIONS", 10)
    openssl("ecparam", "-name", "prime239v1", "-param_enc", "explicit", "-out", "curve")
    Path("password").write_text("sesame\n")
    assert command("keygen --parameters curve --password-file password --out key").status == 0
    assert command("sign --key key --password-file password --out signature file").status == 0
    openssl("dgst", "-prverify", "key", "-passin", "pass:sesame", "-signature", "signature", "file")

    typed = iter(["one", "other", "same", "same"])
    monkeypatch.setattr("getpass.getpass", lambda _: next(typed))
    assert "differ" in command("keygen --ask-password --out asked").err
    assert command("keygen --ask-password --out asked").status == 0
    assert b"ENCRYPTED" in Path("asked").read_bytes()
    openssl("pkey", "-in", "asked", "-passin", "pass:same")


@pytest.mark.parametrize(("terminal", "patience"), [(True, 0), (True, 3600), (False, 0)])
def test_a_bar_shows_on_a_terminal_once_hashing_takes_long(
    command, monkeypatch, terminal, patience
):
    os.truncate("file", 3_000_000)
    monkeypatch.setattr(progress, "_SECONDS_BEFORE_A_BAR", patience)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    finished = command("sign --key P-256 --out signature file")
    assert ("/3.00M" in finished.err) == (terminal and not patience)
    openssl("dgst", "-prverify", "P-256", "-signature", "signature", "file")


@pytest.mark.full
def test_two_gigabytes_in_under_200_mb():
    os.truncate("file", 2 << 30)
    # Unlike the resource module's figure, this one leaves out the parent's memory.
    script = (
        "import sys; from pynq_driver.cli import main; status = main(sys.argv[1:]);"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]); sys.exit(status)"
    )
    line = "sign --backend software --key P-256 --out signature file"
    environment = os.environ | {"PYTHONPATH": str(Path(ecc.__file__).parents[1])}
    peak = subprocess.check_output([sys.executable, "-c", script, *line.split()], env=environment)
    print(f"peak: {int(peak)} KiB")
    assert int(peak) * 1024 < 200_000_000
    openssl("dgst", "-prverify", "P-256", "-signature", "signature", "file")
