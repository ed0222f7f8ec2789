"""Streams, threads and asyncio. Waits here end on events; their time-outs only stop a hang."""

import asyncio
import itertools
import queue
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

import pynq_driver as ecc
from tests.inside import supervisor_of
from tests.references.pyca import Twin
from tests.trust.small_curves import SMALL_CURVES, Judge

D = 0xFACADE
TWIN = Twin("P-192", D)
MESSAGES = [b"message %d" % number for number in range(3)]
PATIENCE = 60
CURVE = SMALL_CURVES[-1]


@pytest.fixture
def key(software, monkeypatch):
    monkeypatch.setattr(supervisor_of(software), "BLOCK_JOBS", 4)
    return software.private_key("P-192", D)


def test_a_stream_answers_while_its_source_blocks(device):
    key, inbox = device.private_key("P-192", D), queue.Queue()
    with key.sign_stream(iter(lambda: inbox.get(timeout=PATIENCE), None)) as stream:
        for message in MESSAGES[:2]:
            inbox.put(message)
            assert TWIN.accepts(next(stream), message)
        with ThreadPoolExecutor() as other:
            assert TWIN.accepts(other.submit(key.sign, b"between").result(PATIENCE), b"between")
        inbox.put(None)
        assert list(stream) == []


@pytest.mark.parametrize("ending", ["closed", "dropped"])
def test_an_endless_stream_is_ordered_and_bounded_and_stops(key, ending):
    numbers, threads = itertools.count(), set(threading.enumerate())
    stream = key.sign_stream((b"%d" % number for number in numbers), max_delay=PATIENCE)
    (reader,) = set(threading.enumerate()) - threads
    for number in range(10):
        assert TWIN.accepts(next(stream), b"%d" % number)
    if ending == "closed":
        stream.close()
        assert list(stream) == []
    else:
        del stream
    reader.join(PATIENCE)
    assert not reader.is_alive()
    assert next(numbers) <= 10 + 2 * 4


def test_a_stream_goes_on_after_a_bad_message(key):
    stream = key.sign_stream([b"first", "text", b"third"])
    assert TWIN.accepts(next(stream), b"first")
    with pytest.raises(ecc.BatchError, match="index 1"):
        next(stream)
    assert TWIN.accepts(next(stream), b"third")
    assert list(stream) == []


def test_a_stream_skips_nothing_after_a_hardware_error(key, software, monkeypatch):
    def broken(*_):
        raise ecc.HardwareError("timed out")

    stream = key.sign_stream(MESSAGES)
    with monkeypatch.context() as patch, pytest.raises(ecc.HardwareError):
        patch.setattr(supervisor_of(software), "start_block", broken)
        next(stream)
    assert list(map(TWIN.accepts, stream, MESSAGES)) == [True] * 3


def test_a_sources_error_follows_its_signatures(key):
    def source():
        yield b"only"
        raise ConnectionError

    stream = key.sign_stream(source())
    assert TWIN.accepts(next(stream), b"only")
    with pytest.raises(ConnectionError):
        next(stream)


def test_tasks_share_a_device(device):
    key, public = device.private_key("P-192", D), device.public_key("P-192", TWIN.point)

    async def together():
        with pytest.raises(ecc.InvalidSignature):
            await public.verify_async(TWIN.sign(b"m"), b"other")
        return await asyncio.gather(
            key.sign_async(b"m", hash="sha1"),
            key.sign_many_async([b"m"]),
            public.verify_async(TWIN.sign(b"m"), b"m"),
            public.verify_many_async([TWIN.sign(b"m")], [b"m"]),
            key.exchange_async(public),
            key.exchange_many_async([public]),
        )

    signature, (batched,), *others = asyncio.run(together())
    assert TWIN.accepts(signature, b"m", "sha1") and TWIN.accepts(batched, b"m")
    assert others == [None, [True], TWIN.exchange(TWIN), [TWIN.exchange(TWIN)]]


def test_cancelling_an_endless_batch(device, monkeypatch):
    monkeypatch.setattr(supervisor_of(device), "BLOCK_JOBS", 2)
    key = device.private_key("P-192", D)
    under_way, resume = threading.Event(), threading.Event()

    def source():
        yield from MESSAGES
        under_way.set()
        # Only the event loop sets this, so the loop must be running meanwhile.
        assert resume.wait(PATIENCE)
        yield from itertools.repeat(b"more")

    async def cancel_then_sign():
        task = asyncio.create_task(key.sign_many_async(source()))
        assert await asyncio.to_thread(under_way.wait, PATIENCE)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        resume.set()
        return await asyncio.wait_for(key.sign_async(b"after"), PATIENCE)

    assert TWIN.accepts(asyncio.run(cancel_then_sign()), b"after")


