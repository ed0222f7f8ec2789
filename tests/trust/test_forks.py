"""Real forks. Waits here end on events; their time-outs only stop a hang."""

import asyncio
import os
import pickle
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import pytest

import pynq_driver as ecc
from hw.spec.core import Core
from hw.spec.cores import FAST
from hw.spec.registers import Register, Status
from pynq_driver.engine.backends.board.locks import Locks
from tests.inside import supervisor_of
from tests.references.pyca import Twin
from tests.trust.small_curves import SMALL_CURVES, Judge

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")

CURVE = SMALL_CURVES[0]
JUDGE = Judge(CURVE, 101)
PATIENCE = 60


def in_child(work):
    """What `work` returns or raises in a forked child."""
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(PATIENCE)
            try:
                outcome = work()
            except Exception as error:
                outcome = error
            os.write(writing, pickle.dumps(outcome))
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading, "rb") as pipe:
        outcome = pipe.read()
    assert os.waitpid(child, 0)[1] == 0, "the child hung"
    return pickle.loads(outcome)


def signs(device):
    key = device.private_key(CURVE, JUDGE.d)
    made = [key.sign(b"m", hash="sha256"), *key.sign_many([b"m"] * 2, hash="sha256")]
    return all(JUDGE.accepts(signature, b"m") for signature in made)


@contextmanager
def in_mid_batch(device):
    """Another thread has a block in flight, and holds the device. Its batch must end well."""
    under_way, resume, made = threading.Event(), threading.Event(), []

    def messages():
        yield from [b"m"] * 2
        with supervisor_of(device).call():
            under_way.set()
            resume.wait(2 * PATIENCE)
        yield b"m"

    def sign():
        made.extend(device.private_key(CURVE, JUDGE.d).sign_many(messages(), hash="sha256"))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(supervisor_of(device), "BLOCK_JOBS", 2)
        (thread := threading.Thread(target=sign)).start()
        try:
            assert under_way.wait(PATIENCE)
            yield
        finally:
            resume.set()
            thread.join()
    assert [JUDGE.accepts(signature, b"m") for signature in made] == [True] * 3


@pytest.mark.parametrize("backend", ["software", "model", "rtl"])
def test_parent_and_child_go_on_and_share_no_nonce(request, backend):
    key = request.getfixturevalue(backend).private_key("P-192", 7)

    def sign():
        return [key.sign(b"same"), *key.sign_many([b"same"])]

    made = [*sign(), *in_child(sign), *sign()]
    assert all(Twin("P-192", 7).accepts(signature, b"same") for signature in made)
    assert len(set(made)) == 6


@pytest.mark.parametrize("backend", ["software", "model"])
def test_the_child_goes_on_though_a_lost_thread_held_the_device(request, backend):
    device = request.getfixturevalue(backend)
    with in_mid_batch(device):
        assert in_child(lambda: signs(device)) is True


def test_a_simulator_that_a_lost_thread_was_stepping_is_refused(rtl):
    with in_mid_batch(rtl):
        assert "a thread was using it" in str(in_child(lambda: signs(rtl)))


def test_a_child_forked_inside_a_batch_does_not_finish_the_parents_block(model, monkeypatch):
    monkeypatch.setattr(supervisor_of(model), "BLOCK_JOBS", 2)
    key, children = model.private_key(CURVE, JUDGE.d), []

    def messages():
        yield from [b"m"] * 2
        children.append(os.fork())

    lost = False
    try:
        assert len(key.sign_many(messages())) == 2
    except ecc.HardwareError:
        lost = signs(model)
    finally:
        if children == [0]:
            os._exit(0 if lost else 1)
    assert os.waitpid(children[0], 0)[1] == 0 and not lost


@pytest.mark.skipif(not hasattr(cached_property(id), "lock"), reason="it has no lock from 3.12 on")
def test_the_child_goes_on_though_a_lost_thread_was_in_a_cached_property(monkeypatch):
    expected = FAST.build_hash
    monkeypatch.setattr(Core.build_hash, "lock", lock := threading.Lock())
    lock.acquire()
    assert in_child(lambda: replace(FAST).build_hash) == expected


