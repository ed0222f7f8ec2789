"""Keys whose messages the core hashes, and whose nonces it makes, judged by OpenSSL."""

import hashlib
import random
from dataclasses import replace

import numpy as np
import pytest

import pynq_driver as ecc
from hw.spec.cores import FAST
from hw.spec.isa import KEY_SLOTS
from tests.inside import auto_on_model, buffers_of, bus_of, driver_of, supervisor_of, tamper
from tests.references.pyca import Twin, der_from_raw
from tests.trust.small_curves import SMALL_CURVES, Judge

D = 0xC9AFA9D845BA75166B5C215767B1D6934E50C3DB36E89B127B8A622B120F6721
TWIN = Twin("P-256", D)
CURVE = SMALL_CURVES[0]
BOTH, NONCE = {"hash", "nonce"}, {"nonce"}
EDGES = [random.Random(n).randbytes(n) for n in (0, 55, 56, 32, 184, 119, 120, 183, 5000)]
"""Each side of SHA-256's padding limits and of the longest for the core, and a digest's length."""


@pytest.fixture(scope="module")
def device():
    with ecc.connect("model", FAST) as device:
        yield device


def test_messages_of_mixed_lengths_are_signed_and_verified(device):
    key = device.private_key("P-256", D)
    signatures = key.sign_many(EDGES)
    assert device.last_run.in_fabric == BOTH
    assert all(map(TWIN.accepts, signatures, EDGES))

    public, theirs = key.public_key(), [TWIN.sign(message) for message in EDGES]
    changed = [bytearray(message) for message in EDGES]
    changed[1] += b"\x80"
    changed[4][-1] ^= 1
    assert public.verify_many(theirs, changed) == [at not in (1, 4) for at in range(len(EDGES))]
    assert device.last_run.in_fabric == {"hash"}


@pytest.mark.full
@pytest.mark.parametrize("curve", ["P-192", "P-224", "P-384", "P-521"])
def test_every_size_of_curve_on_the_verilog(rtl, curve):
    d, twin = D >> 80, Twin(curve, D >> 80)
    with ecc.connect("rtl", FAST) as device:
        key = device.private_key(curve, d)
        signatures = key.sign_many(EDGES, hash="sha256")
        assert device.last_run.in_fabric == BOTH
        assert all(twin.accepts(*pair, "sha256") for pair in zip(signatures, EDGES, strict=True))
        keys = [key.public_key()] * len(EDGES)
        assert all(device.verify_many(curve, keys, signatures, EDGES, hash="sha256"))
        assert twin.accepts(key.sign(b"one", hash="sha512"), b"one", "sha512")


def test_every_length_from_any_source_and_with_any_option(device):
    key, judge = device.private_key(CURVE, 101), Judge(CURVE, 101)
    messages = [bytes([n]) * n for n in range(0, 190, 7)]
    one_buffer = bytearray()

    def refilled():
        for one_buffer[:] in messages:
            yield one_buffer

    for source in (messages, refilled(), map(memoryview, messages)):
        assert all(map(judge.accepts, key.sign_many(source, hash="sha256"), messages))
    with key.sign_stream(messages, hash="sha256", format="raw", low_s=True, max_delay=60) as stream:
        assert all(map(judge.accepts, map(der_from_raw, stream), messages))
    keys, signatures = [judge.point] * len(messages), key.sign_many(messages, hash="sha256")
    assert all(device.verify_many(CURVE, keys, signatures, messages, hash="sha256"))
    assert device.last_run.in_fabric == {"hash"}


def test_a_bad_message_keeps_its_place_among_short_and_long_ones(device):
    messages = [b"short", bytes(500), "text", b""]
    with pytest.raises(ecc.BatchError) as caught:
        device.private_key(CURVE, 101).sign_many(messages, hash="sha256")
    assert list(caught.value.errors) == [2]
    assert all(
        Judge(CURVE, 101).accepts(caught.value.results[at], messages[at]) for at in (0, 1, 3)
    )


@pytest.mark.parametrize(
    ("connecting", "signing", "in_fabric"),
    [
        ({}, {"hash": "sha384"}, NONCE),
        ({}, {"deterministic": True}, set()),
        ({"verify_results": True}, {}, NONCE),
        ({"blinding": True}, {}, set()),
    ],
)
def test_last_run_says_what_the_core_did(connecting, signing, in_fabric):
    with ecc.connect("model", FAST, **connecting) as device:
        key, options = device.private_key(CURVE, 101), {"hash": "sha256", **signing}
        signatures = key.sign_many([b"a", b"b"], **options)
        assert device.last_run.in_fabric == in_fabric
    public = ecc.connect("software").public_key(CURVE, Judge(CURVE, 101).point)
    assert public.verify_many(signatures, [b"a", b"b"], hash=options["hash"]) == [True, True]


