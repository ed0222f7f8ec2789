"""Password-protected keys, on curves that pyca/cryptography has and lacks."""

from pathlib import Path

import pytest
from asn1crypto import keys

import pynq_driver as ecc
from pynq_driver.crypto.keys.formats import passwords
from tests.programs.toys import GF23
from tests.references.openssl import openssl, openssl_key

SECRET = "pass:s\xe9same"


@pytest.fixture
def quickly(monkeypatch):
    monkeypatch.setattr(passwords, "_ITERATIONS", 10)


@pytest.mark.parametrize("curve", ["SM2", "K-163", "brainpoolP160r1", "X25519"])
def test_openssl_reads_ours(software, quickly, curve):
    key = software.generate_key(curve)
    locked = key.to_pem(password="s\xe9same")
    assert openssl("pkey", "-passin", SECRET, input=locked) == key.to_pem()
    assert software.load_key(locked, "s\xe9same").to_pem() == key.to_pem()
    assert locked != key.to_pem(password="s\xe9same")


def test_the_strength_that_is_written(software):
    key = software.generate_key("P-256")
    locked = key.to_der(password=b"sesame")
    assert openssl("pkey", "-inform", "DER", "-passin", "pass:sesame", input=locked) == key.to_pem()
    scheme = keys.EncryptedPrivateKeyInfo.load(locked)["encryption_algorithm"]
    assert (scheme.kdf_iterations, scheme.kdf_hmac, scheme.key_length) == (600_000, "sha256", 32)


@pytest.mark.parametrize(
    ("curve", "options"),
    [
        ("SM2", "pkcs8 -topk8 -v2 sm4-cbc"),
        ("SM2", "ec -aes192"),
        ("K-163", "pkcs8 -topk8 -scrypt"),
        ("K-163", "ec -des3"),
        ("brainpoolP160r1", "pkcs8 -topk8 -v2 des3 -v2prf hmacWithSHA1"),
        ("brainpoolP160r1", "pkcs8 -topk8 -v2 aes128 -v2prf hmacWithSHA512"),
        ("P-256", "pkcs8 -topk8 -v1 PBE-SHA1-3DES"),
    ],
)
def test_we_read_openssls(software, curve, options):
    plain = openssl_key(curve)
    locked = openssl(*options.split(), "-passout", "pass:sesame", input=plain)
    assert software.load_key(locked, "sesame").to_pem() == plain
    with pytest.raises(ecc.InvalidPassword, match="wrong"):
        software.load_key(locked, "barley")


def test_a_wrong_password_that_leaves_good_padding(software, quickly):
    locked = software.generate_key("P-192").to_der(password="right")
    for guess in range(1000):
        with pytest.raises(ecc.InvalidPassword, match="wrong"):
            software.load_key(locked, str(guess))


def test_a_users_own_curve(software, quickly):
    key = software.private_key(GF23, 7)
    for saved in (key.to_pem(password="x"), key.to_der(format="sec1")):
        assert software.load_key(saved, "x").public_key() == key.public_key()
    assert software.load_key(key.public_key().to_pem()).curve == GF23
    openssl("pkey", "-check", "-passin", "pass:x", input=key.to_pem(password="x"))


def test_a_password_that_utf8_cannot_encode_is_not_altered(software):
    key = software.generate_key("P-192")
    with pytest.raises(ecc.InvalidPassword, match="surrogate"):
        key.to_pem(password="pw\udc80")
    with pytest.raises(ecc.InvalidPassword, match="surrogate"):
        software.load_key(key.to_pem(password="pw?"), "pw\udc80")


@pytest.mark.parametrize("password", ["pw\udc80", "pw?"])
def test_a_key_that_the_first_release_locked_with_such_a_password_opens(software, password):
    locked = (Path(__file__).parents[1] / "promises" / "key-with-altered-password.pem").read_bytes()
    assert software.load_key(locked, password).to_der() == software.private_key("P-256", 7).to_der()


def test_refusals(software, quickly):
    key = software.generate_key("P-192")
    endless = keys.EncryptedPrivateKeyInfo.load(key.to_der(password="x"))
    function = endless["encryption_algorithm"]["parameters"]["key_derivation_func"]
    function["parameters"]["iteration_count"] = 2**31 - 1
    aria = openssl("pkcs8", "-topk8", "-v2", "aria128", "-passout", "pass:x", input=key.to_pem())
    for cause, call in {
        "is empty": lambda: key.to_pem(password=""),
        "not int": lambda: key.to_pem(password=5),
        "needs the format pkcs8": lambda: key.to_pem(format="sec1", password="x"),
        "rounds of hashing": lambda: software.load_key(endless.dump(force=True), "x"),
        "not supported": lambda: software.load_key(aria, "x"),
    }.items():
        with pytest.raises(ecc.InvalidArgument, match=cause):
            call()
