"""The cycles of field operations, from the core's own counter."""

from collections.abc import Callable
from functools import lru_cache

from pynq_driver.compiler.language import Element, Field, Word, trace
from pynq_driver.compiler.routine import Routine
from pynq_driver.supervisor import Supervisor

Step = Callable[[Element, Element], Element]


def step_cycles(supervisor: Supervisor, p: int, step: Step, x: int, y: int) -> int:
    """What one more x = step(x, y) adds to a chain of them: from operands to usable result."""
    cycles = []
    for length in (1, 2):
        with supervisor.call():
            supervisor.run(_chain(p, step, length), x, y)
        cycles.append(supervisor.tally.cycles)
    return cycles[1] - cycles[0]


@lru_cache(maxsize=8)
def _chain(p: int, step: Step, length: int) -> Routine:
    def formula(*words: Word) -> list[Word]:
        x, y = map(Field(p), words)
        for _ in range(length):
            x = step(x, y)
        return [x.residue()]

    return trace(formula, name="chain", inputs=2, bits=p.bit_length(), secret=False)
