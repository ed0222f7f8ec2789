"""What is left in the core and the transfer buffers. Anything but zeros counts as a leak.

So these tests need not know the form that a secret takes there.
"""

import gc
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pynq_driver as ecc
from hw.spec import registers
from hw.spec.cores import FAST, get_core
from hw.spec.registers import Register, Status
from overlay.simulator import MemoryMode
from pynq_driver.engine.backends.model import ModelBus
from pynq_driver.engine.backends.words import from_words
from tests.inside import buffers_of, bus_of, supervisor_of, supervisor_on
from tests.trust.cores import TRUSTED
from tests.trust.small_curves import SMALL_CURVES, Judge
from tests.trust.sweep import Raw, read_everything, read_windows

FULL = pytest.mark.full
CURVE = SMALL_CURVES[-1]
JUDGE = Judge(CURVE, 0xABC)
PEER = JUDGE.multiple(5, CURVE.generator)


@ecc.program(2**31 - 1, secret=True)
def secret_square(x):
    return x * x


@ecc.program(2**31 - 1)
def open_square(x):
    return x * x


def sm2_exchange(device):
    alice, bob = device.private_key("SM2", 3**100), device.private_key("SM2", 5**100)
    first = ecc.Sm2Initiator(alice, bob.public_key())
    ecc.Sm2Responder(bob, alice.public_key(), first.point)


def elgamal(device, curve=CURVE):
    key, point = device.private_key(curve, 0xABC), ecc.get_curve(curve).generator
    ecc.ElGamal(curve, tries=2).decrypt_point(key, (point, point))


SECRET_WORK = {
    "exchange": lambda device: device.private_key(CURVE, JUDGE.d).exchange(PEER),
    "exchanges": lambda device: device.private_key(CURVE, JUDGE.d).exchange_many([PEER] * 7),
    "signatures": lambda device: device.private_key(CURVE, JUDGE.d).sign_many([b"m"] * 7),
    "multiply": lambda device: device.multiply(CURVE, JUDGE.d, PEER),
    "encrypt": lambda device: device.public_key(CURVE, PEER).encrypt(b"message"),
    "x25519": lambda device: ecc.x25519(device, bytes(range(32))),
    "sm2": sm2_exchange,
    "elgamal": elgamal,
    "program": lambda device: secret_square(device, 12345),
}


def leftovers(device):
    supervisor = supervisor_of(device)
    found = [
        read_windows(supervisor.coprocessor.bus, device.core),
        *(b.array for b in supervisor.coprocessor.lease.buffers),
    ]
    count = int(np.count_nonzero(np.concatenate(found)))
    supervisor.reload()  # the sweep has changed the mode
    return count


@pytest.fixture(scope="module", params=TRUSTED)
def trusted(request):
    return request.param


@pytest.fixture(scope="module")
def own(request, trusted):
    """A device that no other test has left a program in."""
    request.getfixturevalue(request.param)
    with ecc.connect(request.param, trusted) as device:
        yield device


@pytest.mark.parametrize("own", ["model", pytest.param("rtl", marks=FULL)], indirect=True)
@pytest.mark.parametrize("work", SECRET_WORK)
def test_a_call_leaves_nothing(own, work):
    SECRET_WORK[work](own)
    assert leftovers(own) == 0


@pytest.mark.parametrize("own", ["model", "rtl"], indirect=True)
def test_teaching_programs_stay_readable(own):
    assert open_square(own, 12345) == 12345**2
    words = read_windows(bus_of(own), own.core)
    supervisor_of(own).reload()
    assert 12345**2 in words[registers.RESULTS.words :]


