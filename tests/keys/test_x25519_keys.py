"""X25519 keys, against the openssl command."""

import asyncio

import pytest

import pynq_driver as ecc
from tests.references.openssl import openssl, openssl_key, openssl_public


@pytest.mark.parametrize("backend", ["openssl_software", "software", "rtl"])
def test_keys_and_secrets_cross(request, backend, tmp_path):
    device, pem = request.getfixturevalue(backend), openssl_key("X25519")
    loaded = device.load_key(pem)
    assert loaded.to_pem() == pem and loaded.public_key().to_pem() == openssl_public(pem)
    assert device.load_key(loaded.public_key().to_der()) == loaded.public_key()
    ours = device.generate_key("x25519")
    (tmp_path / "ours").write_bytes(ours.to_pem())
    (tmp_path / "peer").write_bytes(openssl_public(pem))
    files = ("-inkey", tmp_path / "ours", "-peerkey", tmp_path / "peer")
    assert ours.exchange(loaded.public_key()) == openssl("pkeyutl", "-derive", *files)
    run = device.last_run
    assert (run.backend, run.by_openssl) == (device.backend, backend == "openssl_software")
    assert ours.exchange(loaded.public_key().to_bytes()) == loaded.exchange(ours.public_key())
    for small_order in (0, 1, 2**255 - 20):
        with pytest.raises(ecc.InvalidKey, match="small order"):
            ours.exchange(small_order.to_bytes(32, "little"))


def test_a_file_that_also_holds_the_public_key(software):
    """RFC 5958's second version."""
    key = software.generate_key("X25519")
    fields = b"\x02\x01\x01" + key.to_der()[5:] + b"\x81\x21\x00" + key.public_key().to_bytes()
    assert software.load_key(bytes([0x30, len(fields)]) + fields).to_der() == key.to_der()


def test_mix_ups(software):
    key, other = software.private_key("X25519", b"s" * 32), software.generate_key("P-256")
    assert "sss" not in repr(key)
    for cause, call in {
        "on P-256, not on X25519": lambda: key.exchange(other.public_key()),
        "on P-256.*got X25519PublicKey": lambda: other.exchange(key.public_key()),
        "got a private one": lambda: key.exchange(key),
        "private key is 32 bytes": lambda: software.private_key("X25519", 5),
        "public key is 32 bytes": lambda: software.public_key("X25519", bytes(33)),
        "no points or signatures": lambda: software.multiply("X25519", 2, None),
        "different keys": lambda: software.load_key(key.to_pem() + other.to_pem()),
    }.items():
        with pytest.raises(ecc.InvalidKey, match=cause):
            call()


@pytest.mark.parametrize("backend", ["openssl_software", "software", "model"])
def test_batches_and_asyncio(request, backend, openssl_software):
    device = request.getfixturevalue(backend)
    key = device.generate_key("X25519")
    peers = [openssl_software.generate_key("X25519") for _ in range(5)]
    expected = [peer.exchange(key.public_key()) for peer in peers]
    first, *others = (peer.public_key() for peer in peers)
    # RFC 7748 ignores the top bit.
    marked = first.to_bytes()[:31] + bytes([first.to_bytes()[31] | 0x80])
    assert key.exchange_many(iter([marked, *others])) == expected
    run = device.last_run
    assert (run.backend, run.by_openssl) == (device.backend, backend == "openssl_software")
    assert asyncio.run(key.exchange_async(first)) == expected[0]
    with pytest.raises(ecc.BatchError, match="small order") as caught:
        asyncio.run(key.exchange_many_async([bytes(32), first, b"short"]))
    assert caught.value.results == [None, expected[0], None]


def test_a_batch_is_refused_on_a_variable_time_core():
    with ecc.connect("model") as device:
        key = device.generate_key("X25519")
        device.swap_core("divider")
        with pytest.raises(ecc.InvalidArgument, match="refuses private keys"):
            key.exchange_many([bytes([9]) + bytes(31)])
