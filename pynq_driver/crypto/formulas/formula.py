"""Formulas: equations over a curve's group, which become a routine once the curve is known."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from pynq_driver.crypto.curves import Curve
from pynq_driver.engine.compiler.routine import Routine

if TYPE_CHECKING:
    from pynq_driver.crypto.formulas.group import Group
    from pynq_driver.engine.compiler.language import Word

Equations = Callable[..., Sequence["Word"]]
"""Takes a `Group`, and then a `Word` for each input. Gives one for each output."""


def value_bits(curve: Curve) -> int:
    """The length of a job's values: rounded up, so that any value of the curve's bytes fits."""
    return -(-max(curve.p, curve.order).bit_length() // 16) * 16


class OnCurve:
    """A routine's formula that still shows what it was made from.

    If it is `divisible`, the host can take over all of it but the point multiplication.
    """

    def __init__(self, equations: Equations, curve: Curve, divisible: bool) -> None:
        self.equations, self.curve, self.divisible = equations, curve, divisible

    def __call__(self, *inputs: Word) -> Sequence[Word]:
        from pynq_driver.crypto.formulas.group import (
            Group,  # A program that is on disk needs no tracing.
        )

        return self.equations(Group(self.curve), *inputs)


def _blinded_job(routine: Routine, inputs: Sequence[int]) -> tuple[Routine, Sequence[int]]:
    from pynq_driver.crypto.formulas.host_group import blinded_job  # Only software needs it.

    return blinded_job(routine, inputs)


class Formula:
    """Equations for any curve. Called with one, it gives their routine, the same each time.

    `blinded` is the formula that stands in for it under blinding. That one takes a random word
    first, as `masked` does, and then two shares in place of each of the first `secrets` inputs.
    """

    def __init__(self, equations: Equations, divisible: bool, **traits: Any) -> None:
        self.__doc__ = equations.__doc__
        self.equations, self._divisible = equations, divisible
        self._traits = {
            "name": equations.__name__,
            "inputs": equations.__code__.co_argcount - 1,
            **traits,
        }
        self.blinded: Formula | None = None
        self.secrets = 0

        @lru_cache(maxsize=32)
        def routine_on(curve: Curve) -> Routine:
            numbers = curve.p, curve.a, curve.b, *curve.generator, curve.order, curve.cofactor
            module = equations.__module__  # The cache sees no change in another package's source.
            identity = " ".join([module, str(curve.binary), *map(hex, numbers)])
            return Routine(
                bits=value_bits(curve),
                formula=OnCurve(equations, curve, divisible),
                identity=identity if module.startswith("pynq_driver.") else None,
                on_host=_blinded_job if traits["secret"] else None,
                **self._traits,
            )

        self._routine_on = routine_on

    def __call__(self, curve: Curve) -> Routine:
        return self._routine_on(curve)

    @cached_property
    def masked(self) -> Formula:
        """The same equations, with a random word for their masks before the other inputs."""
        return self._with_masks(self.equations, f"masked_{self._traits['name']}", self._divisible)

    def _with_masks(self, equations: Equations, name: str, divisible: bool) -> Formula:
        def masked(group: Group, random: Word, *inputs: Word) -> Sequence[Word]:
            return equations(group.masked_by(random), *inputs)

        masked.__module__, masked.__doc__ = equations.__module__, equations.__doc__
        sizes = {"name": name, "inputs": equations.__code__.co_argcount}
        return Formula(masked, divisible, **self._traits | sizes)

    def when_blinded(self, *, secrets: int) -> Callable[[Equations], Formula]:
        """Decorate the equations that stand in for these under blinding."""

        def decorate(equations: Equations) -> Formula:
            self.blinded = self._with_masks(equations, equations.__name__, divisible=False)
            self.secrets = secrets
            return self.blinded

        return decorate


def formula(
    *, outputs: int, secret: bool, divisible: bool = True
) -> Callable[[Equations], Formula]:
    """Decorate equations that take no private key. If `secret`, they run in secret mode."""
    return lambda equations: Formula(equations, divisible, outputs=outputs, secret=secret)


def key_formula(*, outputs: int, gives_public: bool) -> Callable[[Equations], Formula]:
    """Decorate equations that take a private key."""
    return lambda equations: Formula(
        equations, True, outputs=outputs, secret=True, private=True, gives_public=gives_public
    )
