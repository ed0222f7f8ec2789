"""Keys, signatures and ciphertexts in the forms that people have, and advice that works."""

import base64
import json
import os
import re
import stat
from pathlib import Path

import pytest
from jwcrypto import jwk, jws

from tests.references.openssh import ssh_keygen
from tests.references.openssl import openssl, openssl_key, openssl_public

VERIFY = "verify --key key.pem --signature given file"


@pytest.fixture(autouse=True)
def files(command):
    write_key("P-256")
    Path("file").write_bytes(b"message")


def write_key(curve):
    Path("key.pem").write_bytes(openssl_key(curve))


def public_pem():
    return openssl_public(Path("key.pem").read_bytes())


def signature():
    return openssl("dgst", "-sign", "key.pem", "file")


def advised(finished, option):
    return re.findall(rf"{option} \w+", finished.err)[-1]


SPELLINGS = {
    "base64": base64.b64encode,
    "base64 in lines": lambda data: base64.encodebytes(data).replace(b"\n", b"\r\n"),
    "base64 for URLs": lambda data: base64.urlsafe_b64encode(data).rstrip(b"="),
    "base64 from PowerShell": lambda data: (base64.b64encode(data).decode() + "\r\n").encode(
        "utf-16"
    ),
    "hex": lambda data: data.hex().encode() + b"\n",
    "hex with colons": lambda data: data.hex(":").upper().encode("utf-8-sig"),
    "hex with 0x": lambda data: b"0x" + data.hex().encode(),
    "hex from openssl dgst": lambda data: b"EC-SHA2-256(file)= " + data.hex().encode(),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_signature_as_text(command, spelling):
    Path("given").write_bytes(SPELLINGS[spelling](signature()))
    other = "hex" if "base64" in spelling else "base64"
    for options in ("", f"--encoding {other}"):
        refused = command(f"{VERIFY} {options}")
        assert refused.status == 1
        assert command(f"{VERIFY} {advised(refused, '--encoding')}").status == 0


@pytest.mark.parametrize(
    ("curve", "format"), [("P-256", ""), ("X25519", ""), ("SM2", "--format der")]
)
def test_a_ciphertext_as_text_or_with_bytes_after_it(command, curve, format):
    write_key(curve)
    sealed = command(f"encrypt --key key.pem {format} --out - file").out
    decrypt = f"decrypt --key key.pem {format} --out - given"
    for spell in SPELLINGS.values():
        Path("given").write_bytes(spell(sealed))
        refused = command(decrypt)
        assert (refused.status, refused.out) == (2, b"")
        assert command(f"{decrypt} {advised(refused, '--encoding')}").out == b"message"
    Path("given").write_bytes(sealed)
    assert "--encoding binary" in command(f"{decrypt} --encoding base64").err
    for excess in (b"\n", bytes(400)):
        Path("given").write_bytes(sealed + excess)
        assert f"head -c {len(sealed)}" in command(decrypt).err


@pytest.mark.parametrize("format", ["c1c3c2", "c1c2c3"])
def test_a_line_break_after_a_bare_sm2_ciphertext(command, format):
    write_key("SM2")
    sealed = command(f"encrypt --key key.pem --format {format} --out - file").out
    Path("given").write_bytes(sealed + b"\r\n")
    refused = command(f"decrypt --key key.pem --format {format} --out - given")
    assert f"{len(sealed) + 2} bytes, the last a line break" in refused.err


@pytest.mark.parametrize(
    ("encoding", "decode"), [("base64", base64.b64decode), ("hex", base64.binascii.unhexlify)]
)
def test_what_is_written_as_text(command, encoding, decode):
    text = command(f"sign --key key.pem --encoding {encoding} --out - file").out
    Path("given").write_bytes(decode(text.removesuffix(b"\n")))
    openssl("dgst", "-prverify", "key.pem", "-signature", "given", "file")
    Path("file").write_bytes(message := bytes(range(251)) * 10_000)
    assert command(f"encrypt --key key.pem --encoding {encoding} --out text file").status == 0
    Path("sealed").write_bytes(decode(Path("text").read_bytes().strip()))
    assert command("decrypt --key key.pem --out - sealed").out == message
    assert command(f"decrypt --key key.pem --encoding {encoding} --out - text").out == message


def test_text_that_is_not_only_digits_is_refused(command):
    digits = base64.b64encode(signature())
    for text in (b"Signature: " + digits, digits + b"==" + digits, digits[:9] + b"*" + digits[9:]):
        Path("given").write_bytes(text)
        assert "other text" in command(f"{VERIFY} --encoding base64").err


@pytest.mark.parametrize(
    ("curve", "format"), [("P-256", "der"), ("P-521", "der"), ("P-256", "raw")]
)
def test_bytes_after_a_signature(command, curve, format):
    write_key(curve)
    good = command(f"sign --key key.pem --format {format} --out - file").out
    for excess in (b"\n", b"\r\n", bytes(30)):
        Path("given").write_bytes(good + excess)
        refused = command(f"{VERIFY} --format {format}")
        said = f"head -c {len(good)}" if format == "der" else f"has {len(good + excess)} bytes"
        assert refused.status == 1 and said in refused.err


def test_openssls_default_hash_on_p384(command):
    write_key("P-384")
    Path("given").write_bytes(signature())
    refused = command(VERIFY)
    assert refused.status == 1 and re.search("with sha384.*--hash.*sha256", refused.err)
    assert command(f"{VERIFY} --hash sha256").status == 0


def test_bare_points_and_scalars(command, software):
    key = software.load_key(Path("key.pem").read_bytes())
    point, scalar = key.public_key().to_bytes(), key.to_der(format="sec1")[7:39]
    compressed = key.public_key().to_bytes(compressed=True)
    for bare in (point, point[1:], compressed, scalar):
        for spelled in (bare, bare.hex().encode() + b"\n", base64.b64encode(bare)):
            Path("bare").write_bytes(spelled)
            refused = command("pubkey --key bare")
            assert refused.status == 2 and re.search("bare.*--curve", refused.err)
            assert command("pubkey --key bare --curve P-256").out == public_pem()
    assert command("convert --key bare --curve P-256 --out -").out == Path("key.pem").read_bytes()
    assert "scalar has 48 bytes" in command("pubkey --key bare --curve P-384").err
    assert "not on P-384" in command("pubkey --key key.pem --curve P-384").err
    Path("peer").write_bytes(point[1:])
    secret = command("ecdh --key key.pem --peer key.pem").out
    assert command("ecdh --key bare --curve P-256 --peer peer").out == secret
    Path("bare").write_bytes(key.to_der()[:32])
    assert command("pubkey --key bare --curve P-256").status == 2


def test_a_bare_x25519_key_is_not_guessed(command):
    write_key("X25519")
    Path("private").write_bytes(openssl("pkey", "-in", "key.pem", "-outform", "DER")[-32:])
    Path("public").write_bytes(
        openssl("pkey", "-in", "key.pem", "-pubout", "-outform", "DER")[-32:]
    )
    for half in ("private", "public"):
        assert "--bare" in command(f"pubkey --key {half} --curve X25519").err
        assert command(f"pubkey --key {half} --curve X25519 --bare {half}").out == public_pem()
    assert command("encrypt --key key.pem --out sealed file").status == 0
    assert command("decrypt --key private --curve X25519 --out - sealed").out == b"message"


def test_openssh_keys_from_the_commands(command):
    Path("password").write_text("sesame\n")
    assert command("keygen --format openssh --password-file password --out id").status == 0
    line = command("pubkey --key id --password-file password --format openssh").out
    assert ssh_keygen("-y", "-P", "sesame", "-f", "id").split() == line.split()
    assert command("convert --key key.pem --format openssh --out plain").status == 0
    assert stat.S_IMODE(Path("plain").stat().st_mode) == 0o600
    assert ssh_keygen("-e", "-m", "PKCS8", "-f", "plain") == public_pem()


def test_jwks_from_the_commands(command):
    assert command("keygen --format jwk --out key.jwk").status == 0
    public = jwk.JWK.from_json(command("pubkey --key key.jwk --format jwk").out)
    assert not public.has_private
    token = jws.JWS(b"claims")
    token.add_signature(jwk.JWK.from_json(Path("key.jwk").read_text()), protected={"alg": "ES256"})
    token.verify(public)
    signed, _, digits = token.serialize(compact=True).rpartition(".")
    Path("file").write_text(signed)
    Path("given").write_text(digits)
    verify = "verify --key key.jwk --format raw --encoding base64 --signature given file"
    assert command(verify).status == 0
    assert "JWK cannot" in command("keygen --format jwk --password-file file --out new").err


@pytest.mark.parametrize("curve", ["P-256", "X25519", "Ed25519"])
def test_a_jwk_whose_halves_differ_is_refused(command, curve):
    one, other = (
        json.loads(command(f"keygen --curve {curve} --format jwk --out -").out) for _ in "ab"
    )
    Path("key.jwk").write_text(json.dumps(one | {"d": other["d"]}))
    assert "does not belong" in command("pubkey --key key.jwk").err


@pytest.mark.parametrize("curve", ["K-163", "B-233", "P-256", "X25519"])
def test_plain_ecdh_is_openssls_default(command, curve):
    write_key(curve)
    Path("peer").write_bytes(openssl_public(openssl_key(curve)))
    theirs = openssl("pkeyutl", "-derive", "-inkey", "key.pem", "-peerkey", "peer").hex()
    assert command("ecdh --key key.pem --peer peer --no-cofactor").out.decode().strip() == theirs
    usual = command("ecdh --key key.pem --peer peer").out.decode().strip()
    assert (usual == theirs) == (curve[0] not in "KB")


def test_ed25519_crosses_with_openssl(command):
    assert command("keygen --curve Ed25519 --force --out key.pem").status == 0
    assert command("pubkey --key key.pem").out == public_pem()
    theirs = openssl("pkeyutl", "-sign", "-rawin", "-inkey", "key.pem", "-in", "file")
    assert command("sign --key key.pem --out - file", "model").out == theirs
    for given, options, status, said in (
        (theirs, "", 0, ""),
        (theirs[::-1], "", 1, "invalid signature"),
        (theirs + b"\n", "", 1, "line break"),
        (base64.b64encode(theirs), "", 1, "--encoding base64"),
        (base64.b64encode(theirs), "--encoding base64", 0, ""),
        (theirs, "--digest", 2, "leave out --digest"),
        (theirs, "--hash sha256", 2, "SHA-512"),
    ):
        Path("given").write_bytes(given)
        finished = command(f"{VERIFY} {options}")
        assert finished.status == status and said in finished.err


def test_an_ed25519_key_of_ssh_keygen(command):
    ssh_keygen("-q", "-t", "ed25519", "-N", "", "-f", "id")
    assert command("sign --key id --out given file").status == 0
    assert command("verify --key id.pub --signature given file").status == 0
    assert (
        command("pubkey --key id --format openssh").out.split()
        == Path("id.pub").read_bytes().split()[:2]
    )
    for line, said in (
        ("ecdh --key id --peer id.pub", "no key exchange"),
        ("encrypt --key id.pub --out new file", "no encryption"),
        ("ecdh --key key.pem --peer id.pub", "Ed25519"),
    ):
        finished = command(line)
        assert finished.status == 2 and said in finished.err
    os.truncate("file", (128 << 20) + 1)
    assert "limit of 128 MiB" in command("sign --key id --out new file").err
