"""SM2's equations (GB/T 32918.2 and .3). All scalars are modulo the order."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from pynq_driver.crypto.formulas.checks import checked_input, checked_result, in_range
from pynq_driver.crypto.formulas.faults import Fault
from pynq_driver.crypto.formulas.formula import formula, key_formula
from pynq_driver.crypto.formulas.points import Projective
from pynq_driver.engine.compiler.language import (
    Element,
    Word,
    fault_if,
    fault_unless,
)

if TYPE_CHECKING:
    from pynq_driver.crypto.formulas.group import Group


@key_formula(outputs=2, gives_public=True)
def sign(group: Group, d: Word, k: Word, z: Word) -> Sequence[Word]:
    """r = z + x(k * G) and s = (k - r * d) / (1 + d), in constant time."""
    key, nonce = group.scalars(d), group.scalars(k)
    take_inverse = (key + 1).start_inverse()
    point = group.generator_multiple(nonce)
    return _signature(group, point, take_inverse(), key, nonce, z, 1)


@sign.when_blinded(secrets=2)
def blinded_sign(
    group: Group, mask: Word, d1: Word, d2: Word, k1: Word, k2: Word, z: Word
) -> Sequence[Word]:
    """`sign`, with d, k and 1 each multiplied by the mask."""
    unit = group.scalars(mask)
    key, nonce = group.masked_sum(unit, d1, d2), group.masked_sum(unit, k1, k2)
    take_inverse = (key + unit).start_inverse()
    point = group.generator_by_shares(mask, k1, k2)
    return _signature(group, point, take_inverse(), key, nonce, z, unit)


def _signature(
    group: Group,
    point: Projective,
    inverse: Element,
    d: Element,
    k: Element,
    z: Word,
    one: Element | int,
) -> Sequence[Word]:
    r = group.scalars(checked_result(group.curve, point).x.residue()) + group.scalars(z)
    s = inverse * (k - r * d)
    fault_if(r.is_zero() | s.is_zero() | (r * one + k).is_zero(), Fault.ZERO_SIGNATURE)
    return r.residue(), s.residue()


@key_formula(outputs=0, gives_public=True)
def check_nonce(group: Group, d: Word, k: Word, z: Word, r: Word, s: Word) -> Sequence[Word]:
    """A fault unless s * (1 + d) = k - r * d, in constant time."""
    return _check(1, *map(group.scalars, (d, k, r, s)))


@check_nonce.when_blinded(secrets=2)
def blinded_check_nonce(
    group: Group, mask: Word, d1: Word, d2: Word, k1: Word, k2: Word, z: Word, r: Word, s: Word
) -> Sequence[Word]:
    """`check_nonce`, with d, k and 1 each multiplied by the mask."""
    unit, *pair = map(group.scalars, (mask, r, s))
    return _check(unit, group.masked_sum(unit, d1, d2), group.masked_sum(unit, k1, k2), *pair)


def _check(one: Element | int, *values: Element) -> Sequence[Word]:
    d, k, r, s = values
    fault_unless((s * (d + one)).equals(k - r * d), Fault.CORRUPT)
    return ()


@formula(outputs=1, secret=False)
def verify(group: Group, x: Word, y: Word, r: Word, s: Word, z: Word) -> Sequence[Word]:
    """z + x(s * G + (r + s) * (x, y)), with a fault unless that is r, and 0 < r, s < order."""
    curve, scalars = group.curve, group.scalars
    given, of_generator = (in_range(scalars, value, Fault.BAD_SIGNATURE) for value in (r, s))
    of_key = given + of_generator
    fault_if(given.is_zero() | of_generator.is_zero() | of_key.is_zero(), Fault.BAD_SIGNATURE)
    point = group.double_multiple(of_generator, of_key, checked_input(curve, x, y))
    found = scalars(checked_result(curve, point, Fault.BAD_SIGNATURE).x.residue()) + scalars(z)
    fault_unless(found.equals(given), Fault.BAD_SIGNATURE)
    return [found.residue()]


@key_formula(outputs=1, gives_public=False)
def mix_secrets(group: Group, d: Word, weight: Word, ephemeral: Word) -> Sequence[Word]:
    """d + weight * ephemeral, the scalar of the key exchange, in constant time."""
    scalars = group.scalars
    return [(scalars(d) + scalars(weight) * scalars(ephemeral)).residue()]
