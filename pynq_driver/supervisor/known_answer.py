"""A short check of every unit, for a core that has just been loaded."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING

from pynq_driver import programs
from pynq_driver.compiler.evaluate import evaluate
from pynq_driver.compiler.language import Element, Field, Word, repeat, select, trace
from pynq_driver.compiler.routine import Routine
from pynq_driver.curves import curve_names, get_curve
from pynq_driver.errors import HardwareError
from pynq_driver.supervisor.base import Outcome

if TYPE_CHECKING:
    from pynq_driver.supervisor.hardware import HardwareSupervisor

# Between them, these take each path through the multiplier.
_CURVES = ("P-256", "brainpoolP256r1", "P-521")
_TURNS = 16
_SHORT_SCALAR = 0b1011
_SMALL_PRIMES = (2**31 - 1, 251)


@cache
def _routine(p: int) -> Routine:
    def stir(x: Word, y: Word) -> Sequence[Word]:
        def step(u: Element, v: Element) -> tuple[Element, Element]:
            return select(x.digit(1, step=1), u * v + u, u * u - v), u - v

        u, v = repeat(_TURNS, step, Field(p)(x), Field(p)(y))
        return [(u * v.inverse()).residue()]

    return trace(stir, name="the known-answer test", inputs=2, bits=p.bit_length(), secret=False)


def _jobs() -> Iterator[list[tuple[str, Routine, tuple[int, ...]]]]:
    """Groups of jobs, the most thorough first. A core takes the first that it can run any of."""
    yield [(curve.name, _routine(curve.p), curve.generator) for curve in map(get_curve, _CURVES)]
    for curve in map(get_curve, curve_names()):
        yield [(curve.name, programs.multiply(curve), (_SHORT_SCALAR, *curve.generator))]
    for p in _SMALL_PRIMES:
        yield [(f"the prime {p}", _routine(p), (p - 2, p // 3))]


def check_known_answers(supervisor: "HardwareSupervisor") -> None:
    served = ([job for job in jobs if not supervisor.why_not(job[1])] for jobs in _jobs())
    for name, routine, inputs in next(filter(None, served), []):
        if supervisor.run(routine, *inputs) != Outcome(*evaluate(routine, inputs)):
            raise HardwareError(
                f"the coprocessor failed its known-answer test on {name}: "
                "check that the build met timing, or build it with a lower clock"
            )
