"""Flipped bits in the Verilog, and damage to what is resident in the model."""

import logging
from dataclasses import replace

import numpy as np
import pytest

import pynq_driver as ecc
from hw.spec import isa, registers
from hw.spec.isa import Control, Op
from pynq_driver.crypto.schemes import signature_formats as signatures
from pynq_driver.crypto.schemes.dsa.fabric_routines import verifying_message
from pynq_driver.crypto.schemes.dsa.nonces import DeterministicNonces
from pynq_driver.crypto.schemes.ecdsa import ECDSA
from pynq_driver.engine.backends.words import to_words
from pynq_driver.engine.compiler.cache import compile_routine
from pynq_driver.engine.supervisor import Outcome
from tests import formulas as programs
from tests.inside import auto_on_model, bus_of, driver_of, supervisor_of, tamper
from tests.references import sm2 as example
from tests.references.pyca import Twin
from tests.trust.cores import TRUSTED
from tests.trust.small_curves import Judge

CURVE, D = ecc.get_curve("P-192"), 3**100
TWIN, PEER = Twin("P-192", D), Twin("P-192", 5**80)
SECRET = TWIN.exchange(PEER)
MESSAGES = [b"zero", b"one"]


@pytest.fixture(params=TRUSTED)
def opened(request):
    def connect(*, auto=False, verify_results=False):
        """Without masks, so that calls run the routines that `programs` names."""
        options = {"verify_results": verify_results, "blinding": False}
        if auto:
            return auto_on_model(request.param, **options)
        return ecc.connect("model", request.param, **options)

    return connect


def damage(device, factory, change, contexts=1, curve=CURVE):
    """Rewrite bundles of a resident program, behind the supervisor's back."""
    hardware, program = driver_of(device), compile_routine(factory(curve), device.core, contexts)
    loader = hardware.loader
    entry = loader.select(program).entry
    spoiled = replace(program, bundles=tuple(map(change, program.bundles)))
    assert spoiled.bundles != tuple(program.bundles)
    slots = [loader.moduli.places[modulus].start for modulus in program.moduli]
    words = spoiled.encode(
        entry, slots, [loader.tables.places[each].start for each in program.segments]
    )
    hardware.bus.write(registers.INSTRUCTIONS.offset + 16 * entry, to_words(words, 4).ravel())


def verify_short(curve):
    """What a batch of short messages runs."""
    return verifying_message(ECDSA.verify, curve, 1)


def key_as_nonce():
    """One flipped bit: the nonce is read from register 0, which holds the key."""
    pending = [True]

    def change(bundle):
        first, second = bundle.slots
        if pending and first.op is Op.MUL and first.a == 1:
            pending.clear()
            return replace(bundle, slots=(replace(first, a=0), second))
        return bundle

    return change


def other_digits(bundle):
    """The result is another multiple of the point, in the same time, and so on the curve."""
    steps = isa.DIGIT_IMMEDIATE.unpack(bundle.immediate)["step"]
    cuts = bundle.slots[-1].op in (Op.BITS, Op.MIRROR)
    return replace(bundle, immediate=bundle.immediate + 1) if cuts and steps else bundle


def shorter_ladder(bundle):
    return (
        replace(bundle, argument=bundle.argument - 2) if bundle.control is Control.LOOP else bundle
    )


def wrong_sums():
    """From the first loop to its end, so that the point leaves the curve."""
    seen = set()

    def change(bundle):
        first, second = bundle.slots
        if Control.LOOP in seen and Control.AGAIN not in seen and second.op is Op.SUB:
            second = replace(second, op=Op.ADD)
        seen.add(bundle.control)
        return replace(bundle, slots=(first, second))

    return change


def hang(bundle):
    return replace(bundle, control=Control.WAIT) if bundle.control is Control.STOP else bundle


def without_faults(bundle):
    first, second = bundle.slots
    return (
        replace(bundle, slots=(first, replace(second, op=Op.NOP)))
        if second.op is Op.FAULT
        else bundle
    )


