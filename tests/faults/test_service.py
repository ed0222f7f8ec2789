"""Flipped bits in the core of a service, as its clients see them."""

import random
from collections import defaultdict

import pytest

import pynq_driver as ecc
from hw.spec.cores import FAST
from pynq_driver.measure.faults.calls import Calls
from pynq_driver.measure.faults.judges import draw_judge
from pynq_driver.measure.faults.targets import part_of
from tests.service.services import in_thread

pytestmark = [pytest.mark.full, pytest.mark.usefixtures("rtl")]

FLIPS_IN_A_PART = 3
CURVES = ("P-256", "X25519", "Ed25519")
WITH_A_SECRET = [
    *(("P-256", name) for name in ("sign", "sign_many", "exchange", "decrypt")),
    ("X25519", "exchange"),
    ("Ed25519", "sign"),
]


@pytest.fixture(scope="module")
def service():
    keys = {curve: (curve, draw_judge(curve, random.Random(0)).private) for curve in CURVES}
    with in_thread("rtl", keys=keys, activity=True) as started:
        yield started


def succeeds(call, flip):
    """The call must give the right result, or fail with nothing but faults."""
    try:
        assert call.is_right(call.run()), flip
    except ecc.BatchError as error:
        assert all(isinstance(each, ecc.HardwareError) for each in error.errors.values()), flip
        return False
    except ecc.HardwareError:
        return False
    return True


@pytest.mark.parametrize(
    ("curve", "name", "named"),
    [
        *((*call, named) for call in WITH_A_SECRET for named in (False, True)),
        ("P-256", "verify", False),
        ("P-256", "verify_forgery", False),
    ],
)
def test_a_client_gets_the_right_result_or_a_hardware_error(service, curve, name, named):
    client, draw = service.connect(), random.Random(f"{curve} {name} {named}")
    calls = Calls(client, curve, random.Random(0))
    if named:
        calls._key = client.key(curve)
    call, parts, detected = getattr(calls, name)(), defaultdict(list), 0
    for each in service.device.storage():
        parts[part_of(each.name, FAST)].append(each)
    assert call.is_right(call.run()) and call.is_right(call.run())
    cycles = client.last_run.cycles
    for storage in [*parts.values()] * FLIPS_IN_A_PART:
        place, width, entries = draw.choice(storage)
        flip = place, draw.randrange(width), draw.randrange(entries), draw.randrange(cycles)
        service.device.flip(*flip)
        if not succeeds(call, flip):
            detected += 1
            # An earlier flip may have ended that call before this one landed.
            assert succeeds(call, flip) or succeeds(call, flip), flip
    assert detected