@pytest.mark.parametrize("work", ["exchange", pytest.param("sign", marks=FULL)])
def test_the_whole_map_shows_only_the_control_registers_and_a_signature(rtl, trusted, work):
    with ecc.connect("rtl", trusted) as device:
        key = device.private_key("P-256", 3**150)
        peer, raw = key.public_key(), key.sign(b"message", format="raw")
        if work == "exchange":
            key.exchange(peer)
        words = read_everything(bus_of(device))
    if work == "sign":
        signature = words[registers.RESULTS.offset // 4 + 1 :][:16]
        assert from_words(signature, 8) == [int.from_bytes(h, "big") for h in (raw[:32], raw[32:])]
        signature[:] = 0
    assert not words[registers.CONTROL.words :].any()


PAPER_CORES = {
    "nist": "P-192",
    "divider": CURVE,
    "lowpower": CURVE,
    "sm2": "SM2",
    "binary": "K-163",
}


@pytest.mark.parametrize("core", PAPER_CORES)
def test_a_papers_core_keeps_no_trace_of_the_key_even_in_its_programs(core):
    """Two of them are sent the key as a program."""
    curve, memories = ecc.get_curve(PAPER_CORES[core]), []
    for d in (0xABC, 0x9E5):
        with ecc.connect("model", core, allow_variable_time=True) as device:
            device.private_key(curve, d).exchange(curve.generator)
            engine = bus_of(device)._engine
            memories.append([*(words.tolist() for words in engine.windows.values()), engine.data])
            assert leftovers(device) == 0
    assert memories[0] == memories[1]


def test_closing_erases_a_scalar_that_was_sent_as_a_program():
    with ecc.connect("model", "divider") as device:
        device.multiply(CURVE, JUDGE.d, PEER, method="binary-lr")
        programs = bus_of(device)._engine.windows[registers.INSTRUCTIONS]
        assert programs.any()
    assert not programs.any()


def test_both_buffers_are_wiped_though_a_flush_fails(monkeypatch):
    def fail():
        raise ecc.HardwareError("cannot flush a buffer")

    def peers():
        yield PEER
        monkeypatch.setattr(buffers_of(device)[0], "flush", fail)

    with ecc.connect("model") as device:
        supervisor_of(device).BLOCK_JOBS = 1
        with pytest.raises(ecc.HardwareError, match="flush"):
            device.private_key(CURVE, JUDGE.d).exchange_many(peers())
        assert not any(buffer.array.any() for buffer in buffers_of(device))


# The rest is on the virtual board, whose core and memory outlive a device.


def start_a_block(device, then):
    """Call `then` while the core works on keys that its master fetches."""

    def messages():
        yield from [b"message"] * 18
        bus_of(device).pause(1000)
        then()

    supervisor_of(device).BLOCK_JOBS = 18
    device.private_key(CURVE, JUDGE.d).sign_many(messages())


def is_clean(board):
    simulator = board.fabric.simulator
    busy = int(simulator.read(Register.STATUS, 1)[0]) & Status.BUSY
    return not (busy or simulator.memory[:100_000].any() or read_windows(Raw(board), FAST).any())


class Stop(Exception):
    pass


def stop():
    raise Stop


def test_an_error_wipes(board, bitstream):
    def check_then_stop():
        assert board.fabric.simulator.memory[:100_000].any()
        stop()

    with ecc.connect("board", overlay=bitstream) as device:
        with pytest.raises(Stop):
            start_a_block(device, check_then_stop)
        assert is_clean(board)


def test_a_memory_error_wipes(board, bitstream):
    with ecc.connect("board", overlay=bitstream) as device:
        board.fabric.simulator.set_memory_mode(MemoryMode.FAILING)
        with pytest.raises(ecc.HardwareError):
            start_a_block(device, lambda: None)
        assert is_clean(board)


def test_closing_in_mid_block_wipes(board, bitstream):
    device = ecc.connect("board", overlay=bitstream)
    with pytest.raises(ecc.HardwareError):
        start_a_block(device, device.close)
    assert is_clean(board)


@pytest.mark.parametrize("ending", ["closed", "dropped", "in a cycle", "swapped"])
def test_a_device_that_ends_wipes_open_registers_too(board, bitstream, ending):
    device = ecc.connect("board", overlay=bitstream)
    open_square(device, 12345)
    if ending == "closed":
        device.close()
    elif ending == "swapped":
        # To a design that cannot be loaded, so that the fabric stays as the swap left it.
        def look(_lock):
            assert is_clean(board)
            raise Stop

        with pytest.raises(Stop):
            supervisor_of(device).swap(look, look)
    elif ending == "in a cycle":
        supervisor_of(device).itself = device
    del device
    gc.collect()
    assert is_clean(board)
    ecc.connect("board").close()


AT_EXIT = """
import threading, weakref
from tests.trust.test_secrets import *
from overlay.virtual import VirtualBoard

from pynq_driver.engine.supervisor import lease
lease._PATIENCE = 0.01
board = VirtualBoard().__enter__()
weakref.finalize(board, lambda: print("clean" if is_clean(board) else "dirty"))  # the last to run
device = ecc.connect("board", overlay=board.bitstream(FAST))
started = threading.Event()
hang = lambda: (started.set(), threading.Event().wait())
threading.Thread(target=start_a_block, args=(device, hang), daemon=True).start()
started.wait()
"""


def test_an_exiting_interpreter_wipes_even_under_a_daemon_thread(virtual):
    command, root = [sys.executable, "-c", AT_EXIT], Path(__file__).parents[2]
    run = subprocess.run(command, cwd=root, capture_output=True, text=True)
    assert (run.returncode, run.stdout) == (0, "clean\n"), run.stderr


def kill(device):
    """What SIGKILL does: the locks end, and nothing is cleaned up."""
    supervisor = supervisor_of(device)
    supervisor.coprocessor.lease.disown("killed")
    supervisor.coprocessor.bus.resources.close()
    raise Stop


def test_the_next_owner_stops_and_wipes_what_a_killed_one_left_running(board, bitstream):
    killed = ecc.connect("board", overlay=bitstream)
    with pytest.raises(Stop):
        start_a_block(killed, lambda: kill(killed))
    simulator = board.fabric.simulator
    assert int(simulator.read(Register.STATUS, 1)[0]) & Status.BUSY
    with ecc.connect("board") as device:
        # Nobody can wipe the dead process's buffers, but the master no longer writes to them.
        left = simulator.memory[:100_000].copy()
        simulator.run(20_000)
        assert left.any() and (simulator.memory[:100_000] == left).all()
        key = device.private_key(CURVE, 77)
        for signature in key.sign_many([b"next"] * 3, hash="sha256"):
            assert Judge(CURVE, 77).accepts(signature, b"next")


def test_the_next_owner_erases_a_key_that_was_left_as_a_program(monkeypatch):
    core = get_core("divider")
    bus = ModelBus(core)
    monkeypatch.setattr(bus, "shared", True)
    programs = bus._engine.windows[registers.INSTRUCTIONS]
    programs[: 4 * core.instructions] = 1
    supervisor = supervisor_on(bus, core)
    assert not programs.any()
    supervisor.close()
