"""Point arithmetic, each operation as one job from affine inputs to affine outputs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from pynq_driver.crypto.formulas.checks import checked_input, checked_residues
from pynq_driver.crypto.formulas.faults import Fault
from pynq_driver.crypto.formulas.formula import formula, key_formula, value_bits
from pynq_driver.crypto.formulas.points import Affine, add, lift, to_affine
from pynq_driver.crypto.formulas.redundancy import agreed, twice
from pynq_driver.engine.compiler.language import Field, Word, fault_if

if TYPE_CHECKING:
    from pynq_driver.crypto.formulas.group import Group


@key_formula(outputs=2, gives_public=True)
def public_point(group: Group, d: Word) -> Sequence[Word]:
    """(x, y) = d * G, in constant time."""
    return checked_residues(group.curve, group.generator_by_shares(d))


@public_point.when_blinded(secrets=1)
def blinded_public_point(group: Group, d1: Word, d2: Word) -> Sequence[Word]:
    """(x, y) = d1 * G + d2 * G, in constant time."""
    return checked_residues(group.curve, group.generator_by_shares(d1, d2))


@formula(outputs=2, secret=True)
def multiply(group: Group, k: Word, x: Word, y: Word) -> Sequence[Word]:
    """k * (x, y), for any point of the curve, in constant time."""
    curve = group.curve
    return checked_residues(curve, group.multiple(k, value_bits(curve), checked_input(curve, x, y)))


multiply_by_key = key_formula(outputs=2, gives_public=False)(multiply.equations)


@multiply_by_key.when_blinded(secrets=1)
def blinded_multiply(group: Group, d1: Word, d2: Word, x: Word, y: Word) -> Sequence[Word]:
    """d1 * (x, y) + d2 * (x, y), for a point in the generator's group, in constant time."""
    base = checked_input(group.curve, x, y)
    return checked_residues(group.curve, group.multiple_by_shares(d1, d2, base))


@formula(outputs=2, secret=True, divisible=False)
def bare_multiple(group: Group, k: Word, x: Word, y: Word) -> Sequence[Word]:
    """k * (x, y), with no checks and nothing modulo the order, in constant time.

    With a regular order, k is as `co_z_ladder` takes it.
    """
    from pynq_driver.crypto.formulas.ladder import co_z_ladder, has_regular_order

    curve = group.curve
    base = Affine(*map(Field(curve.p), (x, y)))
    if has_regular_order(curve):
        point = co_z_ladder(curve, k, base)
    else:
        point = group.multiple(k, value_bits(curve), base)
    fault_if(point.z.is_zero(), Fault.INFINITY)
    return [coordinate.residue() for coordinate in to_affine(point)]


@formula(outputs=1, secret=True)
def fold_scalar(group: Group, high: Word, low: Word) -> Sequence[Word]:
    """high * 2^bits + low, modulo the order, in constant time."""
    scalars, weight = group.scalars, 1 << value_bits(group.curve)
    return [twice(lambda: (scalars(high) * weight + scalars(low)).residue())]


@formula(outputs=2, secret=False)
def add_points(group: Group, x1: Word, y1: Word, x2: Word, y2: Word) -> Sequence[Word]:
    """(x1, y1) + (x2, y2), for any two points of the curve, along their chord or tangent."""
    from pynq_driver.crypto.formulas.coordinates import unified

    curve = group.curve
    p, q = checked_input(curve, x1, y1), checked_input(curve, x2, y2)
    if curve.binary:
        return checked_residues(curve, add(curve, lift(p), lift(q)))
    same_x = x1.equals(x2)
    fault_if(same_x & (~y1.equals(y2) | y1.equals(0)), Fault.INFINITY)

    def total() -> list[Word]:
        point = unified(curve, lambda rise, run: rise * run.inverse(), same_x, p, q)
        return [coordinate.residue() for coordinate in point]

    return list(map(agreed, total(), total()))


@formula(outputs=1, secret=False, divisible=False)
def field_product(group: Group, x: Word, y: Word) -> Sequence[Word]:
    """x * y modulo the curve's prime."""
    field = Field(group.curve.p)
    return [(field(x) * field(y)).residue()]
