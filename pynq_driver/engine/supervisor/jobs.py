"""Jobs and their results as the core lays them out: 32-bit words, the lowest first.

A job is its input values, side by side. A result is a word of fault bits, and then its outputs.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pynq_driver.engine.compiler.routine import Routine
from pynq_driver.errors import Error, InvalidArgument

if TYPE_CHECKING:
    from pynq_driver.engine.compiler.program import CompiledProgram
    from pynq_driver.engine.supervisor.account import Tally


class Outcome(NamedTuple):
    """One result, as integers."""

    faults: int
    values: tuple[int, ...]

    def __repr__(self) -> str:
        # The values may be secret.
        return f"Outcome(faults={self.faults})"


class Executable:
    """A compiled program, with what the supervisor must know to run it.

    `cycles` is what one job is expected to take, and the time-out comes well after it. A program
    that may never stop has a `limit` instead. A secret program's result is wiped from the core
    once it is read, unless the program `gives_public`.
    """

    name = "the program"
    routine: Routine | None = None
    """What it was compiled from, if the supervisor did that."""
    keyed = False
    """Whether its jobs name key slots."""
    known_cycles: int | None = None
    """What its bundles take for one job, if that depends on no data. Runs are held to it."""

    def __init__(
        self,
        program: CompiledProgram,
        cycles: int,
        *,
        limit: int | None = None,
        gives_public: bool = False,
        bits: int | None = None,
    ) -> None:
        shape = program.shape
        self.program, self.cycles, self.limit = program, cycles, limit
        self.inputs, self.outputs, self.words = shape.inputs, shape.outputs, shape.words
        self.bits = bits or 32 * shape.words
        self.has_spare_bits = bool(self.bits % 32)
        self.job_bytes, self.result_words = 4 * shape.job_words, shape.result_words
        self.needs_wipe = bool(shape.secret) and not gives_public
        self.keyed = bool(shape.keys)


Work = Routine | Executable
"""What a job runs. Only a routine can also be computed on the host."""


class Block:
    """Jobs that the core runs by DMA. They end in `results` or an `error`, unless it is reset."""

    results: bytes | None = None
    error: Error | None = None

    def __init__(self, work: Work, jobs: bytes, count: int, tally: Tally) -> None:
        self.work, self.jobs, self.count, self.tally = work, jobs, count, tally


def count_jobs(work: Work, jobs: bytes) -> int:
    """Check that some bytes are whole jobs with every value in range, and say how many."""
    count, rest = divmod(len(jobs), 4 * work.words * work.inputs) if work.inputs else (1, len(jobs))
    if rest or not count:
        raise _bad_inputs(work)
    if (top_bits := work.bits % 32) and _largest_top_word(jobs, work.words) >> top_bits:
        raise _bad_inputs(work)
    return count


def _largest_top_word(jobs: bytes, words: int) -> int:
    return int(np.frombuffer(jobs, np.uint32)[words - 1 :: words].max(initial=0))


def check_one_job(work: Work, job: bytes) -> int:
    """`count_jobs`, where there must be exactly one."""
    if count_jobs(work, job) != 1:
        raise _bad_inputs(work)
    return 1


def pack_job(work: Work, inputs: Sequence[int]) -> bytes:
    """Lay out one job's integers."""
    if len(inputs) != work.inputs or any(value < 0 or value >> work.bits for value in inputs):
        raise _bad_inputs(work)
    return pack_values(inputs, work.words)


def pack_result(outcome: Outcome, words: int) -> bytes:
    """Lay out a result that the host computed."""
    return outcome.faults.to_bytes(4, "little") + pack_values(outcome.values, words)


def unpack_result(result: bytes, words: int) -> Outcome:
    """Read one result's integers."""
    return Outcome(int.from_bytes(result[:4], "little"), unpack_values(result[4:], words))


def pack_values(values: Sequence[int], words: int) -> bytes:
    """Lay integers side by side, each in so many words."""
    return b"".join([value.to_bytes(4 * words, "little") for value in values])


def unpack_values(data: bytes, words: int) -> tuple[int, ...]:
    """The inverse of `pack_values`."""
    return tuple(int.from_bytes(value, "little") for value in pieces(data, 4 * words))


def pieces(data: bytes, size: int) -> list[bytes]:
    """Cut bytes into pieces of one size."""
    return [data[at : at + size] for at in range(0, len(data), size)]


def _bad_inputs(work: Work) -> InvalidArgument:
    return InvalidArgument(f"{work.name} takes {work.inputs} integers of at most {work.bits} bits")
