"""SM2's signature, encryption and key exchange: the standard's examples, and OpenSSL."""

import asyncio
import hashlib
import io
import itertools

import numpy as np
import pytest
from asn1crypto import core, parser

import pynq_driver as ecc
from pynq_driver.crypto.schemes import hashes, weierstrass
from pynq_driver.crypto.schemes.sm3 import Sm3
from tests import formulas as programs
from tests.conftest import opened_device
from tests.inside import fix_nonce, supervisor_of
from tests.programs.toys import multiples
from tests.references import sm2 as example
from tests.references.openssl import openssl, openssl_key, openssl_public

SM2 = ecc.get_curve("SM2")
MESSAGE = b"a message that both sides handle\n"


@pytest.fixture(scope="module")
def sm2_core():
    yield from opened_device("model", "sm2", allow_variable_time=True)


@pytest.fixture(params=["software", "model", "rtl", "sm2_core"])
def anywhere(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["software", "rtl"])
def crossing(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def key(software):
    return software.private_key(SM2, example.D)


@pytest.fixture
def theirs(tmp_path):
    (tmp_path / "theirs").write_bytes(openssl_key("SM2"))
    return tmp_path / "theirs"


def draw(monkeypatch, *scalars):
    left = iter(scalars)
    monkeypatch.setattr(weierstrass, "random_scalar", lambda _: next(left))


def test_the_signature_example(anywhere, monkeypatch):
    key = anywhere.private_key(SM2, example.D)
    fix_nonce(monkeypatch, example.K)
    assert key.sign(b"message digest", format="raw") == example.SIGNATURE
    assert (anywhere.last_run.cycles is None) == (anywhere.core is None)
    key.public_key().verify(example.SIGNATURE, b"message digest", format="raw")
    with pytest.raises(ecc.InvalidSignature, match="ID"):
        key.public_key().verify(example.SIGNATURE, b"message digest", format="raw", id="")


def test_the_encryption_example(anywhere, monkeypatch):
    key = anywhere.private_key(SM2, example.D)
    draw(monkeypatch, example.K)
    made = key.public_key().encrypt(b"encryption standard", format="der")
    assert made == example.CIPHERTEXTS["der"]
    assert key.decrypt(made, format="der") == b"encryption standard"


def test_the_key_exchange_example(anywhere, monkeypatch):
    a, b = (anywhere.private_key(SM2, d) for d in example.EXCHANGE_KEYS)
    draw(monkeypatch, *example.EXCHANGE_NONCES)
    initiator = ecc.Sm2Initiator(a, b.public_key())
    responder = ecc.Sm2Responder(b, a.public_key(), initiator.point)
    assert responder.confirmation == example.SB
    assert initiator.finish(responder.point, example.SB) == (example.AGREED, example.SA)
    assert responder.finish(example.SA) == example.AGREED


@pytest.mark.parametrize("id", [None, "", "alice@example.org"])
def test_signatures_cross_with_openssl(crossing, theirs, tmp_path, id):
    distid = "1234567812345678" if id is None else id
    options = ("-rawin", "-digest", "sm3", "-pkeyopt", f"distid:{distid}", "-in", tmp_path / "text")
    (tmp_path / "text").write_bytes(MESSAGE)
    ours = crossing.generate_key(SM2)
    (tmp_path / "ours").write_bytes(ours.public_key().to_pem())
    single = ours.sign(MESSAGE, id=id, deterministic=True)
    for signature in (single, *ours.sign_many([MESSAGE], id=id)):
        (tmp_path / "signature").write_bytes(signature)
        files = ("-pubin", "-inkey", tmp_path / "ours", "-sigfile", tmp_path / "signature")
        openssl("pkeyutl", "-verify", *files, *options)
    signature = openssl("pkeyutl", "-sign", "-inkey", theirs, *options)
    public = crossing.load_key(openssl_public(theirs.read_bytes()))
    public.verify(signature, MESSAGE, id=id)
    keys = [public, ours.public_key()]
    verdicts = crossing.verify_many(SM2, keys, [signature] * 2, [MESSAGE] * 2, id=id)
    assert verdicts == [True, False]


def test_ciphertexts_and_keys_cross_with_openssl(crossing, theirs, tmp_path):
    public = crossing.load_key(openssl_public(theirs.read_bytes()))
    sealed = public.encrypt(MESSAGE, format="der")
    assert openssl("pkeyutl", "-decrypt", "-inkey", theirs, input=sealed) == MESSAGE
    ours = crossing.generate_key(SM2)
    (tmp_path / "ours").write_bytes(ours.to_pem())
    openssl("pkey", "-check", "-in", tmp_path / "ours")
    sealed = openssl("pkeyutl", "-encrypt", "-inkey", tmp_path / "ours", input=MESSAGE)
    assert ours.decrypt(sealed, format="der") == MESSAGE


def test_ecdh_crosses_with_openssl(crossing, software, tmp_path):
    """OpenSSL refuses ECDH on SM2 by name. The secret does not depend on the generator."""
    twice = software.multiply(SM2, 2, SM2.generator)
    unnamed = ecc.Curve(p=SM2.p, a=SM2.a, b=SM2.b, generator=twice, order=SM2.order)
    ours, other = crossing.generate_key(SM2), 0xC0FFEE << 200
    (tmp_path / "key").write_bytes(software.private_key(unnamed, other).to_pem())
    (tmp_path / "peer").write_bytes(software.public_key(unnamed, ours.public_key().point).to_pem())
    files = ("-inkey", tmp_path / "key", "-peerkey", tmp_path / "peer")
    peer = software.private_key(SM2, other).public_key()
    assert ours.exchange(peer) == openssl("pkeyutl", "-derive", *files)


def test_a_long_digest_counts_whole(key):
    digest = hashlib.sha512().digest()
    reduced = (int.from_bytes(digest, "big") % SM2.order).to_bytes(32, "big")
    rows = np.frombuffer(digest, np.uint8)[None]
    for signature in (key.sign_digest(digest, format="raw"), key.sign_array(rows).tobytes()):
        for same in (digest, reduced):
            key.public_key().verify_digest(signature, same, format="raw")


def test_every_way_to_sign_takes_the_id(key):
    public, options = key.public_key(), {"id": b"bob", "deterministic": True, "format": "raw"}
    expected = key.sign(MESSAGE, **options)
    digest = public.digest_file(io.BytesIO(MESSAGE), id="bob")
    rows = np.frombuffer(digest, np.uint8)[None]
    assert {
        *key.sign_many([MESSAGE], **options),
        *key.sign_stream([MESSAGE], **options),
        asyncio.run(key.sign_async(MESSAGE, **options)),
        *asyncio.run(key.sign_many_async([MESSAGE], **options)),
        key.sign_digest(digest, deterministic=True, format="raw"),
        key.sign_array(rows, deterministic=True).tobytes(),
    } == {expected}
    asyncio.run(public.verify_async(expected, MESSAGE, id="bob", format="raw"))
    assert asyncio.run(public.verify_many_async([expected], [MESSAGE], id="bob", format="raw"))[0]
    assert public.verify_many([expected], [MESSAGE], format="raw") == [False]


@pytest.mark.parametrize("backend", ["software", "sm2_core"])
def test_the_rare_values_of_a_signature(request, backend):
    """r = 0, r + k = n and s = 0 are refused, as are r + s = n and a sum at infinity."""
    device, n, d, k = request.getfixturevalue(backend), SM2.order, 1, 1
    x, y = SM2.generator
    with supervisor_of(device).call():
        for r in (0, n - k, k):
            outcome = supervisor_of(device).run(programs.sign(SM2), d, k, (r - x) % n)
            assert outcome.faults == programs.Fault.ZERO_SIGNATURE
        for r, s, digest in ((n - 1, 1, n - 1 - x), (n - 2, 1, n - 2)):
            outcome = supervisor_of(device).run(programs.verify(SM2), x, y, r, s, digest)
            assert outcome.faults == programs.Fault.BAD_SIGNATURE


def test_every_signature_on_a_small_curve(software):
    n, fields = 29, {"p": 23, "a": 1, "b": 4, "generator": (0, 2), "cofactor": 1}
    toy = ecc.Curve._unchecked(**fields, order=n, name="toy", oid=SM2.oid)
    table, run = multiples(23, 1, toy.generator, n), supervisor_of(software).run
    for d, e in ((1, 0), (27, 11)):
        pairs = [(k, (e + table[k][0]) % n) for k in range(1, n)]
        made = {(r, (k - r * d) * pow(1 + d, -1, n) % n) for k, r in pairs if (r + k) % n}
        valid = {pair for pair in made if all(pair)}
        signed = (run(programs.sign(toy), d, k, e) for k in range(1, n))
        assert {outcome.values for outcome in signed if not outcome.faults} == valid
        offered = itertools.product(range(n + 1), repeat=2)
        verify = programs.verify(toy)
        assert {pair for pair in offered if not run(verify, *table[d], *pair, e).faults} == valid


def test_secret_work_takes_the_same_cycles(model):
    cycles = set()
    for d in (1, example.D, SM2.order - 2):
        key = model.private_key(SM2, d)
        key.sign_digest(bytes(32))
        signing_cycles = model.last_run.cycles
        with supervisor_of(model).call():
            supervisor_of(model).run(programs.mix_secrets(SM2), d, 5, d)
        cycles.add((signing_cycles, model.last_run.cycles))
    assert len(cycles) == 1


@pytest.mark.parametrize(("given", "asked"), [*itertools.product(example.CIPHERTEXTS, repeat=2)])
def test_layouts_are_never_guessed(key, monkeypatch, given, asked):
    ciphertext = example.CIPHERTEXTS[given]
    if given == asked:
        draw(monkeypatch, example.K)
        assert key.public_key().encrypt(b"encryption standard", format=given) == ciphertext
        assert key.decrypt(ciphertext, format=asked.upper()) == b"encryption standard"
    else:
        with pytest.raises(ecc.InvalidCiphertext, match=f"is {given}, not {asked}"):
            key.decrypt(ciphertext, format=asked)


def test_keys_that_name_sm2_as_their_algorithm(software, key):
    usual, odd = "301306072a8648ce3d0201", "301406082a811ccf5501822d"
    for original in (key, key.public_key()):
        fields = core.Sequence.load(original.to_der()).contents
        fields = fields.replace(bytes.fromhex(usual), bytes.fromhex(odd))
        assert bytes.fromhex(odd) in fields
        assert software.load_key(parser.emit(0, 1, 16, fields)).to_der() == original.to_der()


def test_other_writers_points(key):
    raw, der = example.CIPHERTEXTS["c1c3c2"], example.CIPHERTEXTS["der"]
    for ciphertext in (raw[1:], b"\x02" + raw[1:33] + raw[65:]):
        assert key.decrypt(ciphertext, format="c1c3c2") == b"encryption standard"
    negative_y = b"\x30\x7b" + der[2:].replace(b"\x02\x21\x00", b"\x02\x20")
    assert key.decrypt(negative_y, format="der") == b"encryption standard"


@pytest.mark.parametrize("format", example.CIPHERTEXTS)
def test_an_altered_ciphertext_gives_nothing(key, format):
    good = example.CIPHERTEXTS[format]
    flipped = [good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :] for at in range(0, len(good), 9)]
    for bad in (*flipped, good[:-1], good + b"\0", good[:97], b""):
        with pytest.raises(ecc.InvalidCiphertext):
            key.decrypt(bad, format=format)