def buffers_during(device, work):
    """All that the transfer buffers hold as each block starts and ends."""
    seen = []
    with pytest.MonkeyPatch.context() as patch:
        kind = type(bus_of(device).allocate(1))
        for name in ("flush", "invalidate"):
            look = lambda _: seen.extend(each.array.tobytes() for each in buffers_of(device))  # noqa: E731
            patch.setattr(kind, name, look)
        return work(), b"".join(seen)


def secrets_in(memory, signatures, messages):
    """Which of the key and the signatures' nonces lie there, in either byte order."""
    order, numbers = ecc.get_curve("P-256").order, [D]
    for raw, message in zip(signatures, messages, strict=True):
        r, s = int.from_bytes(raw[:32], "big"), int.from_bytes(raw[32:], "big")
        z = int.from_bytes(hashlib.sha256(message).digest(), "big")
        numbers.append((z + r * D) * pow(s, -1, order) % order)
    return [any(n.to_bytes(32, way)[8:16] in memory for way in ("big", "little")) for n in numbers]


@pytest.mark.parametrize(
    "deterministic", [False, True], ids=["default", "with the key in each job"]
)
def test_no_buffer_of_a_default_batch_holds_a_key_or_a_nonce(device, deterministic):
    key = device.private_key("P-256", D)
    signatures, memory = buffers_during(
        device, lambda: key.sign_many(EDGES, format="raw", deterministic=deterministic)
    )
    assert signatures[0][:32][::-1] in memory
    assert secrets_in(memory, signatures, EDGES) == [deterministic] * (1 + len(EDGES))


def test_nor_does_that_of_an_array(device):
    key, messages = device.private_key("P-256", D), [b"one", b"two"]
    digests = np.array([list(hashlib.sha256(each).digest()) for each in messages], np.uint8)
    rows, memory = buffers_during(device, lambda: key.sign_array(digests))
    assert device.last_run.in_fabric == NONCE
    assert all(map(TWIN.accepts, map(der_from_raw, map(bytes, rows)), messages))
    assert not any(secrets_in(memory, list(map(bytes, rows)), messages))


def test_more_keys_than_slots_and_a_dropped_key_leaves_its_slot():
    with ecc.connect("model", FAST) as device:
        keys = {d: device.private_key(CURVE, d) for d in range(2, KEY_SLOTS + 5)}
        for d in [*keys, 2, 3]:
            assert Judge(CURVE, d).accepts(keys[d].sign(b"m", hash="sha256"), b"m")
        kept = keys[2]
        keys.clear()
        kept.sign(b"m")
        assert len(driver_of(device).key_slots.resident) == 1


def test_a_fault_is_redone_in_software_on_the_messages_themselves(monkeypatch):
    device = auto_on_model(FAST, use_openssl=True)
    key = device.private_key("P-256", D)
    with monkeypatch.context() as patch:
        tamper(patch, device, lambda _, __, outcome, row: outcome._replace(faults=16 * (row == 1)))
        assert all(map(TWIN.accepts, key.sign_many(EDGES), EDGES))
    assert (device.fallbacks, device.last_run.in_fabric) == (1, set())
    assert all(map(TWIN.accepts, key.sign_many(EDGES), EDGES))
    assert device.last_run.in_fabric == BOTH


def test_a_stream_goes_on_after_a_swap_to_a_core_that_does_not_hash():
    with ecc.connect("model", FAST) as device:
        key, judge = device.private_key(CURVE, 101), Judge(CURVE, 101)
        supervisor_of(device).BLOCK_JOBS = 1
        with key.sign_stream([b"a" * 32, b"b" * 32], hash="sha256") as stream:
            assert judge.accepts(next(stream), b"a" * 32)
            device.swap_core(replace(FAST, hash_rounds=0))
            assert judge.accepts(next(stream), b"b" * 32)
        assert not device.last_run.in_fabric


@pytest.mark.parametrize("curve", ["P-256", "P-224", "X25519"])
def test_no_buffer_of_a_batch_of_exchanges_holds_the_key(device, curve):
    theirs = [device.generate_key(curve) for _ in range(2)]
    value = D.to_bytes(32, "little") if curve == "X25519" else D % 2**223
    key = device.private_key(curve, value)
    peers = [each.public_key() for each in theirs]
    shared, memory = buffers_during(device, lambda: key.exchange_many(peers))
    assert shared == [each.exchange(key.public_key()) for each in theirs]
    assert any(way in memory for way in (shared[0], shared[0][::-1]))
    assert D.to_bytes(32, "little")[8:16] not in memory
