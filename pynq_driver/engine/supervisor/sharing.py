"""Merging jobs that wait for the core into shared blocks: those of threads, and of clients."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, TypeVar

from pynq_driver.engine.supervisor.account import Tally
from pynq_driver.engine.supervisor.jobs import Work

_Request = TypeVar("_Request")
Share = tuple[Any, Tally]
"""Some jobs' results, and what they cost."""


def run_merged(
    requests: Sequence[_Request],
    sizes: Sequence[int],
    most: int,
    run: Callable[[Sequence[_Request]], Share],
) -> Iterator[Share]:
    """Run requests in shared blocks, and give each one's results and share of the cost, in order.

    `sizes` has each request's number of jobs. A block has at most `most`, unless one request alone
    has more. `run` runs the requests of one block. Its results, bytes or a list, must have the same
    length for each job.
    """
    first = 0
    while first < len(requests):
        last, total = first + 1, sizes[first]
        while last < len(requests) and total + sizes[last] <= most:
            last, total = last + 1, total + sizes[last]
        results, tally = run(requests[first:last])
        start = 0
        for size in sizes[first:last]:
            stop = start + len(results) * size // total
            yield results[start:stop], tally.share(size, total, last - first)
            start = stop
        first = last


class _Queue:
    """Jobs that wait for the core. The thread that brought the first one runs them all."""

    def __init__(self, job: bytes) -> None:
        self.jobs = [job]
        self.shares: list[Share] = []
        self.unfinished = threading.Lock()
        """Held by the first thread until it has the results, or has failed."""


class WaitingJobs:
    """The queue that threads can still join, for each routine. None waits for others to come."""

    def __init__(self) -> None:
        self.queues: dict[Work, _Queue] = {}
        self._lock = threading.Lock()

    def run(
        self,
        work: Work,
        job: bytes,
        most: int,
        hold_core: Callable[[], AbstractContextManager[object]],
        run: Callable[[Sequence[bytes]], Share],
    ) -> Share | None:
        """Run a job with the others that arrive before the core is free, as `run_merged` does.

        The result is None if the thread that was to run them failed, or was interrupted.
        """
        own = _Queue(job)
        with own.unfinished:
            with self._lock:
                queue = self.queues.get(work)
                if queue and queue.unfinished.locked():
                    queue.jobs.append(job)
                else:
                    queue = self.queues[work] = own
                place = len(queue.jobs) - 1
            if queue is own:
                with hold_core():
                    with self._lock:
                        del self.queues[work]
                    own.shares = list(run_merged(own.jobs, [1] * len(own.jobs), most, run))
        with queue.unfinished:
            return queue.shares[place] if queue.shares else None
