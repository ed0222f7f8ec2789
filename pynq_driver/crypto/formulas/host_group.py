"""Point multiplication for the host, whose integers take a time that depends on their values.

Each call multiplies by fresh random scalars of a fixed length, so that time does not follow a key.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.formulas.group import Group
from pynq_driver.crypto.formulas.ladder import has_regular_order
from pynq_driver.crypto.formulas.points import Affine, Projective, add
from pynq_driver.crypto.formulas.randomness import padding, random_below
from pynq_driver.engine.compiler.language import Element, Field, Word
from pynq_driver.engine.compiler.routine import Routine

_RANDOM_BITS = 64


class _SplittingGroup(Group):
    """For a prime order: a scalar becomes `blind` and the rest.

    The ladder and the generator's table give each of these the same length by themselves.
    """

    def __init__(self, curve: Curve, blind: Word) -> None:
        super().__init__(curve)
        self._share = self.scalars(blind)

    def generator_multiple(self, k: Element) -> Projective:
        multiple = super().generator_multiple
        return add(self.curve, multiple(self._share), multiple(k - self._share))

    def multiple(self, k: Word, bits: int, point: Affine) -> Projective:
        multiple, shares = super().multiple, (self._share, self.scalars(k) - self._share)
        return add(self.curve, *(multiple(share.residue(), bits, point) for share in shares))


class _PaddingGroup(Group):
    """For any other curve: a scalar gains `blind`, which `padding` has drawn."""

    def __init__(self, curve: Curve, blind: Word, padded_bits: int) -> None:
        super().__init__(curve)
        self._blind, self._padded_bits = blind, padded_bits

    def generator_multiple(self, k: Element) -> Projective:
        generator = Affine(*map(Field(self.curve.p), self.curve.generator))
        return self.multiple(k.residue(), self.curve.order.bit_length(), generator)

    def multiple(self, k: Word, bits: int, point: Affine) -> Projective:
        integers = Field((1 << self._padded_bits) + 1)  # The sum stays below this modulus.
        padded = (integers(k) + integers(self._blind)).residue()
        return super().multiple(padded, self._padded_bits, point)


def blinded_job(routine: Routine, inputs: Sequence[int]) -> tuple[Routine, Sequence[int]]:
    """Give a routine and inputs with the same result as these, for a formula on a curve."""
    formula: Any = routine.formula
    curve = formula.curve
    if _splits(curve):
        blind = random_below(curve.order)
    else:
        blind = padding(curve.order * curve.cofactor, routine.bits, _padded_bits(routine))
    return _blinded_routine(routine), [*inputs, random_below(1 << routine.bits), blind]


def _splits(curve: Curve) -> bool:
    return has_regular_order(curve) and not curve.binary


def _padded_bits(routine: Routine) -> int:
    return routine.bits + min(routine.bits, _RANDOM_BITS)


@lru_cache(maxsize=64)
def _blinded_routine(routine: Routine) -> Routine:
    formula: Any = routine.formula
    curve = formula.curve

    def equations(*inputs: Word) -> Sequence[Word]:
        *given, random, blind = inputs
        group: Group
        if _splits(curve):
            group = _SplittingGroup(curve, blind)
        else:
            group = _PaddingGroup(curve, blind, _padded_bits(routine))
        return formula.equations(group.masked_by(random), *given)

    return replace(routine, inputs=routine.inputs + 2, formula=equations, identity=None)
