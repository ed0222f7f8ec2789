"""A short check of every unit, for a core that has just been loaded."""

from collections.abc import Sequence
from functools import cache

from pynq_driver.compiler.evaluate import evaluate
from pynq_driver.compiler.graph import Routine
from pynq_driver.compiler.language import Element, Field, Word, repeat, select, trace
from pynq_driver.curves import get_curve
from pynq_driver.errors import HardwareError
from pynq_driver.supervisor.base import Outcome, Supervisor

# Between them, these take each path through the multiplier.
_CURVES = ("P-256", "brainpoolP256r1", "P-521")
_TURNS = 16


@cache
def _routine(p: int) -> Routine:
    def stir(x: Word, y: Word) -> Sequence[Word]:
        def step(u: Element, v: Element) -> tuple[Element, Element]:
            return select(x.digit(1, step=1), u * v + u, u * u - v), u - v

        u, v = repeat(_TURNS, step, Field(p)(x), Field(p)(y))
        return [(u * v.inverse()).residue()]

    return trace(stir, name="the known-answer test", inputs=2, bits=p.bit_length(), secret=False)


def check_known_answers(supervisor: Supervisor) -> None:
    for curve in map(get_curve, _CURVES):
        routine = _routine(curve.p)
        if supervisor.run(routine, *curve.generator) != Outcome(
            *evaluate(routine, curve.generator)
        ):
            raise HardwareError(
                f"the coprocessor failed its known-answer test on {curve.name}: "
                "check that the build met timing, or build it with a lower clock"
            )
