"""Running keys' work for asyncio tasks, without blocking their event loop."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from overlay.forks import in_each_child
from pynq_driver.common.arguments import iterate
from pynq_driver.crypto.keys.batch import run_items
from pynq_driver.crypto.schemes.operation import Operation
from pynq_driver.errors import BatchError

_Result = TypeVar("_Result")
_WORKERS = 32
"""So many different keys' tasks can wait for the core, and share a block, at once."""


class _Request(NamedTuple):
    item: Any
    future: asyncio.Future[Any]


class _Queues:
    """The requests that wait, for each operation. One worker at a time serves all of one's."""

    def __init__(self) -> None:
        self.reset()
        in_each_child(self.reset)

    def reset(self) -> None:
        self._waiting: dict[Operation, list[_Request]] = {}
        self._lock = threading.Lock()
        # Not the loop's own executor: tasks that queue for a device would starve its other users.
        self._workers = ThreadPoolExecutor(_WORKERS, thread_name_prefix="pynq-ecc")

    def add(self, operation: Operation, request: _Request) -> None:
        with self._lock:
            if operation not in self._waiting:
                self._workers.submit(self._serve, operation)
            self._waiting.setdefault(operation, []).append(request)

    def _serve(self, operation: Operation) -> None:
        while True:
            with self._lock:
                if not (waiting := self._waiting.pop(operation, None)):
                    return
                self._waiting[operation] = []
            requests = [request for request in waiting if not request.future.cancelled()]
            outcomes = _outcomes(operation, [request.item for request in requests])
            _deliver([request.future for request in requests], outcomes)


_queues = _Queues()


def _outcomes(operation: Operation, items: list[Any]) -> list[Any]:
    """Give each item's value, or its exception."""
    try:
        if len(items) <= 1:
            return list(map(operation.one, items))
        # One program serves blocks of every size, and so stays resident.
        core = operation.supervisor.core
        return run_items(operation, items, contexts=core.contexts if core else None)
    except BatchError as partial:
        return [partial.errors.get(*pair) for pair in enumerate(partial.results)]
    except BaseException as error:
        return [error] * len(items)


def _deliver(futures: list[asyncio.Future[Any]], outcomes: list[Any]) -> None:
    """Settle futures from another thread, waking each of their loops once."""

    def settle(loop: asyncio.AbstractEventLoop) -> None:
        for future, outcome in zip(futures, outcomes, strict=True):
            if future.get_loop() is loop and not future.done():
                failed = isinstance(outcome, BaseException)
                (future.set_exception if failed else future.set_result)(outcome)

    for loop in {future.get_loop() for future in futures}:
        with suppress(RuntimeError):  # The loop has been closed, so nobody waits.
            loop.call_soon_threadsafe(settle, loop)


async def one_in_background(operation: Operation, item: Any) -> Any:
    """Await `operation.one(item)`. Tasks that wait for the same operation make one batch.

    If the task is cancelled, work that has begun runs to its end, and its result is dropped.
    """
    future = asyncio.get_running_loop().create_future()
    _queues.add(operation, _Request(item, future))
    return await future


async def batch_in_background(
    call: Callable[..., _Result], items: Iterable[Any], *args: Any, **options: Any
) -> _Result:
    """Await a batch call. If the task is cancelled, the batch stops at the next of its `items`."""
    future, source = asyncio.get_running_loop().create_future(), iterate("a batch", items)

    def until_cancelled() -> Iterator[Any]:
        for item in source:
            if future.cancelled():
                raise CancelledError
            yield item

    def work() -> None:
        outcome: Any
        try:
            outcome = call(until_cancelled(), *args, **options)
        except BaseException as error:
            outcome = error
        _deliver([future], [outcome])

    # A daemon, as a source that never gives another item must not keep the process alive.
    threading.Thread(target=work, name="pynq-ecc batch", daemon=True).start()
    return await future
