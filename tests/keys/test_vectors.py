"""Published vectors: a seeded sample on each simulation, and all of them in software and on rtl."""

import random
import re

import pytest
from cryptography.hazmat.primitives.asymmetric.utils import encode_dss_signature

import pynq_driver as ecc
from tests.inside import fix_nonce
from tests.references.vectors import NIST_CURVES, fips, key_agreements, rfc6979

FULL = pytest.mark.full


def point(case, name="Q"):
    return int(case[f"{name}x"], 16), int(case[f"{name}y"], 16)


def signature(case):
    return encode_dss_signature(int(case["R"], 16), int(case["S"], 16))


def passes(case):
    return case.get("Result", "P").startswith("P")


def check_key_pair(device, curve, case):
    assert device.private_key(curve, int(case["d"], 16)).public_key().point == point(case)


def check_public_key(device, curve, case):
    if passes(case):
        assert device.public_key(curve, point(case)).point == point(case)
    else:
        with pytest.raises(ecc.InvalidKey):
            device.public_key(curve, point(case))


def check_signing(device, curve, case):
    key = device.private_key(curve, int(case["d"], 16))
    with pytest.MonkeyPatch.context() as patch:
        fix_nonce(patch, int(case["k"], 16))
        assert key.sign(bytes.fromhex(case["Msg"]), hash=case["hash"]) == signature(case)


def check_verifying(device, curve, case):
    public = device.public_key(curve, point(case))
    try:
        public.verify(signature(case), bytes.fromhex(case["Msg"]), hash=case["hash"])
    except ecc.InvalidSignature:
        assert not passes(case)
    else:
        assert passes(case)


def check_agreement(device, curve, case):
    try:
        key = device.private_key(curve, int(case["dsIUT"], 16))
        own = device.public_key(curve, point(case, "QsIUT"))
        secret = key.exchange(device.public_key(curve, point(case, "QsCAVS")))
    except ecc.InvalidKey:
        assert re.search("fails PKV|private key d changed", case["Result"])
    else:
        agreed = int.from_bytes(secret, "big") == int(case["Z"], 16) and key.public_key() == own
        assert agreed == passes(case)
        assert len(secret) == key.curve.field_bytes


def check_deterministic(device, curve, case):
    key, message = device.load_key(case["pem"]), case["Input"].strip('"').encode()
    made = key.sign(message, hash=case["DigestSign"], deterministic=True)
    assert made == bytes.fromhex(case["Output"])


# Each suite's check, its cases, and how many of them the files hold for a curve.
SUITES = {
    "KeyPair": (check_key_pair, lambda curve: fips("KeyPair.rsp", curve), 10),
    "PKV": (check_public_key, lambda curve: fips("PKV.rsp", curve), 12),
    "SigGen": (check_signing, lambda curve: fips("SigGen.txt", curve), 75),
    "SigVer": (check_verifying, lambda curve: fips("SigVer.rsp", curve), 75),
    "KAS": (check_agreement, key_agreements, 60),
    "RFC6979": (check_deterministic, rfc6979, 10),
}

pytestmark = pytest.mark.parametrize("suite", SUITES)


@pytest.mark.parametrize(
    ("backend", "curve"),
    [
        pytest.param(backend, curve, marks=[] if backend == "rtl" or curve == "P-256" else FULL)
        for backend in ("model", "rtl", "virtual")
        for curve in NIST_CURVES
    ],
)
def test_sample(request, backend, curve, suite):
    """One case that passes and, where there are any, one that fails. Each back end has its own."""
    device = request.getfixturevalue(backend)
    check, cases, _ = SUITES[suite]
    chance = random.Random(f"{device.backend} {curve} {suite}")
    check(device, curve, chance.choice([case for case in cases(curve) if passes(case)]))
    if failing := [case for case in cases(curve) if not passes(case)]:
        check(device, curve, chance.choice(failing))


@pytest.mark.parametrize("curve", NIST_CURVES)
@pytest.mark.parametrize("backend", ["software", pytest.param("rtl", marks=FULL)])
def test_all(request, backend, curve, suite):
    device = request.getfixturevalue(backend)
    check, cases, count = SUITES[suite]
    assert len(cases(curve)) == count
    for case in cases(curve):
        check(device, curve, case)
