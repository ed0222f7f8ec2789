"""The shape of a run, and the cycles that the job engine spends around the program."""

from dataclasses import dataclass

from hw.spec import registers
from hw.spec.core import Core
from hw.spec.transfer import transfer_cycles

PLAN_CYCLES = 3
"""To multiply out the size of a group of jobs."""
START_CYCLES = 2
STORE_LAG = 4
"""From a register's address until its word reaches the result window."""
CHECK_LAG = 7
"""From a group's last word there until any check that failed has stopped the run."""
FINISH_CYCLES = 1
"""From the end of a command's work until the status says so."""
ASYNC_LAG = 4
"""From the issue of an operation that signals, to the bundle after WAIT, beyond its duration."""
MIN_WIPE_CYCLES = 256


def wipe_cycles(core: Core) -> int:
    """To clear the registers and units, after a secret run from the job window."""
    return max(core.data_entries, MIN_WIPE_CYCLES)


def full_wipe_cycles(core: Core) -> int:
    """To clear both windows too. It sweeps the registers twice, since results may be in flight."""
    return max(registers.JOBS.words, 2 << (wipe_cycles(core) - 1).bit_length())


@dataclass(frozen=True)
class RunShape:
    """The PROGRAM and SHAPE registers."""

    entry: int
    contexts: int
    secret: int
    inputs: int
    outputs: int
    first_output: int
    words: int
    keys: int = 0

    @classmethod
    def unpack(cls, program: int, shape: int) -> "RunShape":
        return cls(**registers.PROGRAM.unpack(program), **registers.SHAPE.unpack(shape))

    def pack(self) -> list[int]:
        return [
            layout.pack(**{name: getattr(self, name) for name in layout.widths})
            for layout in (registers.PROGRAM, registers.SHAPE)
        ]

    @property
    def job_words(self) -> int:
        return self.inputs * self.words

    @property
    def result_words(self) -> int:
        return 1 + self.outputs * self.words

    def fits(self, core: Core) -> bool:
        """Whether the core accepts a run of this shape."""
        return (
            1 <= self.words <= core.words
            and 1 <= self.contexts <= core.contexts
            and self.contexts * max(self.job_words, self.result_words) <= registers.JOBS.words
        )

    def group_sizes(self, jobs: int) -> list[int]:
        """How a block is cut up: one job for each context, until few are left."""
        return [min(self.contexts, left) for left in range(jobs, 0, -self.contexts)]

    def group_cycles(self, jobs: int) -> int:
        """To move one group of jobs between the windows and the registers, and start it."""
        moved = jobs * (self.job_words + self.result_words)
        return PLAN_CYCLES + START_CYCLES + STORE_LAG + CHECK_LAG + moved

    def memory_cycles(self, jobs: int, source: int, target: int, latency: int) -> int:
        """To fetch that group and store its results, in a block run."""
        moves = [(source, self.job_words, False), (target, self.result_words, True)]
        return sum(
            # One cycle starts the master, and one sees it idle.
            2 + transfer_cycles(address, jobs * words, store, latency)
            for address, words, store in moves
            if words
        )

    def closing_cycles(self, core: Core, block: bool) -> int:
        if not self.secret:
            return FINISH_CYCLES
        return FINISH_CYCLES + (full_wipe_cycles(core) if block else wipe_cycles(core))
