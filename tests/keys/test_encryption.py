"""ECIES against the openssl command's primitives, and EC-ElGamal against the textbook."""

import sys

import pytest

import pynq_driver as ecc
from tests.programs.toys import GF23, multiples, textbook_sum
from tests.references.openssl import openssl, openssl_key, openssl_public

MESSAGE = b"\0\0 a message of more than one block, with zeros at both ends \0"


def sec1_keys(directory, public_der, ephemeral, binary):
    """The cipher's key and the MAC's, from the private key in the directory."""
    (directory / "peer").write_bytes(public_der)
    files = ("-inkey", directory / "key", "-peerkey", directory / "peer", "-peerform", "DER")
    shared = openssl("pkeyutl", "-derive", *files, *("-pkeyopt", "ecdh_cofactor_mode:1") * binary)
    options = ("digest:SHA256", f"hexsecret:{shared.hex()}", f"hexinfo:{ephemeral.hex()}")
    flags = [word for option in options for word in ("-kdfopt", option)]
    both = openssl("kdf", "-keylen", 64, "-binary", *flags, "X963KDF").hex()
    return both[:64], both[64:]


def sec1_seal(keys, message):
    body = openssl("enc", "-aes-256-ctr", "-K", keys[0], "-iv", "00" * 16, input=message)
    mac = ("mac", "-digest", "SHA256", "-macopt", f"hexkey:{keys[1]}", "-binary", "HMAC")
    return body + openssl(*mac, input=body)


@pytest.mark.parametrize(
    ("backend", "curve"),
    [
        ("rtl", "P-256"),
        ("rtl", "X25519"),
        ("openssl_software", "P-521"),
        ("software", "K-163"),
    ],
)
def test_ecies_is_sec_1(request, backend, curve, tmp_path):
    device, binary = request.getfixturevalue(backend), curve == "K-163"
    pem = openssl_key(curve)
    (tmp_path / "key").write_bytes(pem)
    theirs = device.load_key(openssl_public(pem))
    point = theirs.to_bytes()

    sealed = theirs.encrypt(MESSAGE)
    ephemeral = sealed[: len(point)]
    keys = sec1_keys(tmp_path, device.public_key(curve, ephemeral).to_der(), ephemeral, binary)
    assert sealed == ephemeral + sec1_seal(keys, MESSAGE)

    ours = device.generate_key(curve)
    sent = point if curve == "X25519" else theirs.to_bytes(compressed=True)
    keys = sec1_keys(tmp_path, ours.public_key().to_der(), sent, binary)
    assert ours.decrypt(sent + sec1_seal(keys, MESSAGE)) == MESSAGE


@pytest.mark.parametrize("curve", ["P-256", "X25519"])
def test_ecies_gives_nothing_of_an_altered_ciphertext(openssl_software, curve):
    key = openssl_software.generate_key(curve)
    assert key.decrypt(key.public_key().encrypt(b"")) == b""
    good = key.public_key().encrypt(bytearray(b"text"))
    assert key.decrypt(memoryview(good)) == b"text" and good != key.public_key().encrypt(b"text")
    flipped = [
        good[:at] + bytes([good[at] ^ bit]) + good[at + 1 :]
        for at in range(len(good))
        for bit in (2, 3, 128)
    ]
    strangers = [
        openssl_software.generate_key(other).public_key().encrypt(b"text")
        for other in (curve, "P-384")
    ]
    for bad in (*flipped, *strangers, *(good[:end] for end in range(len(good))), bytes(len(good))):
        with pytest.raises(ecc.InvalidCiphertext):
            key.decrypt(bad)


def test_ecies_refusals(software, monkeypatch):
    public = software.generate_key("P-192").public_key()
    with pytest.raises(ecc.InvalidArgument, match="belongs to SM2"):
        public.encrypt(b"", format="der")
    with pytest.raises(ecc.InvalidArgument, match="not str"):
        public.encrypt("text")
    monkeypatch.setitem(sys.modules, "cryptography.exceptions", None)
    with pytest.raises(ecc.InvalidArgument, match="install the cryptography"):
        public.encrypt(b"")


def test_elgamal_with_every_nonce(model):
    scheme, key = ecc.ElGamal(GF23, tries=2), model.private_key(GF23, 5)
    table, point = multiples(23, 1, GF23.generator, 29), (13, 11)
    pairs = [scheme.encrypt_point(key.public_key(), point, k=k) for k in range(1, 29)]
    assert pairs == [
        (table[k], textbook_sum(23, 1, point, table[5 * k % 29])) for k in range(1, 29)
    ]
    assert None in (second for _, second in pairs)
    assert {scheme.decrypt_point(key, pair) for pair in pairs} == {point}
    with pytest.raises(ecc.InvalidCiphertext, match="infinity"):
        scheme.decrypt_point(key, (table[1], table[5]))


@pytest.mark.parametrize(
    ("backend", "curve"), [("rtl", "P-256"), ("software", "P-224"), ("software", "K-163")]
)
def test_elgamal_messages(request, backend, curve):
    scheme, key = ecc.ElGamal(curve), request.getfixturevalue(backend).generate_key(curve)
    for message in (b"", MESSAGE, b"\xff" * 31):
        assert scheme.decrypt(key, scheme.encrypt(key.public_key(), message)) == message
    for number in (0, 1, 2**150):
        x, _ = point = scheme.to_point(number)
        assert key.curve.contains(point) and x >> 8 == scheme.to_number(point) == number


def test_elgamal_refusals(software):
    scheme, key = ecc.ElGamal(GF23, tries=2), software.private_key(GF23, 5)
    public = key.public_key()
    for cause, call in {
        "tries must be": lambda: ecc.ElGamal(GF23),
        "0 to 10": lambda: scheme.to_point(11),
        "none of": lambda: scheme.to_point(1),
        "holds no byte": lambda: scheme.encrypt(public, b"x"),
        "k must": lambda: scheme.encrypt_point(public, (4, 7), k=29),
        "PrivateKey is needed": lambda: scheme.decrypt(public, []),
        "not on P-256": lambda: ecc.ElGamal("P-256").encrypt(public, b""),
        "two points": lambda: scheme.decrypt_point(key, ((4, 8), (4, 7))),
        "no message": lambda: scheme.decrypt(key, [scheme.encrypt_point(public, (4, 7))]),
    }.items():
        with pytest.raises(ecc.InvalidArgument, match=cause):
            call()
