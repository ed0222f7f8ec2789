"""Blinded jobs give the plain results, and show the core no key."""

import hashlib
import itertools
import random
from dataclasses import replace
from operator import add, mul

import ecdsa
import numpy as np
import pytest
from cryptography.hazmat.primitives.asymmetric import x25519

import pynq_driver as ecc
from pynq_driver.crypto.formulas import randomness, routines
from pynq_driver.crypto.schemes import blinding
from pynq_driver.crypto.schemes.ecdsa import routines as ecdsa_routines
from pynq_driver.crypto.schemes.x25519 import routines as x25519_routines
from pynq_driver.engine.compiler.evaluate import evaluate
from pynq_driver.engine.compiler.graph import Kind
from pynq_driver.measure.bench import leakage, protections
from tests import formulas as programs
from tests.conftest import opened_device
from tests.inside import fix_nonce, supervisor_of, tamper
from tests.programs.toys import GF23, curves_over, multiples
from tests.references import sm2 as example
from tests.references.pyca import Twin
from tests.trust.cores import TRUSTED, skip_unless_served
from tests.trust.small_curves import COFACTOR_CURVE, SMALL_CURVES


@pytest.fixture(scope="module", params=TRUSTED)
def blinded_rtl(request):
    yield from opened_device("rtl", request.param, blinding=True, verify_results=True)


@pytest.fixture(scope="module", params=TRUSTED)
def blinded(request):
    yield from opened_device("model", request.param, blinding=True)


@pytest.mark.parametrize(
    "name",
    ["P-256", *(pytest.param(n, marks=pytest.mark.full) for n in ("P-192", "P-384", "P-521"))],
)
def test_on_the_verilog_against_openssl_and_rfc_6979(blinded_rtl, name):
    skip_unless_served(blinded_rtl, name)
    d = 3**100
    key, twin, peer = blinded_rtl.private_key(name, d), Twin(name, d), Twin(name, 77)
    assert key.public_key().point == twin.point
    assert key.exchange(peer.point) == twin.exchange(peer)
    assert key.exchange_many([peer.point] * 2) == [twin.exchange(peer)] * 2
    theirs = ecdsa.SigningKey.from_secret_exponent(d, getattr(ecdsa, f"NIST{name[2:]}p"))
    expected = theirs.sign_deterministic(b"one", hashlib.sha256)
    options = {"deterministic": True, "hash": "sha256", "format": "raw"}
    assert [key.sign(b"one", **options), *key.sign_many([b"one"] * 2, **options)] == [expected] * 3


def test_every_split_of_every_scalar_on_toy_curves():
    for curve in [GF23, *itertools.islice(curves_over(11), 0, None, 7)]:
        n, masks = curve.order, itertools.cycle(range(1, min(curve.p, curve.order)))
        table = multiples(curve.p, curve.a, curve.generator, n)
        for first, second in itertools.product(range(n), repeat=2):
            point = table[(first + second) % n]
            expected = (0, point) if point else (programs.Fault.INFINITY, (0, 0))
            inputs = next(masks), first, second
            assert evaluate(programs.blinded_public_point(curve), inputs) == expected
            assert evaluate(programs.blinded_multiply(curve), (*inputs, *table[1])) == expected


def test_sm2s_examples(blinded, monkeypatch):
    key = blinded.private_key("SM2", example.D)
    assert key.decrypt(example.CIPHERTEXTS["der"], format="der") == b"encryption standard"
    fix_nonce(monkeypatch, example.K)
    assert key.sign(b"message digest", deterministic=True, format="raw") == example.SIGNATURE
    alice, bob = (blinded.private_key("SM2", d) for d in example.EXCHANGE_KEYS)
    nonces = iter(example.EXCHANGE_NONCES)
    monkeypatch.setattr(
        "pynq_driver.crypto.schemes.weierstrass.random_scalar", lambda _: next(nonces)
    )
    initiator = ecc.Sm2Initiator(alice, bob.public_key())
    responder = ecc.Sm2Responder(bob, alice.public_key(), initiator.point)
    assert initiator.finish(responder.point, responder.confirmation) == (example.AGREED, example.SA)


def test_x25519_on_the_curve_and_its_twist(blinded):
    scalar = bytes(range(32))
    key, twin = blinded.private_key("X25519", scalar), x25519.X25519PrivateKey
    peers = [u.to_bytes(32, "little") for u in (9, 2, 3, 4)]
    publics = map(x25519.X25519PublicKey.from_public_bytes, peers)
    expected = list(map(twin.from_private_bytes(scalar).exchange, publics))
    assert key.exchange_many(peers) == expected
    assert key.exchange(peers[1]) == expected[1]
    with pytest.raises(ecc.InvalidKey, match="small order"):
        key.exchange((1).to_bytes(32, "little"))


def test_a_binary_curve_in_software():
    plain, masked = (ecc.connect("software", blinding=on) for on in (False, True))
    keys = [device.private_key("K-163", 12345) for device in (plain, masked)]
    assert len({key.sign(b"one", deterministic=True) for key in keys}) == 1
    assert len({key.exchange(keys[0].public_key()) for key in keys}) == 1


def test_no_job_holds_a_key_or_repeats(blinded, monkeypatch):
    seen, d = [], 3**100

    def note(routine, inputs, outcome, _row):
        if routine.secret:
            seen.append(inputs)
        return outcome

    tamper(monkeypatch, blinded, note)
    key = blinded.private_key("P-192", d)
    for _ in range(2):
        key.sign(b"one", deterministic=True)
        key.exchange(key.public_key())
    assert len(seen) == 7 and not any(d in inputs for inputs in seen)
    assert len({value for inputs in seen for value in inputs[:3]}) == 3 * len(seen)


