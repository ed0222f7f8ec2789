"""Ed25519 keys that must not load, by every way in, and the private key of 64 bytes."""

import base64

import pytest
from cryptography.hazmat.primitives.asymmetric import ed25519 as pyca
from ecdsa import eddsa, ellipticcurve

import pynq_driver as ecc
from pynq_driver.crypto.formulas.edwards import ORDER, PRIME
from pynq_driver.crypto.keys.formats.writing import ed25519_private_file, ed25519_public_file

SEED = bytes(range(32))
THEIRS = pyca.Ed25519PrivateKey.from_private_bytes(SEED)
PUBLIC = THEIRS.public_key().public_bytes_raw()


def encoded(y):
    return y.to_bytes(32, "little")


def point_of(y):
    """By python-ecdsa, or None if there is none."""
    try:
        return ellipticcurve.PointEdwards.from_bytes(eddsa.curve_ed25519, encoded(y))
    except ellipticcurve.MalformedPointError:
        return None


def small_order_ys():
    """The y of each multiple of a point of order 8, found by the addition law."""
    p, d = PRIME, eddsa.curve_ed25519.d()

    def add(first, second):
        (x1, y1), (x2, y2) = first, second
        t = d * x1 * x2 * y1 * y2
        x, y = (x1 * y2 + x2 * y1) * pow(1 + t, -1, p), (y1 * y2 + x1 * x2) * pow(1 - t, -1, p)
        return x % p, y % p

    start, torsion = (point_of(3).x(), 3), (0, 1)
    for bit in f"{ORDER:b}":
        torsion = add(torsion, torsion)
        torsion = add(torsion, start) if bit == "1" else torsion
    multiples = [torsion]
    while multiples[-1] != (0, 1):
        multiples.append(add(multiples[-1], torsion))
    assert len(multiples) == 8
    return {y for _, y in multiples}


def jwk(public, **members):
    members = {"x": public} | members
    spelled = {name: base64.urlsafe_b64encode(value).decode() for name, value in members.items()}
    return {"kty": "OKP", "crv": "Ed25519"} | spelled


WAYS_IN = {
    "bytes": lambda device, public: device.public_key("Ed25519", public),
    "PEM": lambda device, public: device.load_key(ed25519_public_file(public).pem),
    "JWK": lambda device, public: device.load_key(jwk(public)),
    "OpenSSH": lambda device, public: device.load_key(
        b"ssh-ed25519 " + base64.b64encode(b"\0\0\0\x0bssh-ed25519\0\0\0\x20" + public)
    ),
    "cryptography": lambda device, public: device.from_cryptography(
        pyca.Ed25519PublicKey.from_public_bytes(public)
    ),
}
WEAK = [
    encoded(y | sign << 255)
    for y in (*sorted(small_order_ys()), PRIME, PRIME + 1, PRIME + 3, 2)
    for sign in (0, 1)
]


@pytest.mark.parametrize("way", WAYS_IN)
def test_a_weak_key_does_not_load(software, way):
    assert WAYS_IN[way](software, PUBLIC).to_bytes() == PUBLIC
    for public in WEAK:
        with pytest.raises(ecc.InvalidKey):
            WAYS_IN[way](software, public)


def test_nor_does_a_batch_take_one(software):
    made_up = [encoded(1) + encoded(0)] * len(WEAK)
    with pytest.raises(ecc.BatchError) as caught:
        software.verify_many("Ed25519", WEAK, made_up, [b""] * len(WEAK))
    assert [type(error) for error in caught.value.errors.values()] == [ecc.InvalidKey] * len(WEAK)


def test_just_the_points_of_the_curve_load(software):
    for y in range(2, 40):
        if point_of(y) is None:
            with pytest.raises(ecc.InvalidKey, match="no point"):
                software.public_key("Ed25519", encoded(y))
        else:
            software.public_key("Ed25519", encoded(y))


@pytest.mark.parametrize(
    "load",
    [
        lambda device, both: device.private_key("Ed25519", both),
        lambda device, both: device.load_key(jwk(PUBLIC, d=both)),
        lambda device, both: device.load_key(ed25519_private_file(both).pem),
    ],
)
def test_a_private_key_with_its_public_key_behind_it(software, load):
    key = load(software, SEED + PUBLIC)
    assert key.sign(b"a") == THEIRS.sign(b"a") and key.to_der() == ed25519_private_file(SEED).der
    for wrong in (PUBLIC + SEED, SEED + PUBLIC[::-1]):
        with pytest.raises(ecc.InvalidKey, match="second half"):
            load(software, wrong)
