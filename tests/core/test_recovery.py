"""A core that hangs, memory that fails, and a caller that gives up."""

import numpy as np
import pytest
from ecdsa import NIST256p

import pynq_driver as ecc
from hw.spec import registers
from hw.spec.cores import FAST
from hw.spec.isa import Control
from overlay.simulator import MemoryMode
from pynq_driver.engine.backends.words import to_words
from tests import formulas as programs
from tests.core.bare import bundle
from tests.inside import buffers_of, bus_of, supervisor_of

G = ecc.get_curve("P-256").generator
SEVEN_G = (NIST256p.generator * 7).to_affine()


def works(device):
    return device.multiply("P-256", 7, G) == (SEVEN_G.x(), SEVEN_G.y())


@pytest.fixture(params=["model", "rtl"])
def fresh(request):
    request.getfixturevalue(request.param)
    with ecc.connect(request.param) as device:
        yield device


@pytest.fixture
def fresh_rtl(rtl):
    with ecc.connect("rtl") as device:
        yield device


def test_a_core_that_never_finishes_times_out_and_works_again(fresh):
    assert works(fresh)
    endless = bundle(control=Control.JUMP, delay=255).encode()
    bus_of(fresh).write(registers.INSTRUCTIONS.offset, to_words([endless], 4).ravel())
    with pytest.raises(ecc.HardwareError, match="timed out"):
        works(fresh)
    assert works(fresh)


def test_a_corrupted_table_is_caught_and_reloaded(fresh):
    key = fresh.private_key("P-256", 7)
    key.sign(b"message")
    entries = np.ones(1500, np.uint32)
    bus_of(fresh).write(registers.TABLE.offset + 4 * 100, entries)
    with pytest.raises(ecc.HardwareError):
        key.sign(b"message")
    key.public_key().verify(key.sign(b"message"), b"message")


@pytest.mark.parametrize(
    ("mode", "message"),
    [
        (MemoryMode.FAILING, "error from memory"),
        pytest.param(MemoryMode.STALLED, "timed out", marks=pytest.mark.full),
    ],
)
def test_failing_memory_is_reported_and_outlived(fresh_rtl, mode, message):
    key = fresh_rtl.private_key("P-256", 7)
    simulator = bus_of(fresh_rtl).simulator
    simulator.set_memory_mode(mode)
    with pytest.raises(ecc.HardwareError, match=message):
        key.sign_many([b"a", b"b"])
    simulator.set_memory_mode(MemoryMode.WORKING)
    assert key.public_key().verify_many(key.sign_many([b"a", b"b"]), [b"a", b"b"]) == [True, True]


@pytest.mark.full
def test_buffers_stay_allocated_while_the_master_is_stuck(fresh_rtl, monkeypatch):
    supervisor = supervisor_of(fresh_rtl)
    freed = []
    monkeypatch.setattr(supervisor.coprocessor.bus.simulator, "free", freed.append)
    supervisor.coprocessor.bus.simulator.set_memory_mode(MemoryMode.STALLED)
    with pytest.raises(ecc.HardwareError):
        fresh_rtl.private_key("P-256", 7).sign_many([b"a", b"b"])
    fresh_rtl.close()
    assert freed == []


def test_an_interrupted_batch_leaves_no_key_in_the_buffers(fresh):
    supervisor, routine = supervisor_of(fresh), programs.public_point(ecc.get_curve("P-256"))

    with pytest.raises(KeyboardInterrupt), supervisor.call(hold=False) as tally:
        supervisor.start_block(
            routine, to_words([7] * FAST.contexts, routine.words).tobytes(), tally
        )
        assert buffers_of(fresh)[0].array.any()
        raise KeyboardInterrupt
    assert not any(buffer.array.any() for buffer in supervisor.coprocessor.lease.buffers)
    assert works(fresh)


def test_a_slow_reset_is_not_timed_by_the_last_runs_cycles(model, monkeypatch):
    """The counter runs on through a reset, and a board polls where a simulation pauses."""
    bus, busy = bus_of(model), iter([1] * 5)
    read = bus.read

    def after_a_long_run(offset, count):
        words = read(offset, count)
        if offset == registers.Register.STATUS:
            words[0] |= next(busy, 0)
            words[1] += 10**7
        return words

    monkeypatch.setattr(bus, "read", after_a_long_run)
    supervisor_of(model).reload()
    assert next(busy, None) is None
