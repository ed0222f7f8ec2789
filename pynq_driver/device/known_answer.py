"""A short check of every unit, for a core that has just been loaded."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

from pynq_driver.crypto.curves import Curve, curve_names, get_curve
from pynq_driver.crypto.formulas import routines
from pynq_driver.device.assistance import assistant_for
from pynq_driver.engine.compiler.language import Element, Field, Word, repeat, select
from pynq_driver.engine.compiler.routine import Routine
from pynq_driver.engine.supervisor import Outcome, Supervisor
from pynq_driver.errors import HardwareError, InvalidProgram

# Between them, these take each path through the multiplier.
_CURVES = ("P-256", "brainpoolP256r1", "P-521")
_TURNS = 16
_SHORT_SCALAR = 0b1011
_SMALL_PRIMES = (2**31 - 1, 251)


class _Trial(NamedTuple):
    name: str
    routine: Routine
    inputs: tuple[int, ...]
    is_right: Callable[[Outcome], bool]


@cache
def _mixing_routine(p: int) -> Routine:
    def mix(x: Word, y: Word) -> Sequence[Word]:
        def step(u: Element, v: Element) -> tuple[Element, Element]:
            return select(x.digit(1, step=1), u * v + u, u * u - v), u - v

        u, v = repeat(_TURNS, step, Field(p)(x), Field(p)(y))
        return [(u * v.inverse()).residue()]

    sizes: dict[str, Any] = {"inputs": 2, "outputs": 1, "bits": p.bit_length()}
    identity = f"{__name__} {p:x}"
    return Routine(
        name="the known-answer test", secret=False, formula=mix, identity=identity, **sizes
    )


def _is_mixed_right(p: int, x: int, y: int, outcome: Outcome) -> bool:
    """Check the mixing routine's result with the host's integers, which needs no tracing."""
    u, v = x, y
    for turn in reversed(range(_TURNS)):
        u, v = (u * v + u if x >> turn & 1 else u * u - v) % p, (u - v) % p
    (found,) = outcome.values
    return not outcome.faults and found < p and (found * v % p == u if v else found == 0)


def _mixing_trial(name: str, p: int, x: int, y: int) -> _Trial:
    return _Trial(name, _mixing_routine(p), (x, y), partial(_is_mixed_right, p, x, y))


def _multiplying_trial(curve: Curve) -> _Trial:
    from pynq_driver.engine.compiler.evaluate import evaluate

    routine, inputs = routines.multiply(curve), (_SHORT_SCALAR, *curve.generator)
    return _Trial(curve.name, routine, inputs, lambda found: found == evaluate(routine, inputs))


def _trials() -> Iterator[list[_Trial]]:
    """Groups of jobs, the most thorough first. A core takes the first that it can run any of."""
    yield [_mixing_trial(each.name, each.p, *each.generator) for each in map(get_curve, _CURVES)]
    for curve in map(get_curve, curve_names()):
        yield [_multiplying_trial(curve)]
    for p in _SMALL_PRIMES:
        yield [_mixing_trial(f"the prime {p}", p, p - 2, p // 3)]


def check_known_answers(supervisor: Supervisor) -> None:
    """Raise `HardwareError` if the core gets a trial wrong."""
    supervisor.routes.assistant_for = assistant_for
    with supervisor.call():
        for trials in _trials():
            if sum(_passes(supervisor, trial) for trial in trials):
                return


def _passes(supervisor: Supervisor, trial: _Trial) -> bool:
    """Run a trial, and raise if it goes wrong. False if the core cannot run it."""
    try:
        outcome = supervisor.run(trial.routine, *trial.inputs)
    except InvalidProgram:
        return False
    except HardwareError as error:
        raise _failure(trial, f" ({error})") from error
    if not trial.is_right(outcome):
        raise _failure(trial, "")
    return True


def _failure(trial: _Trial, cause: str) -> HardwareError:
    return HardwareError(
        f"the coprocessor failed its known-answer test on {trial.name}{cause}: "
        "check that the build met timing, or build it with a lower clock"
    )
