"""Constant-time multiples of the generator: from a table if one fits, and else by the ladder."""

from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.formulas.generator_table import generator_table
from pynq_driver.crypto.formulas.ladder import generator_by_ladder
from pynq_driver.crypto.formulas.points import Projective, add
from pynq_driver.engine.compiler.language import Element


def generator_multiple(curve: Curve, k: Element, scale: Element | int = 1) -> Projective:
    """k * generator, from a Z of `scale`."""
    table = generator_table(curve)
    return table.begin(k, scale).finish() if table else generator_by_ladder(curve, k, scale)


def add_generator_multiple(
    curve: Curve, start: Projective, k: Element, scale: Element | int = 1
) -> Projective:
    """start + k * generator, for a start in the generator's group.

    With a table every sum inherits the start's Z. The ladder starts from a Z of `scale`.
    """
    if table := generator_table(curve):
        return table.add_multiple(start, k)
    return add(curve, start, generator_by_ladder(curve, k, scale))
