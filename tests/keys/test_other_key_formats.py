"""OpenSSH keys, JWKs, PKCS#12, PKCS#7 and requests, crossed with the tools that write them."""

import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from asn1crypto import pem, pkcs12
from jwcrypto.jwk import JWK

import pynq_driver as ecc
from pynq_driver.crypto.keys.formats import writing
from pynq_driver.crypto.keys.formats.jwk import write_jwk
from pynq_driver.crypto.keys.formats.openssh import write_openssh
from pynq_driver.crypto.keys.formats.reading import read_key
from pynq_driver.crypto.keys.formats.stored import StoredEd25519, StoredKey
from tests.references.openssh import ssh_keygen
from tests.references.openssl import openssl, openssl_key, openssl_public

LEGACY = ("-provider", "default", "-provider", "legacy")
SSH_TYPES = ["ecdsa -b 256", "ecdsa -b 384", "ecdsa -b 521", "ed25519"]


@pytest.fixture(autouse=True)
def in_a_scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(name, password=None):
    return read_key(Path(name).read_bytes(), password)


def public_half(stored):
    secret = {StoredKey: "d", StoredEd25519: "seed"}.get(type(stored), "scalar")
    return replace(stored, **{secret: None})


def refusal(data, password=None):
    with pytest.raises(ecc.InvalidKey) as caught:
        read_key(data, password)
    assert caught.value.__context__ is None or caught.value.__suppress_context__
    return str(caught.value)


def follow(message, *more, **names):
    """Run the command that a message advises."""
    words = re.search("`(.*)`", message)[1].split()
    subprocess.run([*(names.get(word, word) for word in words), *more], check=True)


def ssh_key(options="ecdsa", password=""):
    ssh_keygen("-q", "-a", 1, "-N", password, "-f", "id", "-t", *options.split())
    return Path("id").read_bytes()


@pytest.mark.parametrize("type", SSH_TYPES)
def test_openssh_keys_cross_with_ssh_keygen(type):
    private = read_key(ssh_key(type), None)
    line = Path("id.pub").read_bytes()
    assert read("id.pub") == public_half(private) != private
    assert write_openssh(public_half(private)).split() == line.split()[:2]
    Path("id").write_bytes(write_openssh(private))
    signature = ssh_keygen("-Y", "sign", "-f", "id", "-n", "test", input=b"message")
    Path("signature").write_bytes(signature)
    Path("signers").write_bytes(b"me " + line)
    verify = ("-Y", "verify", "-f", "signers", "-I", "me", "-n", "test", "-s", "signature")
    ssh_keygen(*verify, input=b"message")


def test_an_openssh_key_means_what_its_pkcs8_does():
    private = read_key(ssh_key(), None)
    ssh_keygen("-p", "-N", "", "-m", "PKCS8", "-f", "id")
    assert b"BEGIN PRIVATE KEY" in Path("id").read_bytes() and read("id") == private


def test_openssh_public_keys_wherever_they_stand():
    public = public_half(read_key(ssh_key(), None))
    line = Path("id.pub").read_text()
    ssh_keygen("-q", "-s", "id", "-I", "me", "id.pub")
    headers = 'Subject: me\nComment: "a long \\\none"\nComment:'
    for text in (
        f'# mine\ncommand="ls -l",no-pty {line}',
        f"host.example,192.0.2.1 {line}".encode("utf-16"),
        json.dumps({"key": line}),
        Path("id-cert.pub").read_text(),
        ssh_keygen("-e", "-f", "id.pub").decode().replace("Comment:", headers),
        line.split()[1],
    ):
        assert read_key(text, None) == public
    assert "whole OpenSSH key" in refusal(line[:100] + "\n" + line[100:])


@pytest.mark.parametrize("options", ["ecdsa", "ed25519 -Z aes256-gcm@openssh.com"])
def test_openssh_passwords(options):
    locked = ssh_key(options, "s\xe9same")
    assert public_half(read_key(locked, "s\xe9same")) == read("id.pub")
    assert "no password" in refusal(locked) and "wrong" in refusal(locked, "barley")
    Path("id").write_bytes(write_openssh(read_key(locked, "s\xe9same"), "barley"))
    assert read_key(ssh_keygen("-y", "-P", "barley", "-f", "id"), None) == read("id.pub")


def test_the_advice_on_an_openssh_cipher_works():
    message = refusal(ssh_key("ecdsa -Z chacha20-poly1305@openssh.com", "sesame"), "sesame")
    assert "chacha20" in message
    follow(message, "-a", "1", "-P", "sesame", "-N", "sesame", COPY="id")
    assert public_half(read("id", "sesame")) == read("id.pub")


def test_too_many_rounds_of_bcrypt_are_refused():
    blob = pem.unarmor(ssh_key("ecdsa", "sesame"))[2]
    one_round, one_key = (1).to_bytes(4, "big"), (1).to_bytes(4, "big")
    costly = blob.replace(one_round + one_key, (1001).to_bytes(4, "big") + one_key, 1)
    assert "1,000 rounds of bcrypt" in refusal(costly, "sesame")


