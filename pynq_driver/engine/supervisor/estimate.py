"""The cycles that a command takes, from its program alone."""

from functools import lru_cache
from itertools import count

from hw.spec.core import Core
from hw.spec.transfer import MEMORY_LATENCY
from pynq_driver.engine.compiler.profile import running_cycles
from pynq_driver.engine.compiler.program import CompiledProgram


def window_cycles(program: CompiledProgram, core: Core, jobs: int) -> int:
    """Count the cycles of a run through the job window."""
    shape = program.shape
    running = shape.group_cycles(jobs) + running_cycles(program, core, jobs)
    return running + shape.closing_cycles(core, block=False)


@lru_cache(maxsize=256)
def block_cycles(program: CompiledProgram, core: Core, jobs: int) -> int:
    """Count the cycles of a block.

    Exact for page-aligned buffers in the simulated memory; real memory varies.
    """
    shape = program.shape
    return shape.closing_cycles(core, block=True) + sum(
        shape.group_cycles(size)
        + running_cycles(program, core, size)
        + shape.memory_cycles(
            size, 4 * first * shape.job_words, 4 * first * shape.result_words, MEMORY_LATENCY
        )
        for first, size in zip(count(0, shape.contexts), shape.group_sizes(jobs))
    )


def program_cycles(program: CompiledProgram, core: Core, jobs: int) -> int:
    """Count the cycles of a run's bundles alone, as the register PROGRAM_CYCLES does."""
    contexts = program.shape.contexts
    groups, rest = divmod(jobs, contexts)
    full = groups and groups * running_cycles(program, core, contexts)
    return (full + (rest and running_cycles(program, core, rest))) % (1 << 32)
