"""Flipped bits in the Verilog, and damage to what is resident in the model."""

import json
import logging
from dataclasses import replace

import numpy as np
import pytest

import pynq_driver as ecc
from hw.spec import registers
from hw.spec.cores import FAST
from hw.spec.isa import Control, Op
from pynq_driver import programs
from pynq_driver.backends.model import ModelBus
from pynq_driver.backends.words import to_words
from pynq_driver.cli import main
from pynq_driver.compiler.cache import compile_routine
from pynq_driver.keys import signing
from pynq_driver.measure.bench import faults
from pynq_driver.measure.bench.injection import RESIDENT, FaultyBus
from pynq_driver.schemes import signature_formats as signatures
from pynq_driver.supervisor import FallbackSupervisor, HardwareSupervisor, Outcome
from tests.references import sm2 as example
from tests.references.pyca import Twin
from tests.trust.small_curves import Judge

CURVE, D = ecc.get_curve("P-192"), 3**100
TWIN, PEER = Twin("P-192", D), Twin("P-192", 5**80)
SECRET = TWIN.exchange(PEER)
MESSAGES = [b"zero", b"one"]


def opened(*, auto=False, verify_results=False):
    supervisor = HardwareSupervisor(ModelBus(FAST), FAST)
    supervisor = FallbackSupervisor(supervisor, None) if auto else supervisor
    supervisor.verify_results = verify_results
    return ecc.Device(supervisor)


def damage(device, factory, change, contexts=1, curve=CURVE):
    """Rewrite bundles of a resident program, behind the supervisor's back."""
    hardware, program = device._supervisor.hardware, compile_routine(factory(curve), FAST, contexts)
    loader = hardware._loader
    entry = loader.select(program).entry
    spoiled = replace(program, bundles=tuple(map(change, program.bundles)))
    assert spoiled.bundles != program.bundles
    slots = [loader._slots[modulus] for modulus in program.moduli]
    words = spoiled.encode(entry, slots, [loader._bases[each] for each in program.segments])
    hardware.bus.write(registers.INSTRUCTIONS.offset + 16 * entry, to_words(words, 4).ravel())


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


def shorter_ladder(bundle):
    """The result is another multiple of the point, and so on the curve."""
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


def test_by_default_a_fault_in_a_scalar_is_missed():
    device = opened()
    key = device.private_key(CURVE, D)
    damage(device, programs.exchange, shorter_ladder)
    assert key.exchange(PEER.point) != SECRET
    damage(device, programs.sign, key_as_nonce())
    signature = key.sign(b"one", format="raw")
    assert int.from_bytes(signature[:24], "big") == TWIN.point[0] % CURVE.order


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
def test_by_default_a_point_off_the_curve_is_withheld_and_the_device_goes_on(call):
    factory, contexts, is_right = CALLS[call]
    device = opened()
    key = device.private_key(CURVE, D)
    damage(device, factory, wrong_sums(), contexts)
    with pytest.raises((ecc.HardwareError, ecc.BatchError), match="status 0x10"):
        is_right(key)
    assert is_right(key)


@pytest.mark.parametrize("many", [False, True])
def test_verify_results_reaches_a_verdict_twice(many):
    device = opened(verify_results=True)
    public, signature = device.public_key(CURVE, TWIN.point), TWIN.sign(b"one")
    damage(device, programs.verify, shorter_ladder)
    with pytest.raises((ecc.HardwareError, ecc.BatchError), match="two different"):
        public.verify_many([signature], [b"one"]) if many else public.verify(signature, b"one")


@pytest.mark.parametrize("call", CALLS)
def test_verify_results_withholds_it_and_the_device_goes_on(call):
    factory, contexts, is_right = CALLS[call]
    device = opened(verify_results=True)
    key = device.private_key(CURVE, D)
    if factory is programs.sign:
        key.public_key()
    damage(device, factory, shorter_ladder, contexts)
    with pytest.raises((ecc.HardwareError, ecc.BatchError), match="withheld"):
        is_right(key)
    assert is_right(key)