CALLS = {
    "exchange": (programs.exchange, 1, lambda key: key.exchange(PEER.point) == SECRET),
    "exchange_many": (
        programs.exchange,
        2,
        lambda key: key.exchange_many([PEER.point] * 2) == [SECRET] * 2,
    ),
    "public_key": (programs.public_point, 1, lambda key: key.public_key().point == TWIN.point),
    "sign": (programs.sign, 1, lambda key: TWIN.accepts(key.sign(b"one"), b"one")),
    "sign_many": (
        programs.sign,
        2,
        lambda key: all(map(TWIN.accepts, key.sign_many(MESSAGES), MESSAGES)),
    ),
}


@pytest.mark.parametrize("call", CALLS)
def test_by_default_a_point_off_the_curve_is_withheld_and_the_device_goes_on(opened, call):
    factory, contexts, is_right = CALLS[call]
    device = opened()
    key = device.private_key(CURVE, D)
    damage(device, factory, wrong_sums(), contexts)
    with pytest.raises((ecc.HardwareError, ecc.BatchError), match="status 0x10"):
        is_right(key)
    assert is_right(key)


@pytest.mark.parametrize("many", [False, True])
def test_verify_results_reaches_a_verdict_twice(opened, many):
    device = opened(verify_results=True)
    public, signature = device.public_key(CURVE, TWIN.point), TWIN.sign(b"one")
    damage(device, verify_short if many else programs.verify, other_digits)
    with pytest.raises((ecc.HardwareError, ecc.BatchError), match="two different"):
        public.verify_many([signature], [b"one"]) if many else public.verify(signature, b"one")


@pytest.mark.parametrize("call", CALLS)
def test_verify_results_withholds_it_and_the_device_goes_on(opened, call):
    factory, contexts, is_right = CALLS[call]
    device = opened(verify_results=True)
    key = device.private_key(CURVE, D)
    if factory is programs.sign:
        key.public_key()
    damage(device, factory, other_digits, contexts)
    with pytest.raises((ecc.HardwareError, ecc.BatchError), match="withheld"):
        is_right(key)
    assert is_right(key)


@pytest.mark.parametrize("many", [False, True])
@pytest.mark.parametrize("deterministic", [False, True])
def test_a_valid_signature_with_another_nonce_is_withheld(opened, many, deterministic):
    device = opened(verify_results=not deterministic)
    key = device.private_key(CURVE, D)
    key.public_key()
    damage(device, programs.sign, key_as_nonce(), 1 + many)
    with pytest.raises((ecc.HardwareError, ecc.BatchError), match="withheld"):
        (key.sign_many if many else key.sign)(
            MESSAGES if many else b"", deterministic=deterministic
        )


def test_it_is_the_returned_bytes_that_are_verified(opened, monkeypatch):
    der = signatures.SIGNATURE_FORMATS["der"]

    def spoiled(column, width):
        return [each[:-1] + bytes([each[-1] ^ 1]) for each in der.encode_column(column, width)]

    broken = der._replace(encode_column=spoiled)
    monkeypatch.setitem(signatures.SIGNATURE_FORMATS, "der", broken)
    key = ecc.connect("software", verify_results=True).private_key(CURVE, D)
    with pytest.raises(ecc.HardwareError, match="does not verify"):
        key.sign(b"one")
    with pytest.raises(ecc.BatchError, match="does not verify"):
        opened(verify_results=True).private_key(CURVE, D).sign_many(MESSAGES)


def test_a_wrong_public_key_does_not_block_deterministic_signing_for_good(opened):
    device = opened()
    key = device.private_key(CURVE, D)
    damage(device, programs.public_point, other_digits)
    assert key.public_key().point != TWIN.point
    with pytest.raises(ecc.HardwareError):
        key.sign(b"one", deterministic=True)
    assert TWIN.accepts(key.sign(b"one", deterministic=True), b"one")
    assert key.public_key().point == TWIN.point


