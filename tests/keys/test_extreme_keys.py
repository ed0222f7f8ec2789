"""Keys at the ends of their range are written on every curve, as OpenSSL reads them."""

import pytest

import pynq_driver as ecc
from pynq_driver.crypto.keys.formats import writing
from pynq_driver.crypto.keys.formats.reading import read_key
from pynq_driver.crypto.keys.formats.stored import StoredKey
from tests.references.openssl import openssl

# y^2 = x^3 + b through (1, y), by the field's bits: 2^bits - p, y, and order - 2^bits.
LONGER_ORDERS = {
    24: (249, 2, 0x18DB),
    64: (3105, 4, 0x1EA12E02D),
    256: (41559, 20, 0x1E6842F6EBE32BE8EEDAB6E14BE7D1343),
    520: (158553, 6, 0xB8A1950750A318D18A784DD507ED5A62E4DE757D17B28BA4F2A567DA31F1FD06D),
    521: (109135, 8, 0x20017BF5233026E6C9732F22B31B1AEC6C75A06201DBC932211AF50E74913860DB),
}


def curve_with_a_longer_order(bits):
    below, y, above = LONGER_ORDERS[bits]
    p = 2**bits - below
    return ecc.Curve(p=p, a=0, b=(y * y - 1) % p, generator=(1, y), order=2**bits + above)


def ends(curve):
    x, y = curve.generator
    opposite = x, x ^ y if curve.binary else curve.p - y
    return StoredKey(curve, 1, curve.generator), StoredKey(curve, curve.order - 1, opposite)


@pytest.mark.parametrize("format", ["pkcs8", "sec1"])
def test_named_curves(format):
    for name in ecc.curve_names():
        for key in ends(ecc.get_curve(name)):
            file = writing.private_file(key.curve, key.d, key.point, format, None)
            assert read_key(file.der, None) == key
            assert key.d.to_bytes(key.curve.order_bytes, "big") in file.der


@pytest.mark.parametrize("bits", LONGER_ORDERS)
def test_an_order_that_is_longer_than_the_field(software, bits):
    curve = curve_with_a_longer_order(bits)
    assert curve.order.bit_length() == bits + 1
    for end in ends(curve):
        key = software.private_key(curve, end.d)
        for format in ("pkcs8", "sec1"):
            file = key.to_pem(format=format)
            assert read_key(file, None) == end
            assert openssl("pkey", "-check", "-noout", input=file) == b"Key is valid\n"
        assert software.load_key(key.public_key().to_pem()).point == end.point
    key.public_key().verify(key.sign(b"message"), b"message")
