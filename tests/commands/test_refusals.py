"""A refusal says what was wanted and what was seen, and asserts no cause that it cannot know."""

import base64
import re
from pathlib import Path

import pytest

from tests.references.openssh import ssh_keygen
from tests.references.openssl import openssl, openssl_key

ACCUSATION = re.compile("invalid signature|damaged|was altered|cut short|appears|seems")


def armored(label, data=bytes(range(200))):
    return f"-----BEGIN {label}-----\n{base64.encodebytes(data).decode()}-----END {label}-----\n"


@pytest.fixture(autouse=True)
def files(command):
    Path("file").write_bytes(b"message")


def check_says(finished, status, *facts):
    assert finished.status == status and not ACCUSATION.search(finished.err), finished.err
    assert all(fact in finished.err for fact in facts), finished.err


@pytest.mark.parametrize(("kind", "wanted"), [("ed25519", "64 bytes"), ("ecdsa", "DER")])
def test_a_good_signature_of_ssh_keygen(command, kind, wanted):
    ssh_keygen("-q", "-t", kind, "-N", "", "-f", "id")
    ssh_keygen("-Y", "sign", "-n", "file", "-f", "id", "file")
    seen = f"{Path('file.sig').stat().st_size} bytes", "SSH SIGNATURE"
    verify = "verify --key id.pub --signature file.sig file"
    check_says(refused := command(verify), 1, wanted, *seen)
    assert "--encoding" not in refused.err
    check_says(command(f"{verify} --encoding base64"), 1, *seen)


@pytest.mark.parametrize("format", ["der", "raw", "recoverable"])
def test_any_other_signature_gets_the_formats_that_are_read(command, format):
    Path("key.pem").write_bytes(openssl_key())
    verify = f"verify --key key.pem --format {format} --signature given file"
    for given, seen in ((armored("PKCS7").encode(), "PKCS7"), (b"\xd2" * 99, "99 bytes")):
        Path("given").write_bytes(given)
        check_says(command(verify), 1, seen, "DER", "64 bytes", "65 bytes")


@pytest.mark.parametrize(
    ("curve", "format", "wanted"),
    [("P-256", "", "X9.63"), ("X25519", "", "X9.63"), ("SM2", "--format c1c3c2", "SM2")],
)
def test_a_ciphertext_of_another_kind(command, curve, format, wanted):
    Path("key.pem").write_bytes(openssl_key(curve))
    sealed = command(f"encrypt --key key.pem {format} --out - file").out
    for given, seen in (
        (sealed[:-39] + bytes(range(128, 255)), f"{len(sealed) + 88} bytes"),
        (b"\xff" * 5000, "5,000 bytes"),
        (b"\xff" * 9, "9 bytes"),
        (armored("AGE ENCRYPTED FILE").encode(), "AGE ENCRYPTED FILE"),
    ):
        Path("given").write_bytes(given)
        check_says(command(f"decrypt --key key.pem {format} --out - given"), 2, wanted, seen)


@pytest.mark.parametrize("label", ["PGP PRIVATE KEY BLOCK", "TSS2 PRIVATE KEY", "EC PRIVATE KEY"])
def test_a_key_of_another_kind(command, label):
    Path("given").write_text(text := armored(label))
    check_says(refused := command("pubkey --key given"), 2, label, "bytes", "PKCS#8")
    assert text.splitlines()[1][:12] not in refused.err


def test_a_bare_ed25519_key_of_64_bytes(command):
    Path("key.pem").write_bytes(openssl("genpkey", "-algorithm", "ED25519"))
    halves = (openssl("pkey", "-in", "key.pem", "-outform", "DER", *o) for o in ([], ["-pubout"]))
    Path("bare").write_bytes(base64.b64encode(b"".join(half[-32:] for half in halves)))
    assert command("convert --key bare --curve Ed25519 --out -").out == Path("key.pem").read_bytes()
    assert command("sign --key bare --curve Ed25519 --out sig file").status == 0
    assert command("verify --key bare --curve Ed25519 --signature sig file").status == 0
