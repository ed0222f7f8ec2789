"""On the RTL, a call's cycles are the same for extreme and for random keys and nonces."""

import random

import numpy as np
import pytest

import pynq_driver as ecc
from tests.conftest import opened_device
from tests.inside import fix_nonce
from tests.trust.cores import TRUSTED, skip_unless_served

FULL = pytest.mark.full
OTHER_CURVES = ["P-192", "P-224", "P-384", "P-521", "secp256k1", "brainpoolP256r1"]
CURVES = ["P-256", "SM2", *(pytest.param(name, marks=FULL) for name in OTHER_CURVES)]
JOBS = 6


def scalars(order):
    """The ends of the range, the lowest and highest weight, a short one and random ones."""
    draw, top = random.Random(order), 1 << order.bit_length() - 1
    ends = [1, 2, order - 1, order - 2]
    return [*ends, top, top - 1, draw.getrandbits(32), *(draw.randrange(1, order) for _ in "ab")]


def assert_equal_cycles(rtl, call, secrets):
    cycles = []
    for secret in secrets:
        call(secret)
        assert rtl.last_run.backend == "rtl"
        cycles.append(rtl.last_run.cycles)
    assert cycles == [cycles[0]] * len(secrets) and cycles[0] > 1000


@pytest.fixture(scope="module", params=TRUSTED)
def rtl(request):
    yield from opened_device("rtl", request.param)


@pytest.fixture(params=CURVES)
def curve(request, rtl):
    skip_unless_served(rtl, request.param)
    return ecc.get_curve(request.param)


@pytest.mark.parametrize("jobs", [1, JOBS])
def test_signing(rtl, openssl_software, monkeypatch, curve, jobs):
    nonces = scalars(curve.order)
    # SM2 divides by d + 1.
    keys = [d for d in nonces if not (curve.sm2 and d == curve.order - 1)]
    keys = [rtl.private_key(curve, d) for d in keys]
    digest = bytes(range(32))

    def sign(index):
        key, k = keys[index % len(keys)], nonces[index * 4 % len(nonces)]
        fix_nonce(monkeypatch, k)
        if jobs == 1:
            raw = key.sign_digest(digest, format="raw")
        else:
            raw = key.sign_array(np.tile(np.frombuffer(digest, np.uint8), (jobs, 1)))[-1].tobytes()
        x, _ = openssl_software.private_key(curve, k).public_key().point
        r = (x + curve.sm2 * int.from_bytes(digest, "big")) % curve.order
        assert int.from_bytes(raw[: curve.order_bytes], "big") == r

    assert_equal_cycles(rtl, sign, range(len(nonces)))


def test_public_points(rtl, curve):
    assert_equal_cycles(rtl, lambda d: rtl.private_key(curve, d).public_key(), scalars(curve.order))


@pytest.mark.parametrize("jobs", [1, JOBS])
@pytest.mark.parametrize(
    "name", ["P-256", *(pytest.param(n, marks=FULL) for n in ["SM2", *OTHER_CURVES])]
)
def test_exchanges(rtl, name, jobs):
    skip_unless_served(rtl, name)
    curve = ecc.get_curve(name)
    peer = rtl.private_key(curve, 12345).public_key()

    def exchange(d):
        key = rtl.private_key(curve, d)
        return key.exchange(peer) if jobs == 1 else key.exchange_many([peer] * jobs)

    assert_equal_cycles(rtl, exchange, scalars(curve.order))


def test_multiplications(rtl, curve):
    """Also those that give infinity. On SM2, encryption and the key exchange are made of these."""
    multiples = [*scalars(curve.order), 0, curve.order]
    assert_equal_cycles(rtl, lambda k: rtl.multiply(curve, k, curve.generator), multiples)


@FULL
def test_sm2_decryption(rtl, software):
    def decrypt(d):
        ciphertext = software.private_key("SM2", d).public_key().encrypt(b"text", format="der")
        assert rtl.private_key("SM2", d).decrypt(ciphertext, format="der") == b"text"

    assert_equal_cycles(rtl, decrypt, scalars(ecc.get_curve("SM2").order))


@pytest.mark.parametrize("jobs", [1, 2, pytest.param(JOBS, marks=FULL)])
def test_x25519(rtl, jobs):
    """Clamping leaves 251 bits to choose."""
    free = [0, 1, 2**251 - 1, 2**250, 2**32 - 5, random.Random(0).getrandbits(251)]
    peer = (9).to_bytes(32, "little")

    def exchange(bits):
        key = rtl.private_key("X25519", (8 * bits).to_bytes(32, "little"))
        return key.exchange(peer) if jobs == 1 else key.exchange_many([peer] * jobs)

    assert_equal_cycles(rtl, exchange, free)


def test_the_same_measure_sees_a_variable_time_method(rtl):
    def multiply(k):
        rtl.multiply("P-256", k, ecc.get_curve("P-256").generator, method="binary-lr")

    with pytest.raises(AssertionError):
        assert_equal_cycles(rtl, multiply, [0b10001, 0b11111])
