"""The routines on private keys, in disguise.

Each takes a random mask, nonzero in both fields, and then the inputs of its plain twin, with each
secret as two shares that add up to it.
"""

from collections.abc import Sequence

from pynq_driver.compiler.language import Element, Field, Word
from pynq_driver.curves import Curve
from pynq_driver.programs.checks import checked_input, checked_residues
from pynq_driver.programs.factory import on_key
from pynq_driver.programs.fixed_base import add_generator_multiple
from pynq_driver.programs.ladder import multiple
from pynq_driver.programs.points import Projective, add, infinity
from pynq_driver.programs.routines import check_equation, signature


@on_key(gives_public=True, step=False)
def blinded_public_point(curve: Curve, mask: Word, d1: Word, d2: Word) -> Sequence[Word]:
    point = _generator_by_shares(curve, mask, d1, d2)
    return checked_residues(curve, point)


@on_key(gives_public=True, step=False)
def blinded_sign(
    curve: Curve, mask: Word, d1: Word, d2: Word, k1: Word, k2: Word, z: Word
) -> Sequence[Word]:
    scalars = Field(curve.order)
    unit = scalars(mask)
    d, k = _joined(unit, d1, d2), _joined(unit, k1, k2)
    take_inverse = (d + unit if curve.sm2 else k).start_inverse()
    point = _generator_by_shares(curve, mask, k1, k2)
    return signature(curve, point, take_inverse(), d, k, scalars(z), unit)


@on_key(gives_public=True, step=False)
def blinded_check_nonce(
    curve: Curve, mask: Word, d1: Word, d2: Word, k1: Word, k2: Word, z: Word, r: Word, s: Word
) -> Sequence[Word]:
    unit, *public = map(Field(curve.order), (mask, z, r, s))
    return check_equation(curve, _joined(unit, d1, d2), _joined(unit, k1, k2), *public, unit=unit)


@on_key(gives_public=False, step=False)
def blinded_exchange(
    curve: Curve, mask: Word, d1: Word, d2: Word, x: Word, y: Word
) -> Sequence[Word]:
    return _multiple_by_shares(curve, mask, d1, d2, x, y)[:1]


@on_key(gives_public=False, step=False)
def blinded_multiply(
    curve: Curve, mask: Word, d1: Word, d2: Word, x: Word, y: Word
) -> Sequence[Word]:
    return _multiple_by_shares(curve, mask, d1, d2, x, y)


def _joined(mask: Element, first: Word, second: Word) -> Element:
    """Shares meet only under a mask, which later cancels."""
    return mask * mask.field(first) + mask * mask.field(second)


def _generator_by_shares(curve: Curve, mask: Word, *shares: Word) -> Projective:
    point = Projective(*(value * Field(curve.p)(mask) for value in infinity(curve)))
    for share in shares:
        point = add_generator_multiple(curve, point, Field(curve.order)(share))
    return point


def _multiple_by_shares(
    curve: Curve, mask: Word, d1: Word, d2: Word, x: Word, y: Word
) -> Sequence[Word]:
    """The point lies in the generator's group, where shares count modulo the order."""
    base, scale = checked_input(curve, x, y), Field(curve.p)(mask)
    parts = [multiple(curve, share, curve.order.bit_length(), base, scale) for share in (d1, d2)]
    return checked_residues(curve, add(curve, *parts))