def test_sm2_never_hashes_a_wrong_public_key_into_a_deterministic_signature(opened, software):
    curve, device = ecc.get_curve("SM2"), opened(auto=True)
    key = device.private_key(curve, example.D)
    damage(device, programs.public_point, other_digits, curve=curve)
    key.public_key()
    signature = key.sign(b"one", deterministic=True)
    software.public_key(curve, Judge(curve, example.D).point).verify(signature, b"one")


@pytest.mark.parametrize(
    ("call", "spoil"),
    [("public_key", lambda x: x ^ 1), *((call, lambda _: 2**192 - 1) for call in CALLS)],
)
def test_a_result_that_cannot_be_right_is_a_fault(opened, monkeypatch, call, spoil):
    """The first value of the next result changes, after the core's own checks."""
    device, pending = opened(auto=True), [spoil]

    def changed(_routine, _inputs, outcome, _row):
        first, *others = outcome.values
        return Outcome(0, (pending.pop()(first) if pending else first, *others))

    tamper(monkeypatch, device, changed)
    assert CALLS[call][2](device.private_key(CURVE, D))
    assert device.fallbacks == 1


@pytest.mark.parametrize("verify_results", [False, True])
@pytest.mark.parametrize("s", [CURVE.order, 2**192 - 1], ids=["order", "ones"])
def test_a_batch_withholds_an_s_that_is_too_large(opened, monkeypatch, verify_results, s):
    def too_large(routine, _inputs, outcome, _row):
        return Outcome(0, (outcome.values[0], s)) if routine is programs.sign(CURVE) else outcome

    tamper(monkeypatch, device := opened(verify_results=verify_results), too_large)
    with pytest.raises(ecc.BatchError, match="withheld"):
        device.private_key(CURVE, D).sign_many(MESSAGES, low_s=True)


def test_an_array_that_changes_under_the_call_repeats_no_nonce(software, monkeypatch):
    key, digests = software.private_key(CURVE, D), np.ones((1, 24), np.uint8)
    others = key.sign_array(digests + 1, deterministic=True)
    draw = DeterministicNonces.draw

    def change_then_draw(*arguments):
        digests[:] = 2
        return draw(*arguments)

    monkeypatch.setattr(DeterministicNonces, "draw", change_then_draw)
    assert (key.sign_array(digests, deterministic=True)[0, :24] != others[0, :24]).any()


@pytest.mark.parametrize("many", [False, True])
def test_a_forgery_is_not_accepted_for_a_lost_fault_bit(opened, many):
    device = opened()
    public, signature = device.public_key(CURVE, TWIN.point), TWIN.sign(b"one")
    damage(device, verify_short if many else programs.verify, without_faults)
    with pytest.raises((ecc.HardwareError, ecc.BatchError)):
        public.verify_many([signature], [b"two"]) if many else public.verify(signature, b"two")


@pytest.mark.parametrize("call", ["exchange", "exchange_many"])
def test_by_default_a_program_must_take_its_known_cycles(opened, call):
    factory, contexts, is_right = CALLS[call]
    device = opened()
    key = device.private_key(CURVE, D)
    damage(device, factory, shorter_ladder, contexts)
    with pytest.raises(ecc.HardwareError, match="always takes"):
        is_right(key)
    assert is_right(key)


def test_results_that_never_arrive_are_faults(opened, monkeypatch):
    device = opened()
    engine = bus_of(device)._engine
    monkeypatch.setattr(engine, "run_block", lambda *_: iter([1]))
    with pytest.raises(ecc.HardwareError):
        device.private_key(CURVE, D).exchange_many([PEER.point])


@pytest.mark.parametrize("harm", [other_digits, hang])
@pytest.mark.parametrize("call", CALLS)
def test_auto_redoes_the_job_in_software_and_says_so(opened, call, harm, caplog):
    factory, contexts, is_right = CALLS[call]
    device = opened(auto=True, verify_results=True)
    key = device.private_key(CURVE, D)
    if factory is programs.sign:
        key.public_key()
    damage(device, factory, harm, contexts)
    with caplog.at_level(logging.WARNING):
        assert is_right(key)
    assert (device.last_run.backend, device.fallbacks) == ("software", 1)
    assert len(caplog.messages) == 1 and "software after a fault" in caplog.messages[0]
    assert is_right(key) and key.exchange(PEER.point) == SECRET
    assert (device.last_run.backend, device.fallbacks) == ("model", 1)


