import hashlib
import pickle
import tracemalloc

import ecdsa
import numpy as np
import pytest

import pynq_driver as ecc
from tests.inside import supervisor_of
from tests.references.pyca import Twin, der_from_raw, raw_from_der

D = 0xDECAF
TWIN = Twin("P-192", D)
MESSAGES = [b"message %d" % number for number in range(5)]
TOY = ecc.Curve(p=23, a=1, b=4, generator=(4, 7), order=29)


@pytest.fixture
def key(device, monkeypatch):
    """A key on each back end, with blocks so small that a few items fill several."""
    monkeypatch.setattr(supervisor_of(device), "BLOCK_JOBS", 2)
    return device.private_key("P-192", D)


def digests_of(messages, hash="sha256"):
    return np.array([list(hashlib.new(hash, message).digest()) for message in messages], np.uint8)


def test_a_bad_message_spoils_no_other(key):
    with pytest.raises(ecc.BatchError, match=r"index 1 failed \(and 1 more\)") as caught:
        key.sign_many(iter([MESSAGES[0], "text", *MESSAGES[1:3], None]))
    first, bad, second, third, last = caught.value.results
    assert bad is None and last is None
    assert all(map(TWIN.accepts, [first, second, third], MESSAGES))
    assert list(caught.value.errors) == [1, 4]
    assert isinstance(caught.value.errors[1], ecc.InvalidArgument)


def test_verify_many(device, key):
    signatures = [TWIN.sign(message) for message in MESSAGES]
    signatures[1], signatures[3] = signatures[0], b"not DER"
    verdicts = device.public_key("P-192", TWIN.point).verify_many(iter(signatures), iter(MESSAGES))
    assert verdicts == [True, False, True, False, True]
    assert {type(verdict) for verdict in verdicts} == {bool}


def test_verify_under_many_keys(device, key):
    other = Twin("P-192", D + 1)
    publics = [device.public_key("P-192", TWIN.point), (1, 1), other.point, other.point]
    signatures = [TWIN.sign(b"m"), TWIN.sign(b"m"), other.sign(b"m"), TWIN.sign(b"m")]
    with pytest.raises(ecc.BatchError) as caught:
        device.verify_many("P-192", publics, signatures, [b"m"] * 4)
    assert caught.value.results == [True, None, True, False]
    assert isinstance(caught.value.errors[1], ecc.InvalidKey)


def test_exchange_many(device, key):
    peers = [Twin("P-192", d) for d in (2, 3, 4)]
    first, second, third = (device.public_key("P-192", peer.point) for peer in peers)
    stranger = device.public_key("P-256", Twin("P-256", 2).point)
    with pytest.raises(ecc.BatchError) as caught:
        key.exchange_many([first, stranger, second.to_bytes(compressed=True), third.point])
    secrets = [TWIN.exchange(peer) for peer in peers]
    assert caught.value.results == [secrets[0], None, *secrets[1:]]
    assert pickle.loads(pickle.dumps(caught.value)).results == caught.value.results
    assert repr(secrets[0]) not in repr(caught.value)


def test_arrays(device, key):
    digests = digests_of(MESSAGES[:3])
    signatures = key.sign_array(digests)
    assert (signatures.shape, signatures.dtype) == ((3, 48), np.uint8)
    assert all(map(TWIN.accepts, map(der_from_raw, signatures), MESSAGES))
    signatures[1, -1] ^= 1
    verdicts = device.public_key("P-192", TWIN.point).verify_array(signatures, digests)
    assert verdicts.dtype == bool and verdicts.tolist() == [True, False, True]


def test_the_items_may_come_from_the_same_device(device, key):
    messages = MESSAGES[:3]
    public = device.public_key("P-192", TWIN.point)
    assert public.verify_many((key.sign(message) for message in messages), messages) == [True] * 3


def test_a_source_that_raises_leaves_the_device_usable(key):
    def source():
        yield from MESSAGES[:3]
        raise LookupError

    with pytest.raises(LookupError):
        key.sign_many(source())
    assert TWIN.accepts(key.sign(b"after"), b"after")


def test_empty_batches(device, key):
    public, nothing = device.public_key("P-192", TWIN.point), np.zeros((0, 48), np.uint8)
    assert key.sign_many([]) == key.exchange_many([]) == public.verify_many([], []) == []
    assert key.sign_array(nothing).shape == (0, 48)
    assert public.verify_array(nothing, nothing).shape == (0,)


