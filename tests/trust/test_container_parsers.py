"""OpenSSH keys, JWKs, PKCS#12, PKCS#7 and requests: our own errors or the right key, in limits."""

import base64
import json
from functools import cache

import pytest
from asn1crypto import pem
from hypothesis import strategies as st

import pynq_driver as ecc
from pynq_driver.crypto.keys.formats.jwk import write_jwk
from pynq_driver.crypto.keys.formats.openssh import write_openssh
from pynq_driver.crypto.keys.formats.reading import read_key
from pynq_driver.crypto.keys.formats.stored import StoredEd25519, StoredKey, StoredX25519
from tests.trust.strategies import (
    BITS,
    OCTETS,
    Der,
    changed_trees,
    damaged,
    examples,
    integer,
    node_at,
    oid,
    paths_in,
    sequence,
)
from tests.trust.test_key_parsers import (
    NOTHING,
    P256,
    PASSWORD,
    load,
    private,
    public_key_with,
    tree_of,
    with_pbkdf2,
)

PRIVATE, PUBLIC = StoredKey(P256, 1, P256.generator), StoredKey(P256, None, P256.generator)
SET, FIRST = 0x31, 0xA0
ECDSA, NO_BITS, EMPTY = sequence(oid("1.2.840.10045.4.3.2")), Der(BITS, b"\0"), sequence()


def content(kind, value):
    return sequence(oid(f"1.2.840.113549.1.7.{kind}"), Der(FIRST, (value,)))


def data_of(*members):
    return content(1, Der(OCTETS, (sequence(*members),)))


def pkcs12_of(*keys):
    bag = oid("1.2.840.113549.1.12.10.1.2")
    return sequence(integer(3), data_of(data_of(*(sequence(bag, Der(FIRST, (k,))) for k in keys))))


def locked(rounds=1):
    return with_pbkdf2(private(P256, "pkcs8"), rounds)


def bundle(*more):
    """PKCS#7 with one certificate, and these in place of its signers."""
    signed = sequence(integer(1), ECDSA, EMPTY, EMPTY, EMPTY, tree_of(public_key_with()))
    certificates = Der(FIRST, (sequence(signed, ECDSA, NO_BITS),))
    inner = sequence(oid("1.2.840.113549.1.7.1"))
    fields = sequence(integer(1), Der(SET, ()), inner, certificates, Der(SET, more))
    return content(2, fields)


@cache
def containers():
    info = sequence(integer(0), EMPTY, tree_of(public_key_with()), Der(FIRST, ()))
    return [pkcs12_of(locked()), bundle(), sequence(info, ECDSA, NO_BITS)]


@cache
def ssh_blobs():
    files = [write_openssh(key) for key in (PRIVATE, StoredEd25519(bytes(32), None))]
    # The file has a random number twice, which would change the examples from run to run.
    blobs = [pem.unarmor(file)[2] for file in files]
    starts = [47 + int.from_bytes(blob[39:43], "big") for blob in blobs]
    blobs = [blob[:at] + bytes(8) + blob[at + 8 :] for blob, at in zip(blobs, starts, strict=True)]
    return [*blobs, base64.b64decode(write_openssh(PUBLIC).split()[1])]


def test_the_files_that_are_changed_are_valid():
    files = [*map(bytes, containers()), *ssh_blobs()]
    stored = [read_key(data, PASSWORD) for data in files]
    assert stored.pop(4).seed == bytes(32)
    assert stored == [PRIVATE, PUBLIC, PUBLIC, PRIVATE, PUBLIC]


@examples(150)
def test_changed_containers(device, draw):
    parts = dict.fromkeys(node_at(tree, path) for tree in containers() for path in paths_in(tree))
    load(device, draw(changed_trees(st.sampled_from(containers()), list(parts))))


@examples(120)
def test_damaged_openssh_keys(device, draw):
    original = draw(st.sampled_from(ssh_blobs()))
    blob = draw(damaged(st.just(original)))
    line = b"ecdsa-sha2-nistp256 " + base64.b64encode(blob)
    key = load(device, draw(st.sampled_from([line, pem.armor("OPENSSH PRIVATE KEY", blob)])))
    assert key is None or key.to_der() == device.load_key(original).to_der()


VALUES = st.recursive(
    st.none()
    | st.integers()
    | st.text("A-_= ", max_size=4)
    | st.sampled_from(["OKP", "X25519", "AA", ""]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("kty"), inner),
    max_leaves=3,
)


@examples(120)
def test_changed_jwks(device, draw):
    jwk = write_jwk(draw(st.sampled_from([PRIVATE, PUBLIC, StoredX25519(None, bytes(32))])))
    jwk |= draw(st.dictionaries(st.sampled_from(["kty", "crv", "x", "y", "d"]), VALUES, max_size=1))
    load(device, draw(damaged(st.just(json.dumps(jwk).encode()))))


def padded(size):
    overhead = len(bytes(bundle(Der(OCTETS, bytes(1 << 17))))) - (1 << 17)
    return bundle(Der(OCTETS, bytes(size - overhead)))


LIMITS = {
    "bytes": (1 << 18, padded),
    "elements": (20_000, lambda n: bundle(*[NOTHING] * (n - len(list(paths_in(bundle())))))),
    "keys": (4, lambda count: pkcs12_of(*map(locked, range(1, count + 1)))),
}


@pytest.mark.parametrize("name", LIMITS)
def test_a_container_at_and_beyond_each_limit(name):
    limit, make = LIMITS[name]
    assert read_key(bytes(make(limit)), PASSWORD).point == P256.generator
    with pytest.raises(ecc.InvalidKey, match=r"more than|at most"):
        read_key(bytes(make(limit + 1)), PASSWORD)
