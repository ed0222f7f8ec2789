"""Running an operation over many items: in blocks, with each result or error kept at its index."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from pynq_driver.crypto.schemes.columns import Column, as_array, joined
from pynq_driver.crypto.schemes.operation import Errors, Operation
from pynq_driver.engine.supervisor import Block, Tally
from pynq_driver.errors import BatchError, Error, HardwareError, InvalidSignature


def run_items(
    operation: Operation,
    items: Iterable[Any],
    *,
    at_hand: bool = False,
    verdicts: bool = False,
    contexts: int | None = None,
) -> list[Any]:
    """Give each item's value. With `verdicts`, an `InvalidSignature` gives False, and no error.

    Items are `at_hand` if they are all in memory already, as a list's are.
    """
    batch = Batch(operation, [], verdicts, contexts)
    return batch.run(batch.cut(items) if at_hand else batch.gather(items, operation.row))


def are_at_hand(*sources: object) -> bool:
    """Whether reading ahead in these costs no memory, and cannot change an item read before."""
    return all(isinstance(each, list | tuple) for each in sources)


def run_rows(operation: Operation, rows: Iterable[Any]) -> list[Any]:
    """`run_items`, for items that have been through the operation's `row`."""
    batch = Batch(operation, [])
    return batch.run(batch.gather(rows, lambda row: row))


def run_array(
    operation: Operation, rows_in: Callable[[slice], Sequence[bytes]], results: np.ndarray
) -> Any:
    """Fill an array with values: bytes in its rows, or verdicts. `rows_in` copies out a block."""
    size, indices = operation.supervisor.BLOCK_JOBS, range(len(results))
    spans = (slice(start, start + size) for start in indices[::size])
    parts = (_Part(indices[span], rows_in(span)) for span in spans)
    return Batch(operation, results, verdicts=results.ndim == 1).run(parts)


class _Part:
    """The rows of one block, and how far their steps have come."""

    block: Block | None = None
    outcome: tuple[Sequence[Any], Errors] | None = None
    fault: HardwareError | None = None

    def __init__(self, indices: Sequence[int], rows: Sequence[Any]) -> None:
        self.indices, self.rows = indices, rows
        self.steps: Any = None


class Batch:
    """One call's results, in a list that grows as items are read or in a ready array.

    It reads and prepares a block while the core runs the last. It holds the core only to start a
    block and to wait for one, and so never while it waits for its source.
    """

    def __init__(
        self,
        operation: Operation,
        results: Any,
        verdicts: bool = False,
        contexts: int | None = None,
    ) -> None:
        self._operation, self._supervisor = operation, operation.supervisor
        self._results, self._verdicts, self._contexts = results, verdicts, contexts
        self._errors: dict[int, Error] = {}

    def cut(self, items: Iterable[Any]) -> Iterator[_Part]:
        """Cut items that are at hand into blocks, whose rows may then be made all at once."""
        size, operation = self._supervisor.BLOCK_JOBS, self._operation
        for block in (
            [items] if type(items) is Column and len(items) <= size else _blocks(items, size)
        ):
            if rows := operation.rows_of(block):
                first = len(self._results)
                self._results += [None] * len(rows)
                yield _Part(range(first, first + len(rows)), rows)
            else:
                yield from self.gather(block, operation.row)

    def gather(self, items: Iterable[Any], row_of: Callable[[Any], Any]) -> Iterator[_Part]:
        """Cut items into blocks. Each becomes a row as it is read, and is not kept."""
        source, size = iter(items), self._supervisor.BLOCK_JOBS
        while True:
            rows: list[Any] = []
            refused: Errors = {}
            keep, first = rows.append, len(self._results)
            for item in islice(source, size):
                try:
                    keep(row_of(item))
                except Error as error:
                    refused[first + len(rows) + len(refused)] = _without_traceback(error)
            indices = range(first, first + len(rows) + len(refused))
            self._results += [None] * len(indices)
            for index, refusal in refused.items():
                self._fail(index, refusal)
            if rows:
                yield _Part(
                    [at for at in indices if at not in refused] if refused else indices, rows
                )
            if len(indices) < size:
                return

    def run(self, parts: Iterable[_Part]) -> Any:
        """Give the results, or raise `BatchError` with them."""
        with self._supervisor.call(hold=False) as tally:
            running = None
            for part in parts:
                part.steps = self._operation.checked_steps(part.rows, tally)
                self._advance(part, tally)
                if running:
                    self._finish(running, tally)
                running = part
            if running:
                self._finish(running, tally)
        self._supervisor.end_batch()
        if self._errors:
            for index in self._errors:
                self._results[index] = None if isinstance(self._results, list) else 0
            raise BatchError(self._results, dict(sorted(self._errors.items())))
        return self._results

    def _advance(self, part: _Part, tally: Tally) -> None:
        """Give a part's steps the results of its last block, if any, and start its next."""
        try:
            results = part.block and self._supervisor.finish_block(part.block)
            routine, jobs = part.steps.send(results)
            part.block = self._supervisor.start_block(routine, jobs, tally, self._contexts)
        except StopIteration as end:
            part.outcome = end.value
        except HardwareError as fault:
            part.fault = fault

    def _finish(self, part: _Part, tally: Tally) -> None:
        while not (part.outcome or part.fault):
            self._advance(part, tally)
        if part.fault:
            everything = range(len(part.rows))
            self._operation.after_fault(part.fault, lambda: self._redo(part, everything), tally)
            return
        assert part.outcome
        values, errors = part.outcome
        if len(errors) < len(values):
            self._store(part.indices, values)
        for row, error in errors.items():
            self._fail(part.indices[row], error)
        if faulty := {row: e for row, e in errors.items() if isinstance(e, HardwareError)}:
            # Unless the host can redo them, they keep their errors and the batch goes on.
            with suppress(HardwareError):
                fault = next(iter(faulty.values()))
                self._operation.after_fault(fault, lambda: self._redo(part, faulty), tally)

    def _redo(self, part: _Part, rows: Iterable[int]) -> None:
        for row in rows:
            index = part.indices[row]
            self._errors.pop(index, None)
            try:
                value = self._operation.run_row(part.rows[row], self._supervisor.tally)
            except Error as error:
                self._fail(index, error)
            else:
                self._store(range(index, index + 1), [value])

    def _store(self, indices: Sequence[int], values: Sequence[Any]) -> None:
        results = self._results
        if not isinstance(indices, range):
            for index, value in zip(indices, values, strict=True):
                results[index] = value
        elif isinstance(results, list) or results.ndim == 1:
            results[indices.start : indices.stop] = values
        else:
            results[indices.start : indices.stop] = as_array(joined(values), results.shape[1])

    def _fail(self, index: int, error: Error) -> None:
        if self._verdicts and isinstance(error, InvalidSignature):
            self._results[index] = False
        else:
            self._errors[index] = _without_traceback(error)


def _blocks(items: Iterable[Any], size: int) -> Iterator[Any]:
    source = iter(items)
    while block := list(islice(source, size)):
        yield block


def _without_traceback(error: Error) -> Error:
    # A traceback would keep the item alive, however large it is.
    error.__context__ = None
    return error.with_traceback(None)
