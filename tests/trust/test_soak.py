"""Eight threads share a device. Each result is judged outside, and memory must stay flat.

An operation is one signature, verdict, secret, point, program run or refusal: a batch of n is n.
"""

import gc
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from random import Random

import pytest

import pynq_driver as ecc
from pynq_driver.engine.backends.model import machine
from tests.trust.cores import each_core
from tests.trust.small_curves import SMALL_CURVES, Judge

THREADS = 8
ROUNDS = 10
SHORT_BATCH = 8
REAL_CURVES = ("P-256", "secp256k1", "P-384")
PRIME = 2**31 - 1


@ecc.program(PRIME)
def quotient(x, y):
    return (x * x + 1) / y


@ecc.program(PRIME, secret=True)
def secret_cube(x):
    return x * x * x


class User:
    """Each kind of work checks its results, and returns how many there were."""

    def __init__(self, device, curve, random, longest=SHORT_BATCH):
        self.longest = longest
        self.device, self.curve, self.random = device, ecc.get_curve(curve), random
        self.judge = Judge(curve, self._scalar())
        self.key = device.private_key(curve, self.judge.d)
        self.public = device.public_key(curve, self.judge.point)

    def _scalar(self):
        return self.random.randrange(1, self.curve.order)

    def _point(self):
        return self.judge.multiple(self._scalar(), self.curve.generator)

    def _messages(self):
        count = self.random.randint(2, self.random.choice([SHORT_BATCH] * 3 + [self.longest]))
        return [self.random.randbytes(8) for _ in range(count)]

    def _maybe_forged(self, message):
        return self.judge.sign(self.random.choice([message, message, b"other"]), self.random)

    def public_key(self):
        assert self.key.public_key().point == self.judge.point
        return 1

    def sign(self):
        message, deterministic = self.random.randbytes(8), self.random.random() < 0.2
        signature = self.key.sign(message, hash="sha256", deterministic=deterministic)
        assert self.judge.accepts(signature, message)
        return 1

    def verify(self):
        signature, accepted = self._maybe_forged(b"message"), True
        try:
            self.public.verify(signature, b"message", hash="sha256")
        except ecc.InvalidSignature:
            accepted = False
        assert accepted == self.judge.accepts(signature, b"message")
        return 1

    def exchange(self):
        peer = self._point()
        assert self.key.exchange(peer) == self.judge.exchange(peer)
        return 1

    def multiply(self):
        k, point = self.random.randrange(2 * self.curve.order), self._point()
        assert self.device.multiply(self.curve, k, point) == self.judge.multiple(k, point)
        return 1

    def sign_many(self):
        messages = self._messages()
        signatures = self.key.sign_many(messages, hash="sha256")
        assert list(map(self.judge.accepts, signatures, messages)) == [True] * len(messages)
        return len(messages)

    def verify_many(self):
        messages = self._messages()
        signatures = [self._maybe_forged(message) for message in messages]
        verdicts = self.public.verify_many(signatures, messages, hash="sha256")
        assert verdicts == list(map(self.judge.accepts, signatures, messages))
        return len(messages)

    def exchange_many(self):
        peers = [self._point() for _ in self._messages()]
        assert self.key.exchange_many(peers) == list(map(self.judge.exchange, peers))
        return len(peers)

    def bad_point(self):
        x, y = self._point()
        with pytest.raises(ecc.InvalidKey):
            self.key.exchange((x, 2 * y % self.curve.p))
        return 1

    def bad_item(self):
        with pytest.raises(ecc.BatchError) as partial:
            self.key.sign_many(["text", b"bytes"], hash="sha256")
        assert list(partial.value.errors) == [0]
        assert self.judge.accepts(partial.value.results[1], b"bytes")
        return 2

    def programs(self):
        x, y = (self.random.randrange(1, PRIME) for _ in range(2))
        assert quotient(self.device, x, y) == (x * x + 1) * pow(y, -1, PRIME) % PRIME
        assert secret_cube(self.device, x) == pow(x, 3, PRIME)
        with pytest.raises(ecc.DivisionByZero):
            quotient(self.device, x, 0)
        return 3


SINGLES = (User.public_key, User.sign, User.verify, User.exchange, User.multiply)
BATCHES = (User.sign_many, User.verify_many, User.exchange_many)
KINDS = (*SINGLES * 3, *BATCHES, User.bad_point, User.bad_item, User.programs)


def real_curves(device):
    return [curve for curve in REAL_CURVES if device.serves(curve)]


def work(device, operations, curves, real_share, longest, seed):
    random, done = Random(seed), Counter()
    while done["operations"] < operations:
        real = random.random() < real_share
        kind = random.choice(KINDS)
        curve = random.choice(real_curves(device) if real else curves)
        count = kind(User(device, curve, random, longest))
        done.update(requests=1)
        done.update(operations=count, on_real_curves=count * (real and kind is not User.programs))
        done[kind.__name__] += count
    return done


def memory():
    """Python's live objects, and the resident kilobytes, which count numpy's and Verilator's."""
    # These caches have bounds that take long to reach. Python's own keeps 4,096 attribute names.
    sys._clear_type_cache()
    machine._bundle.cache_clear()
    machine._timing.cache_clear()
    gc.collect()
    status = Path("/proc/self/status").read_text()
    return sys.getallocatedblocks(), int(status.split("VmRSS:")[1].split()[0])


def warm_up(device, curves):
    """Fill the compiler's caches, which hold a program and a count for each size of group."""
    for curve in curves:
        user = User(device, curve, Random(0))
        for size in range(1, SHORT_BATCH + 1):
            user._messages = lambda size=size: [b"message"] * size
            for kind in BATCHES:
                kind(user)
        user.key.sign(b"message", deterministic=True)
        for kind in dict.fromkeys(KINDS):
            kind(user)


def soak(device, operations, curves=SMALL_CURVES, real_share=0.0, longest=SHORT_BATCH):
    """Returns the growth of `memory` from the end of the second round to the end of the last."""
    began, done, readings = time.process_time(), Counter(), []
    warm_up(device, [*curves, *(real_curves(device) if real_share else ())])
    share = -(-operations // (ROUNDS * THREADS))
    each_thread = partial(work, device, share, curves, real_share, longest)
    with ThreadPoolExecutor(THREADS) as pool:
        for turn in range(ROUNDS):
            seeds = range(turn * THREADS, (turn + 1) * THREADS)
            for counts in pool.map(each_thread, seeds):
                done += counts
            readings.append(memory())
            print(f"{done['operations']:,} operations: blocks and kB {readings[-1]}", flush=True)
    print(f"{device.backend}: {dict(done)} in {time.process_time() - began:.0f} s of CPU")
    assert done["operations"] >= operations
    return [last - first for first, last in zip(readings[1], readings[-1], strict=True)]


@pytest.mark.full
@each_core
def test_a_short_soak(core):
    with ecc.connect("model", core) as device:
        blocks, _ = soak(device, 400, SMALL_CURVES[:3])
    assert blocks < 1000  # bounded caches are still filling


@pytest.mark.full
@pytest.mark.parametrize(
    ("backend", "operations", "real_share", "longest"),
    [("virtual", 2000, 0.1, SHORT_BATCH), ("model", 100_000, 0.005, 120)],
)
@each_core
def test_a_long_soak(request, core, backend, operations, real_share, longest):
    request.getfixturevalue(backend)
    with ecc.connect(backend, core) as device:
        blocks, kilobytes = soak(device, operations, real_share=real_share, longest=longest)
    # One object left by each operation would be many times this.
    assert blocks < 1000
    assert kilobytes < 8000