@pytest.mark.parametrize("many", [False, True])
@pytest.mark.parametrize("deterministic", [False, True])
def test_a_valid_signature_with_another_nonce_is_withheld(many, deterministic):
    device = opened(verify_results=not deterministic)
    key = device.private_key(CURVE, D)
    key.public_key()
    damage(device, programs.sign, key_as_nonce(), 1 + many)
    with pytest.raises((ecc.HardwareError, ecc.BatchError), match="withheld"):
        (key.sign_many if many else key.sign)(
            MESSAGES if many else b"", deterministic=deterministic
        )


def test_it_is_the_returned_bytes_that_are_verified(monkeypatch):
    der = signatures.SIGNATURE_FORMATS["der"]
    broken = der._replace(encode=lambda raw: der.encode(raw[:-1] + bytes([raw[-1] ^ 1])))
    monkeypatch.setitem(signatures.SIGNATURE_FORMATS, "der", broken)
    key = ecc.connect("software", verify_results=True).private_key(CURVE, D)
    with pytest.raises(ecc.HardwareError, match="does not verify"):
        key.sign(b"one")
    with pytest.raises(ecc.BatchError, match="does not verify"):
        opened(verify_results=True).private_key(CURVE, D).sign_many(MESSAGES)


def test_a_wrong_public_key_does_not_block_deterministic_signing_for_good():
    device = opened()
    key = device.private_key(CURVE, D)
    damage(device, programs.public_point, shorter_ladder)
    assert key.public_key().point != TWIN.point
    with pytest.raises(ecc.HardwareError):
        key.sign(b"one", deterministic=True)
    assert TWIN.accepts(key.sign(b"one", deterministic=True), b"one")
    assert key.public_key().point == TWIN.point


def test_sm2_never_hashes_a_wrong_public_key_into_a_deterministic_signature(software):
    curve, device = ecc.get_curve("SM2"), opened(auto=True)
    key = device.private_key(curve, example.D)
    damage(device, programs.public_point, shorter_ladder, curve=curve)
    key.public_key()
    signature = key.sign(b"one", deterministic=True)
    software.public_key(curve, Judge(curve, example.D).point).verify(signature, b"one")


def flip_on_the_way_out(device, monkeypatch, bit):
    """In the next result's first value, after the core's own checks."""
    hardware = device._supervisor.hardware

    def run(routine, *inputs):
        monkeypatch.undo()
        first, *others = hardware.run(routine, *inputs).values
        return Outcome(0, (first ^ 1 << bit, *others))

    monkeypatch.setattr(hardware, "run", run)


@pytest.mark.parametrize(("call", "bit"), [("public_key", 0), ("sign", 192), ("exchange", 192)])
def test_a_result_that_cannot_be_right_is_a_fault(monkeypatch, call, bit):
    """P-521's values have such spare bits."""
    device = opened(auto=True)
    flip_on_the_way_out(device, monkeypatch, bit)
    assert CALLS[call][2](device.private_key(CURVE, D))
    assert device.fallbacks == 1


def test_a_batch_withholds_an_s_that_is_too_large_to_lower(monkeypatch):
    device = opened(verify_results=True)
    honest = device._supervisor.run_blocks

    def run_blocks(routine, blocks):
        for results in honest(routine, blocks):
            if routine is programs.sign(CURVE):
                results[:, -routine.words :] = 0xFFFF_FFFF
            yield results

    monkeypatch.setattr(device._supervisor, "run_blocks", run_blocks)
    with pytest.raises(ecc.BatchError, match="withheld"):
        device.private_key(CURVE, D).sign_many(MESSAGES, low_s=True)


def test_an_array_that_changes_under_the_call_repeats_no_nonce(software, monkeypatch):
    key, digests = software.private_key(CURVE, D), np.ones((1, 24), np.uint8)
    others = key.sign_array(digests + 1, deterministic=True)
    copied, checked = signing.rows_to_words, signing.Signer._refuted

    def copy_then_change(*arguments):
        words = copied(*arguments)
        digests[:] = 2
        return words

    def change_back_then_check(*arguments):
        digests[:] = 1
        return checked(*arguments)

    monkeypatch.setattr(signing, "rows_to_words", copy_then_change)
    monkeypatch.setattr(signing.Signer, "_refuted", change_back_then_check)
    assert (key.sign_array(digests, deterministic=True)[0, :24] != others[0, :24]).any()