def test_the_second_try_has_a_fresh_nonce(opened, monkeypatch):
    device = opened(auto=True)
    nonces = []

    def faulty(_routine, inputs, outcome, _row):
        nonces.append(inputs[1])
        return outcome if nonces[1:] else Outcome(programs.Fault.CORRUPT, (0, 0))

    tamper(monkeypatch, device, faulty)
    signature = device.private_key(CURVE, D).sign(b"one", format="raw")
    spent = Twin("P-192", nonces[0]).point[0] % CURVE.order
    assert int.from_bytes(signature[:24], "big") != spent


def test_auto_finishes_a_long_batch_on_the_core_after_losing_a_block(opened, monkeypatch):
    device = opened(auto=True)
    monkeypatch.setattr(supervisor_of(device), "BLOCK_JOBS", 2)
    key, messages = device.private_key(CURVE, D), [b"%d" % number for number in range(8)]
    damage(device, programs.sign, hang, 2)
    signed = key.sign_many(iter(messages))
    assert len(signed) == 8 and all(map(TWIN.accepts, signed, messages))
    assert supervisor_of(device).tally.cycles > 0


def test_a_sources_own_hardware_error_does_not_cut_a_batch_short(opened, monkeypatch):
    def source():
        yield from MESSAGES
        raise ecc.HardwareError("another device failed")

    device = opened(auto=True)
    monkeypatch.setattr(supervisor_of(device), "BLOCK_JOBS", 1)
    with pytest.raises(ecc.HardwareError, match="another device"):
        device.private_key(CURVE, D).sign_many(source())


@pytest.mark.parametrize("options", [{"method": "naf"}, {"partition": "point"}], ids=str)
def test_a_scheduled_multiple_is_checked_like_the_plain_one(opened, monkeypatch, options):
    def flipped(result):
        return result[:4] + bytes([result[4] ^ 1]) + result[5:]

    device = opened()
    read = driver_of(device).port.result
    with monkeypatch.context() as patch, pytest.raises(ecc.HardwareError, match="withheld"):
        patch.setattr(driver_of(device).port, "result", lambda words: flipped(read(words)))
        device.multiply(CURVE, 5, CURVE.generator, **options)
    assert device.multiply(CURVE, 5, CURVE.generator, **options) == Twin("P-192", 5).point


def test_verify_results_runs_a_scheduled_multiple_twice(opened, monkeypatch):
    device, answers = opened(verify_results=True), iter([TWIN.point, PEER.point])
    monkeypatch.setattr(supervisor_of(device), "run_pieces", lambda *_: Outcome(0, next(answers)))
    with pytest.raises(ecc.HardwareError, match="two different"):
        device.multiply(CURVE, 5, CURVE.generator, method="naf")


@ecc.program(23)
def cube(x):
    return x * x * x


OTHER_WAYS_IN = {
    "field": lambda device: device.field(23).multiply(5, 6) == 7,
    "function": lambda device: cube(device, 3) == 4,
    "method": lambda d: (
        d.multiply(CURVE, 5, TWIN.point, method="naf") == Twin("P-192", 5 * D).point
    ),
}


@pytest.mark.parametrize("way", OTHER_WAYS_IN)
def test_auto_redoes_a_fault_whichever_way_the_job_came_in(opened, monkeypatch, way):
    def lost(*_, **__):
        raise ecc.HardwareError("the coprocessor lost its job")

    device = opened(auto=True)
    monkeypatch.setattr(driver_of(device).port, "finish", lost)
    assert OTHER_WAYS_IN[way](device)
    assert (device.last_run.backend, device.fallbacks) == ("software", 1)