def test_an_rsa_key_of_openssh_is_named():
    assert "RSA" in refusal(ssh_key("rsa -b 1024", "sesame"))
    assert "RSA" in refusal(Path("id.pub").read_bytes())


@pytest.mark.parametrize(
    "curve", ["P-256", "P-384", "P-521", "secp256k1", "BP-256", "Ed25519", "X25519"]
)
def test_jwks_cross_with_jwcrypto(curve):
    theirs = JWK.generate(kty="OKP" if "25519" in curve else "EC", crv=curve)
    private = read_key(theirs.export_private(), None)
    assert read_key(theirs.export_public(as_dict=True), None) == public_half(private)
    assert read_key(theirs.export_to_pem(), None) == public_half(private)
    assert write_jwk(private) == theirs.export_private(as_dict=True)
    assert write_jwk(public_half(private)) == theirs.export_public(as_dict=True)


def test_a_jwk_has_members_of_full_width():
    curve = ecc.get_curve("P-521")
    jwk = write_jwk(StoredKey(curve, 1, curve.generator))
    assert {len(jwk[name]) for name in "xyd"} == {88}
    assert read_key(JWK(**jwk).export_to_pem(True, None), None).d == 1


def test_jwks_as_people_keep_them():
    jwk = JWK.generate(kty="EC", crv="P-256").export_public(as_dict=True)
    key, text, rsa = read_key(jwk, None), json.dumps(jwk), {"kty": "RSA", "n": "AQAB", "e": "AQAB"}
    for data in (
        json.dumps(jwk, indent=2).replace("\n", "\r\n").encode("utf-16"),
        text.encode("utf-8-sig"),
        {"keys": [rsa, jwk, jwk | {"kid": "again"}]},
        {"key": jwk | {"kty": "EC-HSM", "x": jwk["x"] + "="}},
        f"Here is my key:\n{text}\nBye",
    ):
        assert read_key(data, None) == key
    other = JWK.generate(kty="EC", crv="P-256").export_public(as_dict=True)
    for cause, data in {
        "several different": {"keys": [jwk, other]},
        "RSA": rsa,
        "symmetric": {"kty": "oct", "k": "AAAA"},
        "line 1, column 2": str(jwk),
        "two members": text.replace("{", '{"x": "AA", '),
        "not base64url": jwk | {"y": "a b"},
        "not on P-256": jwk | {"y": other["y"]},
        '"crv"': jwk | {"crv": "P-255"},
        "32 bytes": {"kty": "OKP", "crv": "Ed25519", "x": "AAAA"},
        "too deeply": '{"kty":' * 100_000,
        "more than 4 keys": {"keys": [jwk | {"x": f"AAA{digit}"} for digit in range(5)]},
        "more than 500": {"keys": [rsa] * 501},
    }.items():
        assert cause in refusal(data)


@pytest.mark.parametrize("write", [write_jwk, write_openssh])
def test_a_curve_that_a_format_lacks_is_named(write):
    curve = ecc.get_curve("K-163")
    with pytest.raises(ecc.InvalidCurve, match=r"K-163.*PEM"):
        write(StoredKey(curve, None, curve.generator))


def test_ed25519_files_are_openssls():
    private = openssl("genpkey", "-algorithm", "ED25519")
    public = openssl_public(private)
    assert writing.ed25519_private_file(read_key(private, None).seed).pem == private
    assert writing.ed25519_public_file(read_key(public, None).point).pem == public


def chain(curve="P-256"):
    """Write a key, a request for its certificate, that certificate and its issuer's."""
    Path("key").write_bytes(openssl_key(curve))
    Path("ca.key").write_bytes(openssl_key(curve))
    openssl("req", "-x509", "-key", "ca.key", "-subj", "/CN=ca", "-out", "ca")
    openssl("req", "-new", "-key", "key", "-subj", "/CN=leaf", "-out", "request")
    openssl("x509", "-req", "-in", "request", "-CA", "ca", "-CAkey", "ca.key", "-out", "leaf")
    return read("key")


def exported(options="", password="s\xe9same"):
    files = ("-inkey", "key", "-in", "leaf", "-certfile", "ca", "-passout", f"pass:{password}")
    return openssl("pkcs12", "-export", *files, *options.split())


@pytest.mark.parametrize(
    ("curve", "options"),
    [
        ("P-256", ""),
        ("P-256", "-legacy"),
        ("P-256", "-macalg sha512 -keypbe NONE -certpbe NONE"),
        ("P-256", "-nomac"),
        ("K-163", "-legacy"),
        ("brainpoolP160r1", "-keypbe aes-128-cbc"),
    ],
)
def test_pkcs12(curve, options):
    key, data = chain(curve), exported(options)
    assert read_key(data, "s\xe9same") == key
    assert re.search("PKCS#12.*wrong", refusal(data, "barley"))
    assert re.search("PKCS#12.*no password", refusal(data))