@pytest.mark.parametrize("many", [False, True])
def test_a_forgery_is_not_accepted_for_a_lost_fault_bit(many):
    device = opened()
    public, signature = device.public_key(CURVE, TWIN.point), TWIN.sign(b"one")
    damage(device, programs.verify, without_faults)
    with pytest.raises((ecc.HardwareError, ecc.BatchError)):
        public.verify_many([signature], [b"two"]) if many else public.verify(signature, b"two")


def test_results_that_never_arrive_are_faults(monkeypatch):
    device = opened()
    engine = device._supervisor.bus._engine
    monkeypatch.setattr(engine, "run_block", lambda *_: iter([1]))
    with pytest.raises(ecc.BatchError, match="withheld"):
        device.private_key(CURVE, D).exchange_many([PEER.point])


@pytest.mark.parametrize("harm", [shorter_ladder, hang])
@pytest.mark.parametrize("call", CALLS)
def test_auto_redoes_the_job_in_software_and_says_so(call, harm, caplog):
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


def test_the_second_try_has_a_fresh_nonce(monkeypatch):
    device = opened(auto=True)
    supervisor, nonces = device._supervisor, []

    def faulty(_routine, _d, nonce, _z):
        nonces.append(nonce)
        return Outcome(programs.Fault.CORRUPT, (0, 0))

    monkeypatch.setattr(supervisor.hardware, "run", faulty)
    signature = device.private_key(CURVE, D).sign(b"one", format="raw")
    spent = Twin("P-192", *nonces).point[0] % CURVE.order
    assert int.from_bytes(signature[:24], "big") != spent


def test_auto_finishes_a_long_batch_on_the_core_after_losing_a_block(monkeypatch):
    device = opened(auto=True)
    monkeypatch.setattr(device._supervisor, "BLOCK_JOBS", 2)
    key, messages = device.private_key(CURVE, D), [b"%d" % number for number in range(8)]
    damage(device, programs.sign, hang, 2)
    signed = key.sign_many(iter(messages))
    assert len(signed) == 8 and all(map(TWIN.accepts, signed, messages))
    assert device._supervisor.tally.cycles > 0


def test_a_sources_own_hardware_error_does_not_cut_a_batch_short(monkeypatch):
    def source():
        yield from MESSAGES
        raise ecc.HardwareError("another device failed")

    device = opened(auto=True)
    monkeypatch.setattr(device._supervisor, "BLOCK_JOBS", 1)
    with pytest.raises(ecc.HardwareError, match="another device"):
        device.private_key(CURVE, D).sign_many(source())


def test_every_part_of_the_design_can_be_struck(rtl):
    bus = FaultyBus(FAST)
    units = {unit.role for unit in FAST.units}
    assert {*RESIDENT, *units, "registers", "AXI ports"} <= bus.parts.keys()
    bus.close()


def test_the_campaign_tells_the_default_from_the_option(rtl, monkeypatch):
    monkeypatch.setattr(faults, "OPERATIONS", ("sign",))
    default, checked = (faults.run_campaign(12, on, parts=["moduli"]).total for on in (False, True))
    assert default[faults.WRONG] > 0
    assert checked[faults.WRONG] == 0 and checked[faults.DETECTED] > 0


@pytest.mark.parametrize("count", [14, pytest.param(1001, marks=pytest.mark.full)])
def test_with_the_option_nothing_wrong_is_released(rtl, capsys, count):
    assert main(["bench", "--json", "--verify-results", "--faults", str(count)]) == 0
    counts = json.loads(capsys.readouterr().out)["by_operation"].values()
    assert sum(sum(each.values()) for each in counts) == count
    assert not any(each.get(faults.WRONG) for each in counts)
