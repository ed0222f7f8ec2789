"""Cycle counts are exact. A change here is a change in speed: update docs/performance.md too."""

import random

import pytest

import pynq_driver as ecc


@pytest.mark.parametrize(
    ("name", "cycles"),
    [("P-256", 15203), ("brainpoolP256r1", 21491), ("P-384", 81063), ("P-521", 110018)],
)
def test_one_multiplication(rtl, model, name, cycles):
    for device in (rtl, model):
        device.multiply(name, 12345, ecc.get_curve(name).generator)
        assert device.last_run.cycles == cycles
    assert model.profile("multiply", name).cycles == cycles


def batch_cycles(device, jobs):
    draw = random.Random(jobs)
    key = device.private_key("P-256", draw.getrandbits(255))
    public, messages = key.public_key(), [draw.randbytes(64) for _ in range(jobs)]
    cycles = {}
    signatures = key.sign_many(messages)
    cycles["sign"] = device.last_run.cycles
    assert all(public.verify_many(signatures, messages))
    cycles["verify"] = device.last_run.cycles
    assert len(set(key.exchange_many([public] * jobs))) == 1
    cycles["exchange"] = device.last_run.cycles
    return cycles


@pytest.mark.parametrize("jobs", [4, 14])
def test_the_model_and_the_profile_have_the_rtls_cycles_for_batches(rtl, model, jobs):
    counted = batch_cycles(rtl, jobs)
    assert batch_cycles(model, jobs) == counted
    profiles = {name: model.profile(name, "P-256", jobs=jobs, message_bytes=64) for name in counted}
    assert {name: each.cycles for name, each in profiles.items()} == counted


def test_four_jobs_run_interleaved(rtl):
    assert batch_cycles(rtl, 4)["exchange"] < 1.5 * batch_cycles(rtl, 1)["exchange"]


@pytest.mark.parametrize(
    ("name", "cycles"), [("sign", 283430), ("verify", 1059354), ("exchange", 827199)]
)
def test_a_batch_of_256(model, name, cycles):
    assert model.profile(name, "P-256", jobs=256).cycles == cycles


def test_a_profile_accounts_for_every_cycle(model):
    profile = model.profile("multiply", "P-256")
    assert sum(profile.phases.values()) == profile.cycles
    # 11 products for each bit, and a few dozen around the ladder.
    assert 0 < profile.busy["multiplier"] - 11 * 256 < 64
    assert profile.busy["inverter"] == 38 * 25
    assert "multiplier" in str(profile)


def test_profiles_refuse_what_they_cannot_describe(model, software):
    with pytest.raises(ecc.InvalidArgument, match="sign, verify"):
        model.profile("encrypt", "P-256")
    with pytest.raises(ecc.InvalidArgument, match="jobs"):
        model.profile("sign", "P-256", jobs=0)
    with pytest.raises(ecc.InvalidArgument, match="software"):
        software.profile("sign", "P-256")
