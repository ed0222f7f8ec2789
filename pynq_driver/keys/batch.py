"""Cutting a batch into blocks, and keeping each item's result or error at its index."""

# Or every call would pay for evaluating its inner functions' annotations.
from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from pynq_driver.backends.bus import Words
from pynq_driver.errors import BatchError, Error, HardwareError, InvalidArgument
from pynq_driver.programs import Routine
from pynq_driver.schemes.hashes import BytesLike
from pynq_driver.schemes.rows import Octets, join_rows, split_rows
from pynq_driver.supervisor import Supervisor
from pynq_driver.supervisor.faults import Faults, disagreement


class Block(NamedTuple):
    indices: Sequence[int]
    """Where each row's item stands in the batch."""
    rows: Octets
    jobs: Any = None
    """What the core was given for them, once it has been."""

    def only(self, rows: list[int]) -> Block:
        return Block([self.indices[row] for row in rows], self.rows[rows])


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
        collect: Callable[[Block, Words, Words], Faults],
        single: Callable[[bytes], Any],
        *,
        repeatable: bool = True,
    ) -> Any:
        """Run each block's jobs, and hand `collect` their status words and outputs.

        After a fault, `auto` has `single` take a row to its result. With `verify_results`,
        `repeatable` jobs run twice and must give the same.
        """
        supervisor, source = self._supervisor, iter(blocks)
        running: deque[Block] = deque()
        source_failures: list[HardwareError] = []

        def jobs() -> Iterator[Words]:
            try:
                for block in source:
                    running.append(block._replace(jobs=prepare(block.rows)))
                    yield running[-1].jobs
            except HardwareError as error:
                source_failures.append(error)
                raise

        def settle(block: Block, results: Words) -> None:
            faults = collect(block, results[:, 0], results[:, 1:])
            if repeatable and supervisor.verify_results:
                supervisor.reload()
                (again,) = supervisor.run_blocks(routine, [prepare(block.rows)])
                differing = np.flatnonzero((again != results).any(axis=1)).tolist()
                faults = {row: disagreement() for row in differing} | faults
            if faults:
                self._recover(block, faults, single)

        def redo_running() -> None:
            while running:
                self.compute(running.popleft(), single)

        with supervisor.call():
            while True:
                try:
                    with closing(supervisor.run_blocks(routine, jobs())) as finished:
                        for results in finished:
                            settle(running[0], results)
                            running.popleft()
                    return self._finish()
                except HardwareError as fault:
                    # A source that has raised would look as if it had ended.
                    if source_failures or not running:
                        raise
                    supervisor.after_fault(fault, redo_running)

    def _recover(self, block: Block, faults: Faults, single: Callable[[bytes], Any]) -> None:
        rows = list(faults)
        spoiled = block.only(rows)
        try:
            self._supervisor.after_fault(faults[rows[0]], lambda: self.compute(spoiled, single))
        except HardwareError:
            for index, fault in zip(spoiled.indices, faults.values(), strict=True):
                self.fail(index, fault)

    def run_singly(self, blocks: Iterable[Block], single: Callable[[bytes], Any]) -> Any:
        """`run` for work that is no job."""
        with self._supervisor.call():
            for block in blocks:
                self.compute(block, single)
        return self._finish()

    def compute(self, block: Block, single: Callable[[bytes], Any]) -> None:
        for index, row in zip(block.indices, split_rows(block.rows), strict=True):
            self._errors.pop(index, None)
            try:
                self._results[index] = single(row)
            except Error as error:
                self.fail(index, error)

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