def test_a_mask_of_zeros_is_drawn_again(software, monkeypatch):
    def mask(point):
        packed = b"".join(value.to_bytes(32, "big") for value in point)
        return hashlib.new("sm3", packed + b"\0\0\0\1").digest()[0]

    points = multiples(SM2.p, SM2.a, SM2.generator, 1000)
    k = next(k for k in range(1, 1000) if mask(points[k]) == 0)
    draw(monkeypatch, k, k + 1)
    sealed = software.public_key(SM2, SM2.generator).encrypt(b"x", format="c1c2c3")
    assert sealed[65] == ord("x") ^ mask(points[k + 1]) != ord("x")


def test_an_exchange_that_disagrees_gives_no_key(software, key):
    other = software.generate_key(SM2)

    def start(id):
        initiator = ecc.Sm2Initiator(key, other.public_key(), id="a", peer_id="", length=50)
        answering = other, key.public_key(), initiator.point
        return initiator, ecc.Sm2Responder(*answering, id="", peer_id=id, length=50)

    initiator, responder = start("a")
    agreed, confirmation = initiator.finish(responder.point, responder.confirmation)
    assert responder.finish(confirmation) == agreed and len(agreed) == 50
    initiator, responder = start("someone else")
    for finish in (
        lambda: initiator.finish(responder.point, responder.confirmation),
        lambda: responder.finish(responder.confirmation),
    ):
        with pytest.raises(ecc.InvalidConfirmation):
            finish()
        with pytest.raises(ecc.InvalidArgument, match="has ended"):
            finish()


