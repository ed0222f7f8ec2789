"""Runs a user's program on rows of inputs, in blocks that the core fetches by itself."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from pynq_driver.custom.values import check_sound, result_of
from pynq_driver.engine.supervisor import Block, Outcome, Supervisor, Tally
from pynq_driver.engine.supervisor.jobs import Work, pack_values, pieces, unpack_result
from pynq_driver.errors import BatchError, Error, HardwareError, InvalidArgument


class Mapper(NamedTuple):
    """One program on one device."""

    supervisor: Supervisor
    work: Work
    checked: Callable[[Sequence[Any]], list[int]]
    """Gives a row's integers, or raises its error."""
    has_checks: bool
    """Whether the fault bits of `Check` have that meaning."""
    twice: bool
    """Whether each job runs a second time, and must give the same."""

    def one(self, row: Sequence[Any]) -> Any:
        """Run a single job, through the job window."""
        values = self.checked(row)

        def run() -> Outcome:
            outcome = self.supervisor.run(self.work, *values)
            if self._needs_second_run([outcome.faults]):
                _check_same(outcome, self.supervisor.run(self.work, *values))
            return outcome

        return result_of(self.supervisor.guarded(run), self.has_checks)

    def many(self, rows: Iterable[Any]) -> list[Any]:
        """Run every row, and raise `BatchError` afterwards if any was bad."""
        if isinstance(rows, str | bytes) or not isinstance(rows, Iterable):
            raise InvalidArgument(f"map takes rows of inputs, not {type(rows).__name__}")
        outcomes: dict[int, Outcome] = {}
        errors: dict[int, Error] = {}
        with self.supervisor.call(hold=False) as tally:
            running: tuple[list[int], Block] | None = None
            # Each block is packed while the core works on the one before it.
            for indices, jobs in self._blocks(rows, errors):
                done = running and (running[0], self._finish(running[1], tally))
                running = indices, self._start_or_note_fault(jobs, len(indices), tally)
                outcomes.update(self._unpacked(*done) if done else ())
            if running:
                outcomes.update(self._unpacked(running[0], self._finish(running[1], tally)))
        results: list[Any] = [None] * (len(outcomes) + len(errors))
        for index, outcome in outcomes.items():
            try:
                results[index] = result_of(outcome, self.has_checks)
            except InvalidArgument as error:
                errors[index] = error
        if errors:
            raise BatchError(results, dict(sorted(errors.items())))
        return results

    def _needs_second_run(self, faults: Collection[int]) -> bool:
        """Raise if a check shows a fault. A refusal is repeated, since a fault can cause one."""
        for each in faults if self.has_checks else ():
            check_sound(each)
        return self.twice or (any(faults) and self.supervisor.core is not None)

    def _blocks(
        self, rows: Iterable[Any], errors: dict[int, Error]
    ) -> Iterator[tuple[list[int], bytes]]:
        def jobs() -> Iterator[tuple[int, bytes]]:
            for index, row in enumerate(rows):
                try:
                    yield index, pack_values(self.checked(_as_row(row)), self.work.words)
                except InvalidArgument as error:
                    errors[index] = error

        # A block tells its jobs apart by their bytes, and a job with no inputs has none.
        good, size = jobs(), self.supervisor.BLOCK_JOBS if self.work.inputs else 1
        while block := list(islice(good, size)):
            yield [index for index, _ in block], b"".join([job for _, job in block])

    def _started(self, jobs: bytes, tally: Tally) -> Block:
        # One program serves blocks of every size, so it is compiled and loaded only once.
        core = self.supervisor.core
        return self.supervisor.start_block(self.work, jobs, tally, core.contexts if core else None)

    def _start_or_note_fault(self, jobs: bytes, count: int, tally: Tally) -> Block:
        try:
            return self._started(jobs, tally)
        except HardwareError as fault:
            block = Block(self.work, jobs, count, tally)
            block.error = fault
            return block

    def _finish(self, block: Block, tally: Tally) -> bytes:
        supervisor = self.supervisor

        def run(jobs: bytes) -> bytes:
            return supervisor.finish_block(self._started(jobs, tally))

        try:
            results = supervisor.finish_block(block)
            job, result = len(block.jobs) // block.count, len(results) // block.count
            if self._needs_second_run(set(results[::result])):
                # Moved on by one, each job meets another context and another place in memory.
                again = run(block.jobs[job:] + block.jobs[:job])
                _check_same(results[result:] + results[:result], again)
        except HardwareError as fault:
            return supervisor.after_fault(fault, lambda: run(block.jobs), tally)
        return results

    def _unpacked(self, indices: list[int], results: bytes) -> Iterator[tuple[int, Outcome]]:
        for index, result in zip(
            indices, pieces(results, len(results) // len(indices)), strict=True
        ):
            yield index, unpack_result(result, self.work.words)


def _as_row(row: Any) -> Sequence[Any]:
    """A lone value is a row of one. Text is too, so that its letters are not taken for inputs."""
    if isinstance(row, tuple | list):
        return row
    if isinstance(row, dict | set | frozenset):
        raise InvalidArgument(f"a row is a sequence of inputs, not a {type(row).__name__}")
    is_sequence = isinstance(row, Iterable) and not isinstance(row, str | bytes | bytearray)
    return tuple(row) if is_sequence else (row,)


def _check_same(first: object, second: object) -> None:
    if first != second:
        raise HardwareError("the core gave two different results for the same job")