def under_three_masks(routine, *inputs):
    routine = replace(routine)  # a new one, so that its formula is traced anew
    return {evaluate(routine, (mask, *inputs))[1] for mask in (1, 2, 3)}


@pytest.mark.parametrize("curve", [SMALL_CURVES[-1], COFACTOR_CURVE], ids=["prime", "cofactor"])
def test_the_mask_reaches_z(curve, monkeypatch):
    monkeypatch.setattr(routines, "checked_residues", lambda _, point: [point.z.residue()] * 2)
    of_generator = programs.blinded_public_point(curve)
    assert len(under_three_masks(of_generator, 2, 3)) == 3
    assert len(under_three_masks(programs.public_point.masked(curve), 2)) == 3
    assert len(under_three_masks(programs.multiply.masked(curve), 3, *curve.generator)) > 1
    of_point = programs.blinded_multiply(curve)
    assert len(under_three_masks(of_point, 2, 3, *curve.generator)) > 1


def test_the_mask_reaches_x25519s_z(monkeypatch):
    monkeypatch.setattr(x25519_routines, "checked_lower_u", lambda pair, *_: pair.lower_z.residue())
    assert len(under_three_masks(x25519_routines.BLINDED_LADDER, 2, 3, 9)) == 3
    assert len(under_three_masks(x25519_routines.MASKED_LADDER, 2, 9)) == 3


def values_held(routine, *inputs):
    """The sums and products modulo the order that a job computes."""
    held, order = set(), SMALL_CURVES[-1].order

    def noting(operation):
        def compute(modulus, a, b):
            held.update([operation(a, b) % modulus] * (modulus == order))
            return operation(a, b) % modulus

        return compute

    faults, outputs = evaluate(routine, inputs, {Kind.ADD: noting(add), Kind.MUL: noting(mul)})
    assert not faults
    return outputs, held


def test_the_key_enters_s_only_masked():
    curve, d, k, z = SMALL_CURVES[-1], 1234, 2345, 3456
    (r, s), plain = values_held(ecdsa_routines.sign(curve), d, k, z)
    telling = {r * d % curve.order, (r * d + z) % curve.order}
    assert telling <= plain
    for formula, secrets in (("masked", (d, k)), ("blinded", (d - 7, 7, k - 9, 9))):
        routine = getattr(ecdsa_routines.sign, formula)(curve)
        signature, held = values_held(routine, 777, *secrets, z)
        assert signature == (r, s) and not held & {*telling, d, k}


def test_a_mask_of_zero_is_replaced_on_a_toy_curve():
    curve, sign = SMALL_CURVES[-1], ecdsa_routines.sign
    for random_word in (0, curve.p, curve.order):
        assert evaluate(sign.masked(curve), (random_word, 5, 6, 7)) == evaluate(
            sign(curve), (5, 6, 7)
        )


def test_a_variable_time_core_is_refused():
    with ecc.connect("model", "nist", blinding=True, allow_variable_time=True) as device:
        with pytest.raises(ecc.InvalidArgument, match="constant-time core"):
            device.generate_key("P-256")


def test_a_stream_is_refused_after_a_swap_to_such_a_core():
    with ecc.connect("model", blinding=True, allow_variable_time=True) as device:
        supervisor_of(device).BLOCK_JOBS = 1
        key = device.private_key(SMALL_CURVES[0], 101)
        with key.sign_stream(itertools.repeat(b"one")) as stream:
            next(stream)
            device.swap_core("divider")
            with pytest.raises(ecc.InvalidArgument, match="constant-time core"):
                next(stream)


def test_it_says_once_that_openssl_does_not_blind_so(caplog):
    key = ecc.connect("software", blinding=True).generate_key("P-256")
    key.sign_many([b"one", b"two"])
    assert len(caplog.messages) == 1 and "blinding does not apply" in caplog.messages[0]


def test_welchs_t():
    first, second = np.array([[1, 5, 7], [3, 5, 7]]), np.array([[4, 5, 6], [8, 5, 6]])
    assert leakage.welch_t(first, second).tolist() == [-4 / 5**0.5, 0, np.inf]


def leak(backend, experiment, on, traces):
    with ecc.connect(backend, activity=True, blinding=on) as device:
        return leakage.measure_leakage(device, SMALL_CURVES[-1], experiment, traces).leaking_cycles


@pytest.fixture(params=["model", "rtl"])
def counter(request, monkeypatch):
    request.getfixturevalue(request.param)
    seeded = random.Random(1).randrange
    for module in (blinding, randomness):
        monkeypatch.setattr(module, "random_below", seeded)
    return request.param


@pytest.mark.full
def test_blinding_hides_a_fixed_key_from_the_t_test(counter):
    assert leak(counter, "exchange, key fixed", False, 70) > 5
    assert leak(counter, "exchange, key fixed", True, 40) == 0


@pytest.mark.full
def test_random_coordinates_hide_what_fixed_shares_would_show(counter, monkeypatch):
    monkeypatch.setattr(blinding, "shares", lambda curve, d: (5, (d - 5) % curve.order))
    scaled = leak(counter, "exchange, key and peer fixed", True, 15)
    monkeypatch.setattr(blinding, "random_nonzero", lambda _: 1)
    assert leak(counter, "exchange, key and peer fixed", True, 15) > 2 * scaled


@pytest.mark.full
def test_each_protection_has_a_cost():
    found = protections.measure_costs(lambda **options: ecc.connect("model", **options), batch=2)
    cycles = {(cost.setting, cost.work): cost.cycles for cost in found}
    assert cycles["verify_results", "exchange"] == 2 * cycles["default", "exchange"]
    assert cycles["blinding", "verify"] == cycles["default", "verify"]
    assert cycles["default", "sign"] < cycles["blinding", "sign"] < 2 * cycles["default", "sign"]