@pytest.mark.parametrize("deterministic", [False, pytest.param(True, marks=pytest.mark.full)])
@pytest.mark.parametrize(
    "backend",
    [
        "software",
        "model",
        *(pytest.param(each, marks=pytest.mark.full) for each in ("rtl", "virtual")),
    ],
)
def test_more_than_a_block_on_a_curve_where_nonces_fail(request, backend, deterministic):
    """On the toy curve r or s is zero about once in ten times."""
    device = request.getfixturevalue(backend)
    messages = [b"%d" % number for number in range(supervisor_of(device).BLOCK_JOBS + 3)]
    key = device.private_key(TOY, 11)
    signatures = key.sign_many(messages, format="raw", deterministic=deterministic)
    generator = ecdsa.ellipticcurve.Point(ecdsa.ellipticcurve.CurveFp(23, 1, 4), 4, 7, 29)
    for (r, s), message in zip(signatures, messages, strict=True):
        z = hashlib.sha256(message).digest()[0] >> 3
        assert r > 0 and (generator * ((z + 11 * r) * pow(s, -1, 29) % 29)).x() % 29 == r


@pytest.mark.parametrize("curve", ["P-224", "P-256", "P-384", "P-521", "brainpoolP256r1"])
@pytest.mark.parametrize("hash", ["sha1", "sha512"])
def test_every_width(software, curve, hash):
    key, twin = software.private_key(curve, D), Twin(curve, D)
    for signature, message in zip(key.sign_many(MESSAGES, hash=hash), MESSAGES, strict=True):
        assert twin.accepts(signature, message, hash)
    theirs = [raw_from_der(twin.sign(message, hash), key.curve.order_bytes) for message in MESSAGES]
    assert all(key.public_key().verify_many(theirs, MESSAGES, hash=hash, format="raw"))
    assert key.exchange_many([twin.point]) == [twin.exchange(twin)]


@pytest.mark.parametrize("length", [65, 66, 80])
def test_digests_around_an_order_that_is_not_whole_bytes(software, length):
    digests = np.random.default_rng(length).integers(0, 256, (2 * length, 2), np.uint8).T[:, ::2]
    signatures = software.private_key("P-521", D).sign_array(digests)
    theirs = ecdsa.SigningKey.from_secret_exponent(D, ecdsa.NIST521p).verifying_key
    for signature, digest in zip(signatures, digests, strict=True):
        assert theirs.verify_digest(signature.tobytes(), digest.tobytes(), allow_truncate=True)


def test_deterministic_batches_follow_rfc_6979(software):
    theirs = ecdsa.SigningKey.from_secret_exponent(D, ecdsa.NIST256p, hashlib.sha384)
    expected = [theirs.sign_deterministic(message) for message in MESSAGES]
    key = software.private_key("P-256", D)
    assert key.sign_many(MESSAGES, hash="sha384", deterministic=True, format="raw") == expected
    rows = key.sign_array(digests_of(MESSAGES, "sha384"), deterministic=True)
    assert list(map(bytes, rows)) == expected


def test_a_buffer_that_the_source_reuses(software):
    def source():
        buffer = bytearray()
        for message in MESSAGES:
            buffer[:] = message
            yield buffer

    assert all(map(TWIN.accepts, software.private_key("P-192", D).sign_many(source()), MESSAGES))


def test_messages_are_not_kept(software):
    key = software.private_key(TOY, 11)
    key.sign(b"warm")
    tracemalloc.start()
    try:
        with pytest.raises(ecc.BatchError) as caught:
            key.sign_many(kind * 200_000 for _ in range(100) for kind in (b"good", "bad"))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert len(caught.value.errors) == 100
    assert peak < 5_000_000


ROWS = np.zeros((2, 48), np.uint8)


@pytest.mark.parametrize(
    ("message", "call"),
    [
        ("iterable of items", lambda key: key.sign_many(b"one message")),
        ("iterable of items", lambda key: key.exchange_many(key.public_key())),
        ("differ in number", lambda key: key.public_key().verify_many([b""], [b"", b""])),
        ("differ in number", lambda key: key.public_key().verify_many([b"", b""], [b""])),
        ("uint8", lambda key: key.sign_array([bytes(32)])),
        ("uint8", lambda key: key.sign_array(ROWS[0])),
        ("uint8", lambda key: key.sign_array(ROWS.astype(int))),
        ("empty", lambda key: key.sign_array(ROWS[:, :0])),
        ("32 bytes", lambda key: key.sign_array(ROWS, hash="sha256")),
        (r"shape \(2, 48\)", lambda key: key.public_key().verify_array(ROWS[:1], ROWS)),
        ("max_delay", lambda key: key.sign_stream([], max_delay=float("nan"))),
    ],
)
def test_misuse(software, message, call):
    with pytest.raises(ecc.InvalidArgument, match=message):
        call(software.private_key("P-192", D))