def test_the_child_has_async_workers_of_its_own(software):
    def sign():
        key = software.private_key(CURVE, JUDGE.d)
        return JUDGE.accepts(asyncio.run(key.sign_async(b"m", hash="sha256")), b"m")

    assert sign() and in_child(sign) is True


def test_a_stream_is_refused_in_the_child(software):
    resume = threading.Event()
    key = software.private_key(CURVE, JUDGE.d)
    with key.sign_stream(iter(lambda: resume.wait() and b"m", None), hash="sha256") as stream:
        assert "forked" in str(in_child(lambda: next(stream)))
        resume.set()
        assert JUDGE.accepts(next(stream), b"m")


def test_the_child_never_touches_the_parents_board(board, bitstream):
    def try_everything():
        simulator, refusals = board.fabric.simulator, []
        before = simulator.cycle, simulator.memory[:10_000].tobytes()
        for attempt in (lambda: signs(device), lambda: ecc.connect("board")):
            with pytest.raises(ecc.HardwareError) as refusal:
                attempt()
            refusals.append(str(refusal.value))
        device.close()
        return refusals, before == (simulator.cycle, simulator.memory[:10_000].tobytes())

    with ecc.connect("board", overlay=bitstream) as device, in_mid_batch(device):
        assert int(board.fabric.simulator.read(Register.STATUS, 1)[0]) & Status.BUSY
        (used, connected), untouched = in_child(try_everything)
        assert "forked" in used and f"in use by process {os.getpid()}" in connected and untouched
        with pytest.raises(ecc.BackendUnavailable, match="in use"):
            ecc.connect("board")


def test_auto_goes_on_in_software_in_the_child(board, bitstream):
    with ecc.connect("auto", overlay=bitstream) as device:
        assert in_child(lambda: (signs(device), device.last_run.backend)) == (True, "software")
        assert (signs(device), device.last_run.backend) == (True, "virtual")


FORK_AND_EXIT = """
import os, sys
import pynq_driver as ecc
from tests.inside import buffers_of, bus_of

device = ecc.connect("virtual")
device.generate_key(ecc.Curve(p=23, a=1, b=4, generator=(4, 7), order=29)).sign_many([b"m"])
bus, allocation = bus_of(device), buffers_of(device)[0]._buffer.bo
touched = lambda *_, write=os.write: write(1, b"touched")
bus.write = bus.write_word = allocation.free = allocation.flush = touched
if os.fork() == 0:
    sys.exit()
os.wait()
print(sorted(os.listdir(bus.device.ecc_host.lock_directory)), flush=True)
del bus.write, bus.write_word, allocation.free, allocation.flush
"""


def test_a_child_that_exits_leaves_the_parents_core_buffers_and_locks(virtual):
    command, root = [sys.executable, "-c", FORK_AND_EXIT], Path(__file__).parents[2]
    run = subprocess.run(command, cwd=root, capture_output=True, text=True)
    assert run.stdout == "['43c00000.guard', '43c00000.lock', 'fabric.lock']\n", run.stderr


def test_a_lock_ends_with_its_owner_though_its_child_lives(tmp_path):
    def lock_fork_and_die():
        (locks := Locks(tmp_path)).own_block(0)
        if os.fork() == 0:
            os.close(ending)
            os.write(started, b".")
            os.read(waiting, 1)
            os._exit(0)
        os.kill(os.getpid(), signal.SIGKILL)
        return locks

    (waiting, ending), (starting, started) = os.pipe(), os.pipe()
    if (owner := os.fork()) == 0:
        try:
            lock_fork_and_die()
        finally:
            os._exit(1)
    try:
        assert os.waitpid(owner, 0)[1] == signal.SIGKILL and os.read(starting, 1)
        (locks := Locks(tmp_path)).own_block(0)
        locks.close()
    finally:
        for end in (waiting, ending, starting, started):
            os.close(end)
