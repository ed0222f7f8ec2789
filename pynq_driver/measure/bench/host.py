"""What a batch of signatures costs the host."""

import os
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median
from typing import Any

import numpy as np

from pynq_driver.device import Device
from pynq_driver.engine.supervisor import Block, Supervisor, Tally
from pynq_driver.engine.supervisor.account import host_clock
from pynq_driver.engine.supervisor.jobs import Work, count_jobs
from pynq_driver.measure.bench.work import BATCH, CURVE

_LONG_BATCHES = (10_000, 100_000)


@dataclass(frozen=True)
class HostCost:
    """What the host spends on one kind of batch."""

    name: str
    microseconds: float
    """CPU time for each signature."""
    share_of_pyca: float | None


@dataclass(frozen=True)
class Scaling:
    """What the host spends on a long batch, in time and memory."""

    name: str
    jobs: int
    microseconds: float
    extra_kilobytes: float
    """Peak memory beyond the inputs and results."""


def _batch_calls(device: Device, jobs: int) -> dict[str, Callable[[], object]]:
    key, data = device.generate_key(CURVE), os.urandom(32 * jobs)
    messages = [data[at : at + 32] for at in range(0, len(data), 32)]
    digests = np.frombuffer(data, np.uint8).reshape(jobs, 32)
    return {
        "sign_many": lambda: key.sign_many(messages),
        "sign_array": lambda: key.sign_array(digests),
    }


def measure_host(device: Device, pyca_microseconds: float | None) -> list[HostCost]:
    """The whole call on the device, less the simulator's time. Only `rtl` and `board` tell that."""
    if device.backend not in ("rtl", "board"):
        return []

    def once(call: Callable[[], object]) -> float:
        # These calls stay in their thread, and another is printing the benchmark's progress.
        start = host_clock()
        call()
        seconds = host_clock() - start
        if device.backend == "rtl":
            # Here the bus is the simulator. A board's bus accesses are the host's own work.
            tally = device._supervisor.tally
            seconds -= tally.reading + tally.writing + tally.pausing
        return seconds / BATCH * 1e6

    costs = []
    for name, call in _batch_calls(device, BATCH).items():
        each = median(once(call) for _ in range(5))
        share = each / pyca_microseconds if pyca_microseconds else None
        costs.append(HostCost(name, each, share))
    return costs


class _Replay(Supervisor):
    """Computes one job and repeats its result, so that only the host's side is left to time."""

    _result = b""

    def start_block(self, work: Work, jobs: bytes, tally: Tally, contexts: Any = None) -> Block:
        block = Block(work, jobs, count_jobs(work, jobs), tally)
        self._result = self._result or self.run_job(work, jobs[: len(jobs) // block.count], tally)
        block.results = self._result * block.count
        return block


def measure_scaling() -> list[Scaling]:
    """Time long batches, with one result replayed in place of the core's."""
    rows = []
    with Device(_Replay()) as device:
        _batch_calls(device, 1)["sign_many"]()
        for jobs in _LONG_BATCHES:
            for name, call in _batch_calls(device, jobs).items():
                start = time.process_time()
                call()
                each = (time.process_time() - start) / jobs * 1e6
                rows.append(Scaling(name, jobs, each, _extra_bytes(call) / 1000))
    return sorted(rows, key=lambda row: row.name, reverse=True)


def _extra_bytes(call: Callable[[], object]) -> int:
    tracemalloc.start()
    try:
        results = call()
        with_results, peak = tracemalloc.get_traced_memory()
        del results
        return peak - with_results
    finally:
        tracemalloc.stop()
