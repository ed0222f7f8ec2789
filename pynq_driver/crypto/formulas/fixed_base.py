"""Constant-time multiples of the generator: from a table if one fits, and else by the ladder."""

from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.formulas.generator_table import generator_table
from pynq_driver.crypto.formulas.ladder import generator_by_ladder
from pynq_driver.crypto.formulas.points import Projective, add
from pynq_driver.engine.compiler.language import Element, select


def generator_multiple(curve: Curve, k: Element) -> Projective:
    """k * generator."""
    table = generator_table(curve)
    return table.begin(k).finish() if table else generator_by_ladder(curve, k)


def add_generator_multiple(curve: Curve, start: Projective, k: Element) -> Projective:
    """start + k * generator, for a start in the generator's group.

    It is slower than `generator_multiple`, but a start with a random Z disguises every sum.
    """
    if table := generator_table(curve):
        return table.add_multiple(start, k)
    return add(curve, start, generator_by_ladder(curve, k, scale=_nonzero_coordinate(curve, start)))


def _nonzero_coordinate(curve: Curve, point: Projective) -> Element | int:
    return 1 if curve.binary else select(point.z.is_zero(), point.y, point.z)
