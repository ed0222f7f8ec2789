"""The one packing of jobs and the one check of results, for a single call and a batch alike."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from struct import Struct

import numpy as np

from pynq_driver.crypto.formulas.faults import Fault
from pynq_driver.crypto.schemes.columns import as_array
from pynq_driver.engine.compiler.routine import Routine
from pynq_driver.engine.supervisor.jobs import pack_job, pack_values, pieces, unpack_values

Faults = dict[int, int]
"""The fault bits of the jobs that have any, by row."""
InputBlinding = Callable[..., Sequence[int]]
"""Turns the inputs of one job into those of the routine that stands in for it under blinding."""
_NO_FAULT = bytes(4)


class Stage:
    """One routine of an operation, with the layout of its jobs worked out.

    Every job begins with the `fixed` values, such as a key. Its other inputs come from columns:
    `columns` has, for each, the sizes in bytes of the numbers in one row. Each output is a number
    below `limit`, of `output_size` bytes. A `masked` routine takes a random word before all others.

    One row is moved by slices and many by numpy, whose every call costs as much as several rows.
    """

    def __init__(
        self,
        routine: Routine,
        fixed: Sequence[int],
        columns: Sequence[Sequence[int]],
        output_size: int,
        limit: int,
        blind_inputs: InputBlinding | None = None,
        *,
        masked: bool = False,
    ) -> None:
        self._mask_size = routine.bits // 8 if masked else 0
        self.routine, self._blind_inputs = routine, blind_inputs
        self._size = size = 4 * routine.words
        self._value, self._limb = np.dtype(f"V{size}"), np.dtype(">u4" if size % 8 else ">u8")
        self._fixed = pack_values(fixed, routine.words)
        self._columns, self._first_width = columns, sum(columns[0]) if columns else 0
        sizes = [each for column in columns for each in column]
        self._job_words = (masked + len(fixed) + len(sizes)) * routine.words
        # An `s` field is padded with zeros at its end, as a little-endian number is.
        self._pack = Struct(f"{masked * size}s{len(self._fixed)}s" + f"{size}s" * len(sizes)).pack
        # One row is reversed as a whole, so these cut its numbers out from the last to the first.
        self._inputs = Struct("".join(f"{each}s" for each in reversed(sizes))).unpack
        self._whole_outputs = Struct(f"{size}s" * routine.outputs + "4x").unpack
        self._outputs = Struct(
            f"{size - output_size}x{output_size}s" * routine.outputs + "4x"
        ).unpack

        self._output_size, self._result_size = output_size, 4 + routine.outputs * size
        self._narrow = output_size != size
        self._largest = (limit - 1).to_bytes(size, "big")
        self._top = int.from_bytes(self._largest[:4], "big")

    def jobs(self, *columns: bytes) -> tuple[Routine, bytes]:
        """Lay out a job for each row of the columns. This is what an operation's steps yield."""
        if not columns or len(columns[0]) == self._first_width:
            mask = os.urandom(self._mask_size) if self._mask_size else b""
            jobs = self._pack(mask, self._fixed, *self._inputs(b"".join(columns)[::-1])[::-1])
        else:
            jobs = self._many_jobs(columns)
        if self._blind_inputs:
            routine, plain = self.routine, pieces(jobs, 4 * self._job_words)
            inputs = (self._blind_inputs(*unpack_values(job, routine.words)) for job in plain)
            jobs = b"".join([pack_job(routine, each) for each in inputs])
        return self.routine, jobs

    def _many_jobs(self, columns: Sequence[bytes]) -> bytes:
        words, count = self.routine.words, len(columns[0]) // self._first_width
        jobs = np.empty((count, self._job_words), np.uint32)
        first = words if self._mask_size else 0
        if self._mask_size:
            masks = as_array(os.urandom(count * self._mask_size), self._mask_size)
            jobs[:, first - 1] = 0
            jobs.view(np.uint8)[:, : self._mask_size] = masks
        at = first + len(self._fixed) // 4
        if self._fixed:
            jobs[:, first:at] = np.frombuffer(self._fixed, np.uint32)
        values, index = jobs.view(self._value), at // words
        for column, sizes in zip(columns, self._columns, strict=True):
            if any(size != self._size for size in sizes):
                column = self._widened(as_array(column, sum(sizes)), sizes)
            # Reversing the whole column is much cheaper than reversing each number by itself.
            backwards = (
                np.frombuffer(column, self._limb)[::-1]
                .astype(self._limb.newbyteorder())
                .view(self._value)
            )
            for place in range(len(sizes)):
                values[:, index] = backwards[-1 - place :: -len(sizes)]
                index += 1
        return jobs.tobytes()

    def _widened(self, rows: np.ndarray, sizes: Sequence[int]) -> bytes:
        wide = np.zeros((len(rows), len(sizes), self._size), np.uint8)
        for index, (start, stop) in enumerate(pairwise(accumulate(sizes, initial=0))):
            wide[:, index, start - stop :] = rows[:, start:stop]
        return wide.tobytes()

    def outputs(self, results: bytes) -> tuple[bytes, Faults]:
        """Give a column of the jobs' outputs, and their faults. A faulty job's row is zeros.

        An output beyond the limit is a fault: a bit can still flip once the core has checked it.
        """
        if len(results) == self._result_size and results[:4] == _NO_FAULT:
            values = self._whole_outputs(backwards := results[::-1])
            if not values or max(values) <= self._largest:
                return b"".join((self._outputs(backwards) if self._narrow else values)[::-1]), {}
        rows = np.frombuffer(results, np.uint32).reshape(-1, self._result_size // 4)
        status, shape = rows[:, 0], (len(rows), self.routine.outputs, self.routine.words)
        numbers = rows[:, 1:].reshape(shape)[:, :, ::-1].astype(">u4", order="C")
        column = numbers.tobytes()
        # Nearly always, the top words alone show that all is well.
        top = rows[:, self.routine.words :: self.routine.words].copy().max(initial=0)
        if int(top) < self._top and not (self._narrow or np.count_nonzero(status)):
            return column, {}
        too_large = (numbers.view(f"S{self._size}") > self._largest).any(axis=(1, 2))
        failed = np.flatnonzero((status != 0) | too_large)
        faults = {row: int(status[row]) or int(Fault.CORRUPT) for row in failed.tolist()}
        numbers[failed] = 0
        return numbers.view(np.uint8)[:, :, self._size - self._output_size :].tobytes(), faults