def test_pkcs12_with_the_empty_password_or_without_a_key():
    key = chain()
    assert read_key(exported(password=""), None) == read_key(exported("-legacy", ""), None) == key
    for options in ("-nokeys", "-nokeys -certpbe PBE-SHA1-3DES"):
        assert read_key(exported(options), "s\xe9same") == public_half(key)


@pytest.mark.parametrize("options", ["-keypbe aria-128-cbc", "-legacy -nokeys"])
def test_the_advice_on_a_pkcs12_cipher_works(options):
    key = chain()
    Path("old").write_bytes(exported(options, "sesame"))
    message = refusal(Path("old").read_bytes(), "sesame")
    assert re.search("ARIA|rc2", message)
    follow(message, "-passin", "pass:sesame", "-passout", "pass:barley", FILE="old", NEW="new")
    assert public_half(read("new", "barley")) == public_half(key)


def test_a_costly_or_cut_pkcs12_file_is_refused():
    chain()
    pfx = pkcs12.Pfx.load(data := exported())
    pfx["mac_data"]["iterations"] = 10_000_001
    assert "rounds of hashing" in refusal(pfx.dump(), "s\xe9same")
    assert "whole PKCS#12" in refusal(data[:-1], "s\xe9same")


def test_a_certificate_that_quotes_other_keys_gives_its_own():
    public, line = public_half(chain()), write_openssh(read("ca")).decode().strip()
    quoting = ("-subj", "/CN=leaf", "-addext", f"nsComment={line}", "-outform", "DER")
    assert read_key(openssl("req", "-x509", "-key", "key", *quoting), None) == public


def test_requests_and_bundles():
    public = public_half(chain())
    assert read("request") == public
    assert read_key(openssl("req", "-in", "request", "-outform", "DER"), None) == public
    bundle = ("crl2pkcs7", "-nocrl", "-certfile")
    for first, second, form in (("leaf", "ca", "PEM"), ("ca", "leaf", "DER")):
        data = openssl(*bundle, first, "-certfile", second, "-outform", form)
        assert read_key(data, None) == public
    signing = ("cms", "-sign", "-stream", "-signer", "leaf", "-inkey", "key", "-outform", "DER")
    assert read_key(openssl(*signing, "-certfile", "ca", input=b"text"), None) == public
    assert "holds no key" in refusal(openssl("crl2pkcs7", "-nocrl"))
    shutil.copy("leaf", "first")
    chain()
    assert "several owners" in refusal(openssl(*bundle, "first", "-certfile", "leaf"))


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ("pkcs8 -topk8 -v2 aria128", "ARIA"),
        ("pkcs8 -topk8 -v2 camellia256", "Camellia"),
        ("pkcs8 -topk8 -v1 PBE-SHA1-2DES", "tripledes_2key"),
        ("pkcs8 -topk8 -v2 des", "des"),
        ("ec -camellia128", "CAMELLIA-128-CBC"),
    ],
)
def test_the_advice_on_a_cipher_that_we_lack_works(options, name):
    plain = openssl_key()
    locked = openssl(*options.split(), *LEGACY, "-passout", "pass:sesame", input=plain)
    Path("old").write_bytes(locked)
    message = refusal(locked, "sesame")
    assert name in message and "not supported" in message
    follow(message, "-passin", "pass:sesame", "-passout", "pass:barley", FILE="old", NEW="new")
    assert read("new", "barley") == read_key(plain, None)


def test_sound_keys_of_other_algorithms_are_named():
    rsa = openssl("genrsa", "1024")
    dsa = openssl("dsaparam", "-genkey", "-noout", "1024")
    dh = openssl("genpkey", "-algorithm", "DH", "-pkeyopt", "group:ffdhe2048")
    x448 = openssl("genpkey", "-algorithm", "X448")
    ml_dsa = bytes.fromhex("3034020100300b060960864801650304031104228020") + bytes(32)
    for name, data in [
        ("RSA", openssl("rsa", "-RSAPublicKey_out", input=rsa)),
        ("DSA", openssl("dsa", input=dsa)),
        ("DSA", openssl_public(dsa)),
        ("Diffie-Hellman", dh),
        ("X448", openssl_public(x448)),
        ("ML-DSA", pem.armor("PRIVATE KEY", ml_dsa)),
        ("the algorithm 2.16.840.1.101.3.4.3.99", ml_dsa.replace(b"\3\x11", b"\3\x63")),
    ]:
        assert f"is for {name}" in refusal(data)


def test_a_plain_key_loads_no_other_reader():
    Path("key").write_bytes(openssl_key())
    script = (
        "import sys; from pynq_driver.crypto.keys.formats.reading import read_key; "
        "read_key(open('key', 'rb').read(), None); print(*sys.modules)"
    )
    root = Path(ecc.__file__).parents[1]
    loaded = subprocess.check_output([sys.executable, "-c", script], env={"PYTHONPATH": str(root)})
    assert not re.search(rb"formats\.(jwk|openssh|containers|bare)|asn1crypto\.(cms|x509)", loaded)
