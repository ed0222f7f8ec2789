"""The cycles of field operations, from the core's own counter."""

from collections.abc import Callable
from functools import lru_cache

from hw.spec.polynomials import field_size
from pynq_driver.engine.compiler.language import Element, Field, Word, select, trace
from pynq_driver.engine.compiler.routine import Routine
from pynq_driver.engine.supervisor import Supervisor

FieldOperation = Callable[[Element, Element], Element]


def step_cycles(supervisor: Supervisor, p: int, step: FieldOperation, x: int, y: int) -> int:
    """What x = step(x, y) adds to a job: from its operands to a usable result, for y > 0."""
    cycles = []
    for taken in (False, True):
        with supervisor.call():
            supervisor.run(_job(p, step if taken else None), x, y)
        cycles.append(supervisor.tally.cycles)
    return cycles[1] - cycles[0]


@lru_cache(maxsize=8)
def _job(p: int, step: FieldOperation | None) -> Routine:
    def formula(*words: Word) -> list[Word]:
        x, y = map(Field(p), words)
        # This waits for both operands, so that neither one's entry can hide beside the step.
        x = select(y.is_zero(), y, x)
        return [(step(x, y) if step else x).residue()]

    bits = (field_size(p) - 1).bit_length()
    return trace(formula, name="one step", inputs=2, bits=bits, secret=False)
