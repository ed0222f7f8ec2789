"""Making a formula over (curve, *words) a cached factory of routines."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from inspect import signature

from pynq_driver.compiler.graph import Routine
from pynq_driver.compiler.language import Word, trace
from pynq_driver.curves import Curve

Factory = Callable[[Curve], Routine]
_Formula = Callable[..., Sequence[Word]]


@dataclass(frozen=True, eq=False)
class KeyRoutine(Routine):
    """Takes a private key, so a core may refuse it."""

    gives_public: bool = False
    """Whether its results are for everyone, and so need no wipe."""


def value_bits(curve: Curve) -> int:
    """Rounded up, so that a job takes any value of the curve's length in bytes."""
    return -(-max(curve.p, curve.order).bit_length() // 16) * 16


def routine(
    *, secret: bool, step: bool = True, kind: Callable[..., Routine] = Routine
) -> Callable[[_Formula], Factory]:
    """A protocol `step` has a counterpart of its name in `supervisor.assisted`."""

    def decorate(formula: _Formula) -> Factory:
        @lru_cache(maxsize=32)
        def factory(curve: Curve) -> Routine:
            traced = trace(
                partial(formula, curve),
                name=formula.__name__,
                inputs=len(signature(formula).parameters) - 1,
                bits=value_bits(curve),
                secret=secret,
            )
            return kind(**vars(replace(traced, curve=curve if step else None)))

        return factory

    return decorate


def on_key(*, gives_public: bool, step: bool = True) -> Callable[[_Formula], Factory]:
    return routine(secret=True, step=step, kind=partial(KeyRoutine, gives_public=gives_public))
