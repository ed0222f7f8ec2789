"""`device.storage()` and `device.flip()`, and flips that once gave a key or a secret away."""

import random
import re
from contextlib import suppress

import pytest

import pynq_driver as ecc
from hw.spec import registers
from tests.conftest import opened_device
from tests.inside import bus_of
from tests.references.pyca import Twin
from tests.trust.cores import each_core

D = 0x69B2AD36CA85764D3F61BC9620507F559DFDD05E123F683D6C27864591AF245F
TWIN, PEER = Twin("P-256", D), Twin("P-256", 77)
STATE = "shell.processor.engine.state"


@pytest.fixture(scope="module")
def watched():
    yield from opened_device("rtl", activity=True)


def test_storage_lists_registers_and_memories(watched):
    storage = watched.storage()
    assert len({each.name for each in storage}) == len(storage)
    assert {each.entries for each in storage} >= {1, watched.core.instructions}


@each_core
def test_a_flip_stays_in_every_register_and_memory(core):
    for device in opened_device("rtl", core, activity=True):
        simulator = bus_of(device).simulator
        clean = simulator.save()
        for index, (name, width, entries) in enumerate(device.storage()):
            before = simulator.peek(index)[-1]
            device.flip(name, width - 1, entries - 1)
            changed = simulator.peek(index)[-1] ^ before
            assert int.from_bytes(changed.tobytes(), "little") == 1 << width - 1, name
            simulator.restore(clean)


def test_a_flip_lands_once_and_in_its_cycle(watched):
    key = watched.private_key("P-256", D)
    key.exchange(PEER.point)
    watched.flip(STATE, 0, after=watched.last_run.cycles * 3 // 2)
    assert key.exchange(PEER.point) == TWIN.exchange(PEER)
    with pytest.raises(ecc.HardwareError):
        key.exchange(PEER.point)
    assert key.exchange(PEER.point) == TWIN.exchange(PEER)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("shell.processor.engine.stat", 0), "try 'shell.processor.engine.state'"),
        ((STATE, 99), "bit must be from 0 to"),
        ((STATE, -1), "bit must be from 0 to"),
        ((STATE, 0, 1), "entry must be from 0 to 0"),
        ((STATE, 0, 0, -1), "after must be from 0"),
        ((STATE, 0.5), "bit"),
    ],
)
def test_a_flip_that_cannot_land_is_refused(watched, arguments, cause):
    with pytest.raises(ecc.InvalidArgument, match=cause):
        watched.flip(*arguments)


def test_other_devices_refuse(rtl, model, software):
    for device in (rtl, model, software):
        with pytest.raises(ecc.InvalidArgument, match="activity=True"):
            device.storage()


def test_a_flip_in_the_engine_gives_no_secret_of_zeros(watched):
    key, public = watched.private_key("P-256", D), watched.public_key("P-256", TWIN.point)
    for call in (lambda: key.exchange(PEER.point), lambda: public.encrypt(b"the message")):
        call()
        watched.flip(STATE, 12, after=8000)
        with pytest.raises(ecc.HardwareError):
            call()


@pytest.mark.parametrize(
    "cycles", [range(38, 50, 4), pytest.param(range(80), marks=pytest.mark.full)]
)
def test_a_flip_while_the_key_is_loaded_puts_none_of_it_in_a_signature(cycles):
    # Without masks, the job itself carries the key.
    with ecc.connect("rtl", activity=True, blinding=False) as device:
        key = device.private_key("P-256", D)
        for cycle in cycles:
            key.sign(b"m")
            device.flip(STATE, 8, after=cycle)
            with suppress(ecc.HardwareError):
                assert TWIN.accepts(key.sign(b"m"), b"m")


@pytest.mark.full
def test_a_flip_while_a_slot_is_loaded_gives_no_signature_of_another_key(watched):
    def sign():
        # A new object has a new slot, which the call must load.
        return watched.private_key("P-256", D).sign(b"m")

    bus, draw, detected = bus_of(watched), random.Random(0), 0
    on_the_way = [
        each for each in watched.storage() if re.search(r"\.(slave|control|keys)\.", each.name)
    ]
    sign()
    bus.writes, began = [], bus.simulator.cycle
    sign()
    loaded = max(end for end, offset, _ in bus.writes if offset in registers.KEYS) - began
    bus.writes = None
    for name, width, entries in draw.choices(on_the_way, k=400):
        watched.flip(name, draw.randrange(width), draw.randrange(entries), draw.randrange(loaded))
        try:
            assert TWIN.accepts(sign(), b"m"), name
        except ecc.HardwareError:
            detected += 1
            assert TWIN.accepts(sign(), b"m"), name
    assert detected


def test_the_model_flips_the_result_that_lands_in_that_cycle():
    with ecc.connect("model", activity=True) as device:
        assert "multiplier.result" in [each.name for each in device.storage()]
        field, products = device.field("P-256"), []
        field.multiply(3, 4)
        for cycle in range(device.last_run.cycles):
            device.flip("multiplier.result", 0, after=cycle)
            products.append(field.multiply(3, 4))
        assert [abs(each - 12) for each in products if each != 12] == [1]
