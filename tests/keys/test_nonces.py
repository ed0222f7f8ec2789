import hashlib
from itertools import islice

import numpy as np
import pytest
from ecdsa.rfc6979 import generate_k

import pynq_driver as ecc
from pynq_driver.backends.words import to_words
from pynq_driver.schemes import nonces
from pynq_driver.schemes.hashes import choose_hash

TOY = ecc.Curve(p=23, a=1, b=4, generator=(4, 7), order=29)


@pytest.fixture
def stuck_randomness(monkeypatch):
    """The worst case, which also makes these tests repeatable."""
    monkeypatch.setattr(nonces.secrets, "token_bytes", bytes)


def draw(curve, count, *, d=1, z=0):
    words = -(-curve.order.bit_length() // 32)
    digests = np.full((count, words), z, np.uint32)
    drawn = nonces.block_nonces(curve, to_words([d], words), digests)
    return [int.from_bytes(row.tobytes(), "little") for row in drawn]


def chi_squared(values, bins):
    counts = np.bincount(values, minlength=bins)
    return ((counts - counts.mean()) ** 2 / counts.mean()).sum()


@pytest.mark.parametrize("name", ["brainpoolP256r1", "P-521"])
def test_block_nonces_are_uniform(stuck_randomness, name):
    # Reduction would double the density of the lower half of brainpoolP256r1's range, and a wrong
    # mask would leave part of P-521's empty.
    curve = ecc.get_curve(name)
    drawn = [nonce for block in range(80) for nonce in draw(curve, 256, z=block)]
    assert len(set(drawn)) == 80 * 256
    assert min(drawn) > 0 and max(drawn) < curve.order
    # With 63 degrees of freedom, chance exceeds 132 about once in a million times.
    assert chi_squared([nonce * 64 // curve.order for nonce in drawn], 64) < 132
    for shift in range(0, curve.order.bit_length() - 16, 32):
        assert chi_squared([nonce >> shift & 63 for nonce in drawn], 64) < 132


def test_block_nonces_reach_both_ends_of_the_range(stuck_randomness):
    assert set(draw(TOY, 2000)) == set(range(1, 29))


def test_the_range_check_weighs_every_word():
    order = ecc.get_curve("P-521").order
    values = [0, 1, order] + [
        order + sign * 2**bit for bit in range(0, 521, 16) for sign in (1, -1)
    ]
    rows = to_words(values, 17)
    verdicts = nonces._ScalarRange(order, 17).contains(rows)
    assert verdicts.tolist() == [0 < value < order for value in values]


def test_a_second_draw_for_one_block_is_new(stuck_randomness, monkeypatch):
    monkeypatch.setattr(nonces, "_SPARE_CANDIDATES", 0)
    for block in range(20):
        assert len(set(draw(ecc.get_curve("brainpoolP256r1"), 64, z=block))) == 64


def test_block_nonces_depend_on_the_key_and_the_digests(stuck_randomness):
    curve = ecc.get_curve("P-256")
    assert len({*draw(curve, 8), *draw(curve, 8, d=2), *draw(curve, 8, z=1)}) == 24


def test_every_hedged_signature_has_a_new_nonce(software):
    key = software.generate_key("P-256")
    made = [key.sign(b"same", format="raw") for _ in range(3)]
    for _ in range(2):
        made += key.sign_many([b"same"] * 3, format="raw")
    assert len({raw[:32] for raw in made}) == 9


@pytest.mark.parametrize("name", ["brainpoolP256r1", "P-521"])
def test_hedging_and_retries_follow_rfc_6979(stuck_randomness, name):
    curve, digest = ecc.get_curve(name), b"\xff" * 32
    z = int.from_bytes(digest, "big")
    ours = nonces.rfc6979_nonces(curve, 7, z, choose_hash("sha256", curve), hedged=True)
    assert list(islice(ours, 8)) == [
        generate_k(curve.order, 7, hashlib.sha256, digest, retry, extra_entropy=bytes(32))
        for retry in range(8)
    ]
