"""Keys, signatures and secrets cross with the openssl command, both ways."""

import pytest

import pynq_driver as ecc
from tests.references.openssl import openssl, openssl_key, openssl_public

MESSAGE = b"a message that both sides sign\n"
# OpenSSL refuses ECDSA and ECDH with an SM2 key.
CROSSING_CURVES = [name for name in ecc.curve_names() if name != "SM2"]


def cross(device, curve, directory):
    ours = device.generate_key(curve)
    their_pem = openssl_key(curve)
    files = {
        "ours": ours.to_pem(),
        "our_public": ours.public_key().to_pem(),
        "theirs": their_pem,
        "signature": ours.sign(MESSAGE),
    }
    for name, contents in files.items():
        (directory / name).write_bytes(contents)
    digest = ("dgst", f"-{ours.curve.default_hash}")

    openssl("pkey", "-check", "-in", directory / "ours")
    checking = ("-verify", directory / "our_public", "-signature", directory / "signature")
    openssl(*digest, *checking, input=MESSAGE)

    their_public = device.load_key(openssl_public(their_pem))
    their_public.verify(openssl(*digest, "-sign", directory / "theirs", input=MESSAGE), MESSAGE)

    pair = ("-inkey", directory / "theirs", "-peerkey", directory / "our_public")
    mode = ("-pkeyopt", f"ecdh_cofactor_mode:{ours.curve.binary:d}")
    assert ours.exchange(their_public) == openssl("pkeyutl", "-derive", *pair, *mode)


@pytest.mark.parametrize("curve", CROSSING_CURVES)
def test_every_curve_in_software(software, curve, tmp_path):
    cross(software, curve, tmp_path)


def test_every_back_end(device, tmp_path):
    cross(device, "P-256", tmp_path)


@pytest.mark.parametrize(
    "curve",
    [
        pytest.param(name, marks=() if name == "P-256" else pytest.mark.full)
        for name in CROSSING_CURVES
        if not ecc.get_curve(name).binary
    ],
)
def test_every_curve_on_rtl(rtl, curve, tmp_path):
    cross(rtl, curve, tmp_path)


@pytest.mark.parametrize("curve", ecc.curve_names())
def test_files_are_written_as_openssl_writes_them(software, curve):
    pkcs8 = openssl_key(curve)
    key = software.load_key(pkcs8)
    assert key.to_pem() == pkcs8
    assert key.to_pem(format="sec1") == openssl("ec", input=pkcs8)
    assert software.load_key(key.to_pem(format="sec1")).to_pem() == pkcs8
    assert key.to_der() == openssl("pkcs8", "-topk8", "-nocrypt", "-outform", "DER", input=pkcs8)
    assert key.to_der(format="sec1") == openssl("ec", "-outform", "DER", input=pkcs8)
    assert key.public_key().to_pem() == openssl_public(pkcs8)
    assert key.public_key().to_der() == openssl_public(pkcs8, "-outform", "DER")
    compressed = openssl(
        "ec", "-pubout", "-outform", "DER", "-conv_form", "compressed", input=pkcs8
    )
    assert compressed.endswith(key.public_key().to_bytes(compressed=True))
    assert software.load_key(compressed) == key.public_key()


@pytest.mark.parametrize("format", ["pkcs8", "sec1"])
def test_a_short_scalar_is_written_at_full_width(software, format):
    der = software.private_key("P-521", 5).to_der(format=format)
    assert b"\x04\x42" + (5).to_bytes(66, "big") in der
    openssl("pkey", "-check", "-inform", "DER", input=der)


# The second has a cofactor, and the third an order longer than its field.
@pytest.mark.parametrize("name", ["prime239v1", "secp128r2", "secp160r1"])
def test_a_curve_that_is_spelled_out(software, name, tmp_path):
    explicit = openssl("ecparam", "-name", name, "-genkey", "-param_enc", "explicit")
    curve = software.load_key(explicit).curve
    key = software.generate_key(curve)
    assert software.load_key(key.to_pem()).public_key() == key.public_key()
    (tmp_path / "public").write_bytes(key.public_key().to_pem())
    for signature in (key.sign(MESSAGE), *key.sign_many([MESSAGE])):
        (tmp_path / "signature").write_bytes(signature)
        checking = ("-verify", tmp_path / "public", "-signature", tmp_path / "signature")
        openssl("dgst", "-sha256", *checking, input=MESSAGE)