def test_a_batch_leaves_the_device_to_others_while_it_waits_for_its_source(model, monkeypatch):
    monkeypatch.setattr(supervisor_of(model), "BLOCK_JOBS", 2)
    key = model.private_key("P-192", D)
    key.sign_many(MESSAGES)
    undisturbed = model.last_run.cycles

    def source():
        yield from MESSAGES[:2]  # these are in flight now
        assert TWIN.accepts(pool.submit(key.sign, b"other").result(PATIENCE), b"other")
        yield MESSAGES[2]

    with ThreadPoolExecutor() as pool:
        assert list(map(TWIN.accepts, key.sign_many(source()), MESSAGES)) == [True] * 3
    assert model.last_run.cycles == undisturbed


@pytest.mark.parametrize("source", ["pool", "stream", "batch"])
def test_a_batch_may_be_fed_by_the_same_device(model, monkeypatch, source):
    monkeypatch.setattr(supervisor_of(model), "BLOCK_JOBS", 2)
    key, messages = model.private_key(CURVE, 101), [b"%d" % number for number in range(7)]
    with ThreadPoolExecutor(3) as pool:
        signatures = {
            "pool": lambda: pool.map(key.sign, messages),
            "stream": lambda: key.sign_stream(messages),
            "batch": lambda: (key.sign_many([each])[0] for each in messages),
        }[source]()
        verdicts = pool.submit(key.public_key().verify_many, signatures, messages)
        assert verdicts.result(PATIENCE) == [True] * 7


IDLE_SOURCE = """
import asyncio, queue, pynq_driver as ecc

async def main():
    with ecc.connect("model") as device:
        batch = device.generate_key("P-256").sign_many_async(iter(queue.Queue().get, None))
        try:
            await asyncio.wait_for(batch, 0.1)
        except asyncio.TimeoutError:
            print("timed out")

asyncio.run(main())
"""


def test_an_abandoned_idle_source_holds_up_neither_close_nor_the_exit():
    run = subprocess.run([sys.executable, "-c", IDLE_SOURCE], capture_output=True, timeout=300)
    assert (run.returncode, run.stdout) == (0, b"timed out\n"), run.stderr


def waiting_together(device, calls):
    """Start the calls while the device is held, and free it once all of them wait for it."""
    supervisor = supervisor_of(device)
    with ThreadPoolExecutor(len(calls)) as pool:
        with supervisor.call():
            futures = [pool.submit(call) for call in calls]
            deadline = time.monotonic() + PATIENCE
            while sum(len(each.jobs) for each in list(supervisor._waiting.queues.values())) < len(
                calls
            ):
                assert time.monotonic() < deadline
                time.sleep(0.001)
        return [future.exception(PATIENCE) or future.result() for future in futures]


def test_threads_with_their_own_keys_share_a_block(model):
    judges = [Judge(CURVE, d) for d in range(100, 112)]
    keys = [model.private_key(CURVE, judge.d) for judge in judges]
    peer = judges[0].point
    keys[0].exchange(peer)
    assert model.last_run.shared_by == 1
    keys[0].exchange_many([peer] * len(keys))
    in_a_batch = model.last_run.cycles // len(keys)
    shared = waiting_together(model, [partial(key.exchange, peer) for key in keys])
    assert shared == [judge.exchange(peer) for judge in judges]
    assert (model.last_run.shared_by, model.last_run.cycles) == (len(keys), in_a_batch)


def test_a_forgery_in_a_shared_block_is_its_callers_alone(model):
    key = model.private_key(CURVE, 101)
    public, signature = key.public_key(), key.sign(b"genuine")
    public.verify(signature, b"genuine")
    calls = [partial(public.verify, signature, m) for m in (b"genuine", b"forged", b"genuine")]
    first, second, third = waiting_together(model, calls)
    assert first is third is None and isinstance(second, ecc.InvalidSignature)


def test_when_a_shared_block_fails_only_its_leader_hears_of_it(model, monkeypatch):
    key, judge = model.private_key(CURVE, 101), Judge(CURVE, 101)
    key.exchange(judge.point)

    def broken(*_):
        raise ecc.HardwareError("timed out")

    monkeypatch.setattr(supervisor_of(model), "start_block", broken)
    found = waiting_together(model, [partial(key.exchange, judge.point)] * 3)
    assert found.count(judge.exchange(judge.point)) == 2


def test_tasks_that_wait_together_make_one_batch(model):
    key, judge = model.private_key(CURVE, 101), Judge(CURVE, 101)
    messages = [b"%d" % number for number in range(60)]
    sizes, start = [], supervisor_of(model).start_block

    def counted(*arguments):
        sizes.append((block := start(*arguments)).count)
        return block

    async def together():
        # Holding the device lets the tasks gather, however the threads take turns.
        with supervisor_of(model).call():
            tasks = [asyncio.create_task(key.sign_async(m, hash="sha256")) for m in messages]
            tasks.append(asyncio.create_task(key.sign_async("text", hash="sha256")))
            await asyncio.sleep(0)
        return await asyncio.gather(*tasks, return_exceptions=True)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(supervisor_of(model), "start_block", counted)
        *signatures, refusal = asyncio.run(together())
    assert all(map(judge.accepts, signatures, messages))
    assert isinstance(refusal, ecc.InvalidArgument) and max(sizes) >= len(messages) // 2
