import hashlib

import numpy as np
import pytest
from ecdsa.rfc6979 import generate_k

import pynq_driver as ecc
from pynq_driver.crypto.schemes.columns import split
from pynq_driver.crypto.schemes.dsa import nonces
from pynq_driver.crypto.schemes.hashes import choose_hash

TOY = ecc.Curve(p=23, a=1, b=4, generator=(4, 7), order=29)


@pytest.fixture
def stuck_randomness(monkeypatch):
    """The worst case, which also makes these tests repeatable."""
    monkeypatch.setattr(nonces.os, "urandom", bytes)


def numbers(column, curve):
    return [int.from_bytes(row, "big") for row in split(column, curve.order_bytes)]


def draw(curve, count, *, d=1, z=0, attempt=0):
    digests = z.to_bytes(32, "big") * count
    return numbers(nonces.HedgedNonces(curve, d).draw(count, digests, attempt), curve)


def chi_squared(values, bins):
    counts = np.bincount(values, minlength=bins)
    return ((counts - counts.mean()) ** 2 / counts.mean()).sum()


@pytest.mark.parametrize("name", ["brainpoolP256r1", "P-521"])
@pytest.mark.parametrize("size", [1, 256])
def test_hedged_nonces_are_uniform(stuck_randomness, name, size):
    # Reduction would double the density of the lower half of brainpoolP256r1's range, and a wrong
    # mask would leave part of P-521's empty.
    curve = ecc.get_curve(name)
    drawn = [nonce for block in range(8192 // size) for nonce in draw(curve, size, z=block)]
    assert len(set(drawn)) == 8192
    assert min(drawn) > 0 and max(drawn) < curve.order
    # With 63 degrees of freedom, chance exceeds 132 about once in a million times.
    assert chi_squared([nonce * 64 // curve.order for nonce in drawn], 64) < 132
    for shift in range(0, curve.order.bit_length() - 16, 32):
        assert chi_squared([nonce >> shift & 63 for nonce in drawn], 64) < 132


def test_block_nonces_reach_both_ends_of_the_range(stuck_randomness):
    assert set(draw(TOY, 2000)) == set(range(1, 29))


def test_the_range_check_weighs_every_word():
    curve = ecc.get_curve("P-521")
    order = curve.order
    values = [0, 1, 256, order] + [order + s * 2**bit for bit in range(0, 256, 8) for s in (1, -1)]
    stream = b"".join(value.to_bytes(curve.order_bytes, "big") for value in values)
    usable = numbers(nonces.HedgedNonces(curve, 1)._usable(stream), curve)
    assert usable == [value for value in values if 0 < value < order]


def test_a_second_draw_for_one_block_is_new(stuck_randomness, monkeypatch):
    monkeypatch.setattr(nonces, "_SPARE_CANDIDATES", 0)
    for block in range(20):
        assert len(set(draw(ecc.get_curve("brainpoolP256r1"), 64, z=block))) == 64


def test_nonces_depend_on_the_key_the_digests_their_number_and_the_attempt(stuck_randomness):
    curve, changes = ecc.get_curve("P-256"), [{}, {"d": 2}, {"z": 1}, {"attempt": 1}]
    drawn = [k for count in (1, 2, 8) for change in changes for k in draw(curve, count, **change)]
    assert len(set(drawn)) == 4 * 11


def test_every_hedged_signature_has_a_new_nonce(software):
    key = software.generate_key("P-256")
    made = [key.sign(b"same", format="raw") for _ in range(3)]
    for _ in range(2):
        made += key.sign_many([b"same"] * 3, format="raw")
    assert len({raw[:32] for raw in made}) == 9


@pytest.mark.parametrize("name", ["brainpoolP256r1", "P-521"])
def test_deterministic_retries_follow_rfc_6979(name):
    curve, digest = ecc.get_curve(name), b"\xff" * 32
    ours = nonces.DeterministicNonces(curve, 7, choose_hash("sha256", curve))
    assert [numbers(ours.draw(1, digest, retry), curve) for retry in range(8)] == [
        [generate_k(curve.order, 7, hashlib.sha256, digest, retry)] for retry in range(8)
    ]
