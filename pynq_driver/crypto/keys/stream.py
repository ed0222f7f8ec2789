"""Signing a source that may be slow, blocking or endless."""

import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any

from overlay.forks import watch_forks
from pynq_driver.errors import BatchError, Error, InvalidArgument


@dataclass
class _End:
    """The source is exhausted, or raised `error`."""

    error: BaseException | None = None


class _Reader:
    """A thread that hashes messages as they come, and stays at most `ahead` of them ahead."""

    def __init__(self, source: Iterator[Any], row_of: Callable[[Any], Any], ahead: int) -> None:
        # Only a SimpleQueue is safe to use from a finalizer, so one of them counts the free room.
        self._room: SimpleQueue[None] = SimpleQueue()
        self._arrivals: SimpleQueue[tuple[float, Any]] = SimpleQueue()
        self._stopped = False
        for _ in range(ahead - 1):
            self._room.put(None)
        threading.Thread(
            target=self._read, args=(source, row_of), name="sign_stream", daemon=True
        ).start()

    def take(self, timeout: float | None) -> tuple[float, Any]:
        """Give the next item and when it arrived. Raises `Empty` after the time-out."""
        arrival = self._arrivals.get(timeout=timeout)
        self._room.put(None)
        return arrival

    def stop(self) -> None:
        """Release the thread if it waits for room, and a consumer if it waits for a message."""
        self._stopped = True
        self._room.put(None)
        self._arrive(_End())

    def _arrive(self, item: Any) -> None:
        self._arrivals.put((time.monotonic(), item))

    def _read(self, source: Iterator[Any], row_of: Callable[[Any], Any]) -> None:
        end = _End()
        try:
            for message in source:
                try:
                    self._arrive(row_of(message))
                except Error as error:
                    self._arrive(error)
                self._room.get()
                if self._stopped:
                    break
        except BaseException as error:
            end.error = error
        self._arrive(end)


class SignatureStream(Iterator[bytes]):
    """The signatures of a source's messages, in order. Made by `PrivateKey.sign_stream`.

    A thread reads the source, at most two blocks ahead. A bad message raises `BatchError` at its
    turn, and iterating again goes on with the next. Whatever the source raises comes out after the
    signatures of the messages before it. The device is free for other calls between blocks.

    After Ctrl-C, and in the child of a fork, the stream refuses to go on.
    """

    def __init__(
        self,
        source: Iterator[Any],
        row_of: Callable[[Any], Any],
        sign: Callable[[list[Any]], list[bytes]],
        block_jobs: int,
        max_delay: float,
    ) -> None:
        self._sign = sign
        self._block_jobs = block_jobs
        self._max_delay = max_delay
        self._reader = _Reader(source, row_of, block_jobs)
        self._unsigned: list[Any] = []
        self._ready: deque[bytes | Error] = deque()
        self._index = -1
        self._end: _End | None = None
        # The reader holds no reference to the stream, so dropping the stream stops it too.
        self._stop = weakref.finalize(self, self._reader.stop)
        self._refusal: str | None = None
        watch_forks(self)

    def __next__(self) -> bytes:
        if self._refusal:
            raise InvalidArgument(f"the stream {self._refusal}: start another")
        try:
            return self._next()
        except KeyboardInterrupt:
            # A message may have been dropped on its way, and every later signature would be off.
            self._refusal = "was interrupted"
            self.close()
            raise

    def after_fork(self) -> None:
        self._refusal = "is read by the process that this one was forked from"

    def _next(self) -> bytes:
        while not self._ready:
            if self._end and not self._unsigned:
                error, self._end.error = self._end.error, None
                raise error or StopIteration
            self._gather()
            self._sign_gathered()
        result = self._ready.popleft()
        self._index += 1
        if isinstance(result, Error):
            raise BatchError([], {self._index: result})
        return result

    def close(self) -> None:
        """Stop reading, and drop what was read ahead. A blocked read of the source ends first."""
        self._stop()
        self._end = _End()
        self._unsigned.clear()
        self._ready.clear()

    def __enter__(self) -> "SignatureStream":
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def _gather(self) -> None:
        """Collect messages until the block is full or its first has waited long enough."""
        deadline = time.monotonic() if self._unsigned else None
        while not self._end and len(self._unsigned) < self._block_jobs:
            try:
                timeout = None if deadline is None else max(0, deadline - time.monotonic())
                arrived, item = self._reader.take(timeout)
            except Empty:
                return
            if deadline is None:
                deadline = arrived + self._max_delay
            if isinstance(item, _End):
                self._end = item
            else:
                self._unsigned.append(item)

    def _sign_gathered(self) -> None:
        """Sign the gathered messages. If the whole block fails, they stay for the next attempt."""
        rows = [item for item in self._unsigned if not isinstance(item, Error)]
        signed: Iterator[bytes | Error]
        try:
            signed = iter(self._sign(rows) if rows else [])
        except BatchError as partial:
            signed = iter([partial.errors.get(*pair) for pair in enumerate(partial.results)])
        self._ready.extend(
            item if isinstance(item, Error) else next(signed) for item in self._unsigned
        )
        self._unsigned.clear()
