"""Key files as people have them, and files that hold no usable key."""

import json
import sys
import textwrap

import pytest
from asn1crypto import keys, pem

import pynq_driver as ecc
from tests.references.openssl import openssl, openssl_key, openssl_public


@pytest.fixture(scope="module")
def private():
    return openssl_key()


@pytest.fixture(scope="module")
def rsa():
    return openssl("genpkey", "-algorithm", "RSA", "-pkeyopt", "rsa_keygen_bits:1024")


def certificate(private, directory):
    (directory / "signer").write_bytes(private)
    return openssl("req", "-x509", "-key", directory / "signer", "-subj", "/CN=test")


def sec1(private):
    return keys.ECPrivateKey.load(openssl("ec", "-outform", "DER", input=private))


def without(structure, field):
    del structure[field]
    return structure.dump(force=True)


def body(text):
    return "".join(text.splitlines()[1:-1])


PASTINGS = {
    "str": lambda text: text,
    "BOM": lambda text: text.encode("utf-8-sig"),
    "BOM in a str": lambda text: "\ufeff" + text,
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16 without BOM": lambda text: text.encode("utf-16-be"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "indented": lambda text: textwrap.indent(text, " \t"),
    "quoted in a mail": lambda text: textwrap.indent(text, "> "),
    "blank lines": lambda text: text.replace("\n", "\n\n"),
    "on one line": lambda text: text.replace("\n", " "),
    "without line breaks": lambda text: text.replace("\n", ""),
    "in JSON": lambda text: json.dumps({"key": text}).replace("/", r"\/"),
    "text around it": lambda text: f"Bag Attributes\n  name: caf\xe9\n{text}Bye".encode("latin-1"),
    "long dashes": lambda text: text.replace("-----", "\u2014\u2013"),
    "another label": lambda text: text.replace("PRIVATE", "PUBLIC").replace("N P", "N ECDSA P"),
    "labels that differ": lambda text: text.replace("END P", "END EC P"),
    "no END line": lambda text: text[: text.index("-----END")],
    "no padding": lambda text: text.replace("=", ""),
    "bare base64": body,
    "hex": lambda text: pem.unarmor(text.encode())[2].hex(" "),
    "DER and a newline": lambda text: pem.unarmor(text.encode())[2] + b"\n",
    "memoryview": lambda text: memoryview(text.encode()),
    "twice": lambda text: text * 2,
}


@pytest.mark.parametrize("pasting", PASTINGS)
def test_pasted_keys(software, private, pasting):
    for original in (private, openssl_public(private)):
        assert software.load_key(PASTINGS[pasting](original.decode())).to_pem() == original


@pytest.mark.parametrize(
    "options",
    [
        "ec",
        "ec -outform DER",
        "ec -text",
        "ec -no_public",
        "ec -param_enc explicit",
        "ec -param_enc explicit -conv_form compressed",
        "ec -conv_form hybrid",
        "pkey -text",
        "pkey -ec_param_enc explicit",
        "pkcs8 -topk8 -nocrypt -outform DER",
    ],
)
def test_each_form_that_openssl_saves(software, private, options):
    assert software.load_key(openssl(*options.split(), input=private)).to_pem() == private


def test_the_curve_in_a_block_of_its_own(software, private):
    bare = pem.armor("EC PRIVATE KEY", without(sec1(private), "parameters"))
    assert software.load_key(openssl("ecparam", "-name", "prime256v1") + bare).to_pem() == private
    with pytest.raises(ecc.InvalidCurve, match="which curve"):
        software.load_key(bare)


@pytest.mark.parametrize("length", [2, 31, 33, 40])
def test_scalars_of_unusual_length(software, length):
    curve = bytes.fromhex("a00a06082a8648ce3d030107")
    fields = b"\x02\x01\x01\x04" + bytes([length]) + (0x8001).to_bytes(length, "big") + curve
    key = software.load_key(b"\x30" + bytes([len(fields)]) + fields)
    assert key.public_key() == software.private_key("P-256", 0x8001).public_key()


