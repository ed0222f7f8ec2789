"""Running a blocking call for an asyncio task."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import cache, partial
from typing import Any, TypeVar

from overlay.forks import in_each_child
from pynq_driver.keys.batch import iterate

Result = TypeVar("Result")


@cache
def _workers() -> ThreadPoolExecutor:
    # Not the loop's own executor: tasks that queue for a device would starve its other users.
    return ThreadPoolExecutor(thread_name_prefix="pynq-ecc")


in_each_child(_workers.cache_clear)


async def in_background(call: Callable[..., Result], *args: Any, **options: Any) -> Result:
    """If the task is cancelled, a call that has begun runs to its end, unheard."""
    import asyncio  # Slow to import on the board, and already loaded by whoever awaits this.

    loop = asyncio.get_running_loop()
    return await loop.run_in_executor(_workers(), partial(call, *args, **options))


async def batch_in_background(
    call: Callable[..., Result], items: Iterable[Any], *args: Any, **options: Any
) -> Result:
    """If the task is cancelled, the batch stops at the next of its `items`."""
    abandoned = threading.Event()

    def until_abandoned(source: Iterator[Any]) -> Iterator[Any]:
        for item in source:
            if abandoned.is_set():
                raise CancelledError
            yield item

    try:
        watched = until_abandoned(iterate("a batch", items))
        return await in_background(call, watched, *args, **options)
    finally:
        abandoned.set()
