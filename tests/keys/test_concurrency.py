"""Streams, threads and asyncio. Waits here end on events; their time-outs only stop a hang."""

import asyncio
import itertools
import queue
import threading
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

import pynq_driver as ecc
from tests.references.pyca import Twin

D = 0xFACADE
TWIN = Twin("P-192", D)
MESSAGES = [b"message %d" % number for number in range(3)]
PATIENCE = 60


@pytest.fixture
def key(software, monkeypatch):
    monkeypatch.setattr(software._supervisor, "BLOCK_JOBS", 4)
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
        patch.setattr(software._supervisor, "run_blocks", broken)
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
    monkeypatch.setattr(device._supervisor, "BLOCK_JOBS", 2)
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


def test_a_batch_holds_the_device_and_last_run_is_one_whole_call(model, monkeypatch):
    monkeypatch.setattr(model._supervisor, "BLOCK_JOBS", 2)
    key = model.private_key("P-192", D)
    key.sign(b"alone")
    alone, others = model.last_run, []

    def source():
        yield from MESSAGES
        others.append(pool.submit(key.sign, b"other"))
        assert not wait(others, timeout=0.3).done
        assert model.last_run is alone

    with ThreadPoolExecutor() as pool:
        assert list(map(TWIN.accepts, key.sign_many(source()), MESSAGES)) == [True] * 3
        assert TWIN.accepts(others[0].result(PATIENCE), b"other")
    assert model.last_run.cycles == alone.cycles