def test_certificates_and_bundles(software, private, rsa, tmp_path):
    leaf, issuer = certificate(private, tmp_path), certificate(openssl_key(), tmp_path)
    for data in (leaf, leaf + issuer, openssl("x509", "-outform", "DER", input=leaf)):
        assert software.load_key(data).to_pem() == openssl_public(private)
    for data in (leaf + private, openssl_public(private) + private, rsa + private):
        assert software.load_key(data).to_pem() == private
    for data in (certificate(rsa, tmp_path) + issuer, rsa + issuer):
        with pytest.raises(ecc.InvalidKey, match="RSA"):
            software.load_key(data)
    with pytest.raises(ecc.InvalidKey, match="found no key"):
        software.load_key(leaf + private[:100])


@pytest.mark.parametrize("options", ["pkcs8 -topk8", "pkcs8 -topk8 -outform DER", "ec -aes128"])
def test_passwords(software, private, options):
    locked = openssl(*options.split(), "-passout", "pass:s\xe9same", input=private)
    assert software.load_key(locked, password="s\xe9same").to_pem() == private
    assert software.load_key(locked, "s\xe9same".encode()).to_pem() == private
    with pytest.raises(ecc.InvalidPassword, match="no password"):
        software.load_key(locked)
    with pytest.raises(ecc.InvalidPassword, match="wrong") as caught:
        software.load_key(locked, password="barley")
    assert caught.value.__context__ is None


def test_a_pasted_key_with_traditional_encryption(software, private):
    locked = openssl("ec", "-aes256", "-passout", "pass:sesame", input=private).decode()
    for pasting in ("CRLF", "indented", "in JSON", "on one line"):
        assert software.load_key(PASTINGS[pasting](locked), "sesame").to_pem() == private


def test_a_needless_password_is_ignored(software, private):
    assert software.load_key(private, password=b"unused").to_pem() == private


def test_an_encrypted_key_without_cryptography(software, private, monkeypatch):
    locked = openssl("pkcs8", "-topk8", "-passout", "pass:sesame", input=private)
    monkeypatch.setitem(sys.modules, "cryptography.exceptions", None)
    with pytest.raises(ecc.InvalidKey, match="install the cryptography"):
        software.load_key(locked, "sesame")


def with_field(private, field, value):
    key = sec1(private)
    key[field] = value
    return key.dump(force=True)


def off_the_curve(private):
    der = openssl_public(private, "-outform", "DER")
    return der[:-1] + bytes([der[-1] ^ 1])


REFUSALS = {
    "empty": lambda _: b" \n",
    "larger than 1 MB": lambda private: private + bytes(1 << 20),
    "500 PEM blocks": lambda _: b"".join(pem.armor("X", b"%d" % n) for n in range(501)),
    "found no key": lambda private: pem.unarmor(private)[2][:-1],
    "PEM label PRIVATE KEY": lambda private: private[:90] + b"*" + private[91:],
    "12 bytes of text": lambda _: "keys/key.pem",
    "not from NoneType": lambda _: None,
    "parameters, but no key": lambda _: openssl("ecparam", "-name", "prime256v1"),
    "several different keys": lambda private: private + openssl_key(),
    "does not belong": lambda private: with_field(private, "private_key", 12345),
    "must lie in": lambda private: with_field(private, "private_key", 2**256 - 1),
    "not on P-256": off_the_curve,
    "ED448": lambda _: openssl("genpkey", "-algorithm", "ED448"),
    "sect239k1": lambda _: openssl_key("sect239k1"),
    "JSON Web Key": lambda _: '{"kty": "EC", "crv": "P-256"}',
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_refusals_name_the_cause_and_nothing_else(software, private, cause):
    with pytest.raises(ecc.InvalidKey, match=cause) as caught:
        software.load_key(REFUSALS[cause](private))
    assert caught.value.__context__ is None


@pytest.mark.parametrize(
    "options", ["pkey", "pkey -pubout", "rsa -traditional", "rsa -RSAPublicKey_out"]
)
def test_rsa_keys_are_named(software, rsa, options):
    with pytest.raises(ecc.InvalidKey, match="RSA"):
        software.load_key(openssl(*options.split(), input=rsa))