REFUSALS = {
    "belongs to SM2": lambda device, _: device.generate_key("P-256").sign(b"", id="me"),
    "at most 8191": lambda _, key: key.sign(b"", id=bytes(8192)),
    "not int": lambda _, key: key.sign(b"", id=5),
    "only one s": lambda _, key: key.sign(b"", low_s=True),
    "order-1": lambda device, _: device.private_key(SM2, SM2.order - 1).sign(b""),
    "needs the ciphertext's format": lambda _, key: key.public_key().encrypt(b"x"),
    "empty message": lambda _, key: key.public_key().encrypt(b"", format="der"),
    "not PublicKey": lambda _, key: ecc.Sm2Initiator(key.public_key(), key.public_key()),
    "one on P-256": lambda device, key: ecc.Sm2Initiator(device.generate_key("P-256"), key),
    "not on SM2": lambda _, key: ecc.Sm2Responder(key, key.public_key(), (1, 2)),
    "length": lambda _, key: ecc.Sm2Initiator(key, key.public_key(), length=0),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_refusals(software, key, cause):
    with pytest.raises(ecc.InvalidArgument, match=cause):
        REFUSALS[cause](software, key)


@pytest.mark.parametrize("length", [0, 3, 55, 56, 63, 64, 65, 119, 120, 1000])
def test_the_fallback_sm3(length):
    data = hashlib.shake_128().digest(length)
    state = Sm3(data[:7])
    state.digest()
    state.update(data[7:])
    assert state.digest() == openssl("dgst", "-sm3", "-binary", input=data)


def test_signing_where_hashlib_lacks_sm3(key, monkeypatch, request):
    def lacking(name, *_):
        raise ValueError(f"unsupported hash type {name}")

    expected = key.sign(MESSAGE, deterministic=True)
    monkeypatch.setattr(hashlib, "new", lacking)
    hashes.load_hash.cache_clear()
    request.addfinalizer(hashes.load_hash.cache_clear)
    assert key.sign(MESSAGE, deterministic=True) == expected
    assert hashes.load_hash("sm3").new is Sm3


def test_an_id_that_cannot_be_encoded_is_named(software):
    with pytest.raises(ecc.InvalidArgument, match="not valid Unicode"):
        software.generate_key("SM2").sign(b"message", id="\ud800")
