"""What the keys do with a result that the core got wrong or flagged."""

import numpy as np
import pytest

import pynq_driver as ecc
from pynq_driver.engine.supervisor import Outcome
from tests import formulas as programs
from tests.inside import tamper
from tests.programs.toys import GF23
from tests.references.pyca import Twin

D = 0xC0FFEE
TWIN = Twin("P-192", D)
CURVE = ecc.get_curve("P-192")
MESSAGES = [b"zero", b"one", b"two"]


@pytest.fixture
def key(software):
    return software.private_key(CURVE, D)


@pytest.fixture
def spoil(software, monkeypatch):
    """Change a routine's single results, and the second result of each of its blocks."""

    def install(factory, *, status=0, flip=0):
        def spoiled(routine, _inputs, outcome, row):
            if routine.name.removeprefix("masked_") != factory(CURVE).name or row not in (None, 1):
                return outcome
            return Outcome(status, tuple(value ^ flip for value in outcome.values))

        tamper(monkeypatch, software, spoiled)

    return install


def failed_second(call, *arguments, **options):
    with pytest.raises(ecc.BatchError) as caught:
        call(*arguments, **options)
    assert {index: type(error) for index, error in caught.value.errors.items()} == {
        1: ecc.HardwareError
    }
    return caught.value.results


def test_a_wrong_deterministic_signature_is_withheld(key, spoil):
    spoil(programs.sign, flip=1)
    with pytest.raises(ecc.HardwareError, match="withheld"):
        key.sign(b"one", deterministic=True)
    first, second, third = failed_second(key.sign_many, MESSAGES, deterministic=True)
    assert TWIN.accepts(first, b"zero") and second is None and TWIN.accepts(third, b"two")
    rows = failed_second(key.sign_array, np.ones((3, 32), np.uint8), deterministic=True)
    assert rows.any(axis=1).tolist() == [True, False, True]


def test_a_flagged_signature_is_withheld(key, spoil):
    spoil(programs.sign, status=programs.Fault.CORRUPT)
    with pytest.raises(ecc.HardwareError):
        key.sign(b"one")
    assert failed_second(key.sign_many, MESSAGES)[1] is None

    with key.sign_stream(MESSAGES, max_delay=60) as stream:
        assert TWIN.accepts(next(stream), b"zero")
        failed_second(next, stream)
        assert TWIN.accepts(next(stream), b"two")


def test_a_flagged_secret_is_withheld(key, spoil):
    spoil(programs.exchange, status=programs.Fault.CORRUPT)
    with pytest.raises(ecc.HardwareError):
        key.exchange(TWIN.point)
    secret = TWIN.exchange(TWIN)
    assert failed_second(key.exchange_many, [TWIN.point] * 3) == [secret, None, secret]


def test_a_flagged_verdict_is_neither_true_nor_false(key, spoil):
    spoil(programs.verify, status=programs.Fault.CORRUPT)
    public, signatures = key.public_key(), [TWIN.sign(message) for message in MESSAGES]
    with pytest.raises(ecc.HardwareError):
        public.verify(signatures[0], MESSAGES[0])
    assert failed_second(public.verify_many, signatures, MESSAGES) == [True, None, True]


def test_a_zero_on_a_real_curve_is_a_fault(key, spoil):
    spoil(programs.sign, status=programs.Fault.ZERO_SIGNATURE)
    with pytest.raises(ecc.HardwareError, match="withheld"):
        key.sign(b"one")


def test_signing_gives_up_if_every_nonce_fails(software, monkeypatch):
    zero = Outcome(programs.Fault.ZERO_SIGNATURE, (0, 0))
    tamper(monkeypatch, software, lambda *_: zero)
    with pytest.raises(ecc.HardwareError, match="every nonce"):
        software.private_key(GF23, 5).sign(b"one")
