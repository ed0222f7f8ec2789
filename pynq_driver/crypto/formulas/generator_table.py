"""Multiples of a Weierstrass curve's generator, summed from its table in constant time."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.curves.checks import add_points
from pynq_driver.crypto.formulas.points import Affine, Projective, add, lift
from pynq_driver.crypto.formulas.redundancy import check_finite
from pynq_driver.crypto.formulas.windows import Cycle, Windows, widest_windows
from pynq_driver.engine.compiler.language import Element, Field, Word, repeat

_FEWEST_CHAINED = 3
"""With fewer whole windows, the cheaper additions have no loop to run in."""


class PendingSum:
    """A sum with `turns` of its `step` still to take. Another loop may take them in its own."""

    def __init__(
        self,
        turns: int,
        step: Callable[..., tuple[Element, ...]],
        state: tuple[Element, ...],
        close: Callable[..., Projective],
    ) -> None:
        self.turns, self._step, self._state, self._close = turns, step, state, close

    def run_beside(self, step: Callable[..., Sequence[Any]], *state: Any) -> tuple[Any, ...]:
        """As `repeat(self.turns, step, *state)`, with the sum's own steps in the same loop."""
        count = len(state)

        def both(*values: Any) -> tuple[Any, ...]:
            return (*step(*values[:count]), *self._step(*values[count:]))

        values = repeat(self.turns, both, *state, *self._state)
        self.turns, self._state = 0, values[count:]
        return values[:count]

    def finish(self) -> Projective:
        """Take the steps that are left, and give the sum."""
        return self._close(*repeat(self.turns, self._step, *self._state))


class GeneratorTable(NamedTuple):
    """A curve, and the windows of its generator."""

    curve: Curve
    windows: Windows

    def begin(self, k: Element, scale: Element | int = 1) -> PendingSum:
        """Begin k * generator from a Z of `scale`, which takes 10 products for each window.

        The whole windows never meet a special case, in any order. A sum of some of them, with
        any signs, is an odd multiple of the lowest one's weight, and is smaller than the order.
        """
        signs = self.windows.signs(k)

        if self.windows.whole < _FEWEST_CHAINED:
            start = Projective(*(value * scale for value in self._top(signs)))
            return PendingSum(0, lambda: (), (), lambda: self._add_whole_windows(start, signs))

        # Each turn fetches the point that the next one adds, so that no product waits for it.
        def step(*state: Element) -> tuple[Element, ...]:
            fetched = self.windows.point(signs)
            return (*_add_distinct(*state), *fetched)

        def close(*state: Element) -> Projective:
            x, y, zz, zzz = _add_distinct(*state)
            total = Projective(x * zzz, y * zz, zz * zzz)
            check_finite(total.z)
            return add(self.curve, total, self._top(signs))

        (x, y), second = (self.windows.point(signs, self.windows.whole - back) for back in (1, 2))
        zz = Field(self.curve.p)(scale) * scale
        zzz = zz * scale
        return PendingSum(self.windows.whole - 2, step, (x * zz, y * zzz, zz, zzz, *second), close)

    def add_multiple(self, start: Projective, k: Element) -> Projective:
        """start + k * generator by complete additions, so every sum inherits the start's Z."""
        signs = self.windows.signs(k)
        return add(self.curve, self._add_whole_windows(start, signs), self._top(signs))

    def _add_whole_windows(self, start: Projective, signs: Word) -> Projective:
        def step(*total: Element) -> Projective:
            return add(self.curve, Projective(*total), lift(Affine(*self.windows.point(signs))))

        return Projective(*repeat(self.windows.whole, step, *start))

    def _top(self, signs: Word) -> Projective:
        return lift(Affine(*self.windows.top(signs)))


def generator_table(curve: Curve) -> GeneratorTable | None:
    """Give the table of the generator's multiples that suits the target.

    None if the target has no room for one, or the curve is binary.
    """
    if curve.binary:
        return None
    windows = widest_windows(Cycle(curve.p, curve.order, curve.generator, add_points, curve.a))
    return GeneratorTable(curve, windows) if windows else None


def _add_distinct(*values: Element) -> tuple[Element, ...]:
    """(x / zz, y / zzz) plus an affine point with another x, in the same form."""
    x, y, zz, zzz, other_x, other_y = values
    run, rise = other_x * zz - x, other_y * zzz - y
    square = run * run
    cube, scaled = run * square, x * square
    next_x = rise * rise - cube - 2 * scaled
    next_zz, lost, next_zzz = zz * square, y * cube, zzz * cube
    return next_x, rise * (scaled - next_x) - lost, next_zz, next_zzz
