"""An operation: one kind of work, prepared once for a key and its options, and then run often."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Mapping, Sequence
from copy import copy
from functools import partial
from typing import Any

from pynq_driver.crypto.formulas.faults import Fault, fault_error
from pynq_driver.crypto.schemes.columns import joined
from pynq_driver.crypto.schemes.runner import Runner
from pynq_driver.crypto.schemes.stage import Faults, Stage
from pynq_driver.engine.compiler.routine import Routine
from pynq_driver.engine.supervisor import Tally
from pynq_driver.errors import Error, HardwareError

Errors = dict[int, Error]
"""By row. A `HardwareError` among them is a fault, after which the core is reset."""
Steps = Generator[tuple[Routine, bytes], bytes, tuple[Sequence[Any], Errors]]
"""Yields a routine and its jobs, is sent their results, and ends with each row's value or error."""


class Operation(ABC):
    """Takes items, such as messages, to values, such as signatures.

    `row` is the host's work on one item, and `steps` the work on any number of rows. The same steps
    serve `one`, which runs their jobs through the job window, and a batch, which runs them as
    blocks. They hold the core only while a job runs.
    """

    def __init__(self, runner: Runner, *, twice: bool = False) -> None:
        self.runner, self.supervisor, self._twice = runner, runner.supervisor, twice

    def row(self, item: Any) -> Any:
        """Check an item, and reduce it to what the steps need."""
        return item

    def rows_of(self, items: Sequence[Any]) -> Sequence[Any] | None:
        """Give the `row` of each of a block's items at once, or None if that takes `row` itself."""
        return None

    def with_row(self, row: Callable[[Any], Any]) -> Operation:
        """Give this operation for other items, which `row` takes to its rows."""
        operation = copy(self)
        operation.row = row  # type: ignore[method-assign, assignment]
        return operation

    @abstractmethod
    def steps(self, rows: Sequence[Any], tally: Tally) -> Steps:
        """Compute some rows' values. Must be idempotent: it is retried after a fault."""

    def checked_steps(self, rows: Sequence[Any], tally: Tally) -> Steps:
        """Run `steps` or, for an operation that runs `twice`, run them twice and compare."""
        return self._compared(rows, tally) if self._twice else self.steps(rows, tally)

    def _compared(self, rows: Sequence[Any], tally: Tally) -> Steps:
        values, errors = yield from self.steps(rows, tally)
        # A flipped bit in a resident program would spoil both results alike.
        self.supervisor.reload(tally)
        again, errors_again = yield from self.steps(rows, tally)
        for row, pair in enumerate(zip(values, again, strict=True)):
            error, error_again = errors.get(row), errors_again.get(row)
            if not isinstance(error, HardwareError) and (
                pair[0] != pair[1] or type(error) is not type(error_again)
            ):
                errors[row] = disagreement()
        return values, errors

    def _confirmed(
        self, stage: Stage, rows: Sequence[bytes], faults: Faults, tally: Tally
    ) -> Generator[tuple[Routine, bytes], bytes, Faults]:
        """Run the jobs again that blame their input, as a fault can make one do.

        Give the `faults`, with CORRUPT for each job that ended otherwise the second time.
        """
        core = self.supervisor.core
        refused = [row for row, status in faults.items() if status != Fault.CORRUPT]
        if not refused or core is None or tally.redoing:
            return faults
        # Fewer jobs than a group would need a program of their own.
        refused += refused[:1] * (min(len(rows), core.contexts) - len(refused))
        _, again = stage.outputs((yield stage.jobs(joined([rows[row] for row in refused]))))
        changed = [row for at, row in enumerate(refused) if again.get(at) != faults[row]]
        return faults | dict.fromkeys(changed, Fault.CORRUPT)

    def one(self, item: Any) -> Any:
        """Give one item's value, or raise its error."""
        return self.supervisor.call_with(self._value_of, item)

    def _value_of(self, item: Any, tally: Tally) -> Any:
        row = self.row(item)
        try:
            return self.run_row(row, tally)
        except HardwareError as fault:
            return self.after_fault(fault, partial(self.run_row, row, tally), tally)

    def run_row(self, row: Any, tally: Tally) -> Any:
        """Run the steps on one row, with each job through the job window."""
        steps = (self._compared if self._twice else self.steps)((row,), tally)
        try:
            routine, job = next(steps)
            while True:
                routine, job = steps.send(self.supervisor.run_job(routine, job, tally))
        except StopIteration as end:
            values, errors = end.value
        if errors:
            raise errors[0]
        return values[0]

    def after_fault(self, fault: HardwareError, redo: Callable[[], Any], tally: Tally) -> Any:
        """Reset the core, and `redo` the work on the host if the device falls back. Else raise."""
        return self.supervisor.after_fault(fault, redo, tally)


def errors_of(faults: Mapping[int, int]) -> Errors:
    """Make an error for each row's fault bits."""
    return {row: fault_error(status) for row, status in faults.items()}


def disagreement() -> HardwareError:
    """Make the error for work that was done twice, with different results."""
    return HardwareError("the same job gave two different results, and both were withheld")
