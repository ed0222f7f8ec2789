"""Cutting a batch into blocks, and keeping each item's result or error at its index."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import zip_longest
from typing import Any, NamedTuple

from pynq_driver.backends.bus import Words
from pynq_driver.errors import BatchError, Error, InvalidArgument
from pynq_driver.keys.hashes import BytesLike
from pynq_driver.keys.rows import Octets, join_rows, split_rows
from pynq_driver.programs import Routine
from pynq_driver.supervisor import Supervisor


class Block(NamedTuple):
    indices: Sequence[int]
    """Where each row's item stands in the batch."""
    rows: Octets


def iterate(name: str, items: Iterable[Any]) -> Iterator[Any]:
    # One message is iterable too, and would fail byte by byte.
    if not isinstance(items, str | BytesLike):
        try:
            return iter(items)
        except TypeError:
            pass
    raise InvalidArgument(f"{name} must be an iterable of items, not {type(items).__name__}")


def in_step(**columns: Iterable[Any]) -> Iterator[tuple[Any, ...]]:
    """Like `zip`, but refusing unequal lengths."""
    missing = object()
    iterators = [iterate(name, column) for name, column in columns.items()]
    for row in zip_longest(*iterators, fillvalue=missing):
        for item in row:
            if item is missing:
                raise InvalidArgument(f"{' and '.join(columns)} differ in number")
        yield row


class Batch:
    """One call's results, in a list that grows as items are read or in a ready array."""

    def __init__(self, supervisor: Supervisor, results: Any) -> None:
        self._supervisor = supervisor
        self._results = results
        self._errors: dict[int, Error] = {}

    def gather(self, items: Iterable[Any], encode: Callable[[Any], bytes]) -> Iterator[Block]:
        """Blocks of the items that encode. Each is encoded as it is read, and not kept."""
        block_jobs = self._supervisor.BLOCK_JOBS
        indices: list[int] = []
        rows: list[bytes] = []
        for index, item in enumerate(items):
            self._results.append(None)
            try:
                rows.append(encode(item))
            except Error as error:
                self.fail(index, error)
                continue
            indices.append(index)
            if len(rows) == block_jobs:
                yield Block(indices, join_rows(rows))
                indices, rows = [], []
        if rows:
            yield Block(indices, join_rows(rows))

    def spans(self) -> Iterator[tuple[range, slice]]:
        """The indices of each block of an array, and the slice that cuts it out."""
        everything = range(len(self._results))
        for start in everything[:: self._supervisor.BLOCK_JOBS]:
            span = slice(start, start + self._supervisor.BLOCK_JOBS)
            yield everything[span], span

    def run(
        self,
        routine: Routine,
        blocks: Iterable[Block],
        prepare: Callable[[Octets], Words],
        collect: Callable[[Block, Words, Words], None],
    ) -> Any:
        """Run each block's jobs, and hand `collect` their status words and outputs."""
        running: deque[Block] = deque()

        def jobs() -> Iterator[Words]:
            for block in blocks:
                running.append(block)
                yield prepare(block.rows)

        supervisor = self._supervisor
        with supervisor.call(), closing(supervisor.run_blocks(routine, jobs())) as finished:
            for outputs in finished:
                collect(running.popleft(), outputs[:, 0], outputs[:, 1:])
        return self._finish()

    def run_singly(self, blocks: Iterable[Block], compute: Callable[[bytes], Any]) -> Any:
        """`run` for work that is no job: `compute` takes a row to its result."""
        with self._supervisor.call():
            for block in blocks:
                for index, row in zip(block.indices, split_rows(block.rows), strict=True):
                    try:
                        self._results[index] = compute(row)
                    except Error as error:
                        self.fail(index, error)
        return self._finish()

    def _finish(self) -> Any:
        if self._errors:
            for index in self._errors:
                self._results[index] = None if isinstance(self._results, list) else 0
            raise BatchError(self._results, dict(sorted(self._errors.items())))
        return self._results

    def store(self, indices: Sequence[int], values: Any) -> None:
        if isinstance(indices, range):
            self._results[indices.start : indices.stop] = values
        else:
            for index, value in zip(indices, values, strict=True):
                self._results[index] = value

    def fail(self, index: int, error: Error) -> None:
        # A traceback would keep the item alive, however large it is.
        error.__context__ = None
        self._errors[index] = error.with_traceback(None)
