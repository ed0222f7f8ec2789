"""Without OpenSSL, software multiplies by fresh random scalars, and inverts only random values."""

from collections import defaultdict

import pytest

import pynq_driver as ecc
from hw.spec.polynomials import Polynomial
from pynq_driver.crypto.formulas.randomness import padding
from pynq_driver.crypto.formulas.slots import CheckedContents
from pynq_driver.crypto.schemes import assisted
from pynq_driver.crypto.schemes.dsa.fabric_routines import signing_in_slot
from pynq_driver.crypto.schemes.dsa.slot_key import SlotKey
from pynq_driver.crypto.schemes.ecdh import routines as ecdh
from pynq_driver.crypto.schemes.ecdsa import routines as ecdsa
from pynq_driver.crypto.schemes.slot_stage import key_in_slot
from pynq_driver.crypto.schemes.x25519 import routines as x25519
from pynq_driver.engine.compiler import evaluate
from pynq_driver.engine.compiler.graph import Digit, Kind
from pynq_driver.engine.compiler.key_slots import HANDLE_OFFSET

K163 = ecc.get_curve("K-163")
WORK = {
    "sign": lambda key: key.sign(b"", deterministic=True),
    "exchange": lambda key: key.exchange(key.public_key()),
    "decrypt": lambda key: key.decrypt(SM2_SEALED, format="der"),
}
with ecc.connect("software") as _device:
    SM2_SEALED = _device.private_key("SM2", 3).public_key().encrypt(b"a", format="der")


@pytest.fixture
def seen(monkeypatch):
    """The scalars whose digits are read and the values that are inverted, in secret jobs."""
    found, secret = defaultdict(set), []

    def evaluating(routine, *rest, honest=evaluate.evaluate):
        secret.append(routine.secret)
        return honest(routine, *rest)

    def digit(self, value, turn, honest=Digit.of):
        if secret[-1] and self.step:
            found["scalars"].add(int(value))
        return honest(self, value, turn)

    def inverting(honest):
        def invert(modulus, value):
            if secret[-1] and value:
                found["inverted"].add(int(value))
            return honest(modulus, value)

        return invert

    monkeypatch.setattr(evaluate, "evaluate", evaluating)
    monkeypatch.setattr(Digit, "of", digit)
    for table in (evaluate._OPERATIONS, evaluate._BINARY_OPERATIONS):
        monkeypatch.setitem(table, Kind.INVERT, inverting(table[Kind.INVERT]))
    return found


@pytest.mark.parametrize(
    ("curve", "work"),
    [
        *((curve, work) for curve in ("P-192", "K-163") for work in ("sign", "exchange")),
        ("SM2", "sign"),
        ("SM2", "decrypt"),
        ("Ed25519", "sign"),
        ("X25519", "exchange"),
    ],
)
@pytest.mark.parametrize("blinding", [None, False])
def test_no_scalar_and_no_inversion_comes_twice(seen, curve, work, blinding):
    runs = []
    with ecc.connect("software", use_openssl=False, blinding=blinding) as device:
        for _ in range(2):
            key = device.private_key(curve, bytes(32) if "25519" in curve else 3)
            result = WORK[work](key)
            runs.append((result, seen.pop("scalars"), seen.pop("inverted")))
    (first, scalars, inverted), (second, other_scalars, other_inverted) = runs
    assert first == second
    assert not scalars & other_scalars and not inverted & other_inverted


def jobs_that_name_slots():
    p192 = ecc.get_curve("P-192")
    exchange = ecdh.exchange.masked(p192)
    for masked, prime, point in (
        (exchange, p192.p, p192.generator),
        (x25519.MASKED_LADDER, x25519.PRIME, [9]),
    ):
        key = CheckedContents(prime, 12345)
        yield key, key_in_slot(masked, prime), [key.handle << HANDLE_OFFSET, *point]
    key = SlotKey("ECDSA", p192, 12345)
    yield key, signing_in_slot(ecdsa.sign, p192, 0, 24), [int.from_bytes(key.tickets(1), "big"), 7]


def test_a_job_that_names_a_slot_is_blinded_when_software_repeats_it(seen):
    for _key, routine, inputs in jobs_that_name_slots():
        expected = evaluate.evaluate(routine, inputs)
        plain = seen.pop("scalars") - set(inputs)
        assert evaluate.evaluate_blinded(routine, inputs) == expected and not expected[0]
        assert not plain & seen.pop("scalars")


def test_a_short_key_on_a_binary_curve_takes_as_much_work_as_a_long_one(software, monkeypatch):
    def multiply(self, a, b, honest=Polynomial.multiply):
        work[-1] += min(a, b).bit_length()
        return honest(self, a, b)

    work, peer = [0], software.public_key(K163, K163.generator)
    monkeypatch.setattr(Polynomial, "multiply", multiply)
    for d in (3, K163.order // 3):
        work.append(0)
        software.private_key(K163, d).exchange(peer)
    assert work[1] == pytest.approx(work[2], rel=0.02)


@pytest.mark.parametrize("points", [2, 29, 2**16 + 300])
def test_padding_gives_every_scalar_one_length(points):
    for _ in range(200):
        added = padding(points, 16, 32)
        assert added % points == 0
        assert added.bit_length() == (added + 2**16 - 1).bit_length() == 32


def test_the_hosts_help_for_a_papers_core_inverts_nothing_twice(seen, monkeypatch):
    monkeypatch.setattr(assisted, "evaluate", evaluate.evaluate)
    with ecc.connect("model", "binary", allow_variable_time=True) as device:
        runs = []
        for _ in range(2):
            seen.clear()
            device.private_key(K163, 3).public_key()
            runs.append(seen["inverted"])
    assert runs[0] and not runs[0] & runs[1]
