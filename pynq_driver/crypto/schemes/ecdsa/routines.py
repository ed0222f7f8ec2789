"""ECDSA's equations (FIPS 186-5, section 6.4). All scalars are modulo the order."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from pynq_driver.crypto.formulas.checks import checked_input, checked_result, in_range
from pynq_driver.crypto.formulas.faults import Fault
from pynq_driver.crypto.formulas.formula import formula, key_formula
from pynq_driver.crypto.formulas.points import Affine, Projective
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
    """r = x(k * G) and s = (z + r * d) / k, in constant time."""
    return signed(group, d, k, z)[1:]


def signed(group: Group, d: Word, k: Word, z: Word) -> tuple[Affine, Word, Word]:
    """The point k * G, and then r and s."""
    key, nonce, digest = map(group.scalars, (d, k, z))
    take_inverse = nonce.start_inverse()
    point = group.generator_multiple(nonce)
    return _signature(group, point, take_inverse(), key, digest)


@sign.when_blinded(secrets=2)
def blinded_sign(
    group: Group, mask: Word, d1: Word, d2: Word, k1: Word, k2: Word, z: Word
) -> Sequence[Word]:
    """`sign`, with d, k and z each multiplied by the mask."""
    return signed_by_shares(group, mask, d1, d2, k1, k2, z)[1:]


def signed_by_shares(
    group: Group, mask: Word, d1: Word, d2: Word, k1: Word, k2: Word, z: Word
) -> tuple[Affine, Word, Word]:
    """`signed`, from two shares of each secret."""
    unit = group.scalars(mask)
    take_inverse = group.masked_sum(unit, k1, k2).start_inverse()
    point = group.generator_by_shares(mask, k1, k2)
    key = group.masked_sum(unit, d1, d2)
    return _signature(group, point, take_inverse(), key, group.scalars(z) * unit)


def _signature(
    group: Group, point: Projective, inverse_k: Element, d: Element, z: Element
) -> tuple[Affine, Word, Word]:
    checked = checked_result(group.curve, point)
    r = group.scalars(checked.x.residue())
    s = inverse_k * (r * d + z)
    fault_if(r.is_zero() | s.is_zero(), Fault.ZERO_SIGNATURE)
    return checked, r.residue(), s.residue()


@key_formula(outputs=0, gives_public=True)
def check_nonce(group: Group, d: Word, k: Word, z: Word, r: Word, s: Word) -> Sequence[Word]:
    """A fault unless s * k = z + r * d, in constant time."""
    return _check(*map(group.scalars, (d, k, z, r, s)))


@check_nonce.when_blinded(secrets=2)
def blinded_check_nonce(
    group: Group, mask: Word, d1: Word, d2: Word, k1: Word, k2: Word, z: Word, r: Word, s: Word
) -> Sequence[Word]:
    """`check_nonce`, with d, k and z each multiplied by the mask."""
    unit, digest, *pair = map(group.scalars, (mask, z, r, s))
    key, nonce = group.masked_sum(unit, d1, d2), group.masked_sum(unit, k1, k2)
    return _check(key, nonce, digest * unit, *pair)


def _check(*values: Element) -> Sequence[Word]:
    d, k, z, r, s = values
    fault_unless((s * k).equals(r * d + z), Fault.CORRUPT)
    return ()


@formula(outputs=1, secret=False)
def verify(group: Group, x: Word, y: Word, r: Word, s: Word, z: Word) -> Sequence[Word]:
    """x((z / s) * G + (r / s) * (x, y)), with a fault unless that is r, and 0 < r, s < order."""
    return verified(group, x, y, r, s, z)[1:]


def verified(group: Group, x: Word, y: Word, r: Word, s: Word, z: Word) -> tuple[Affine, Word]:
    """The point that `verify` finds, and its x modulo the order."""
    curve, scalars = group.curve, group.scalars
    given, divisor = (in_range(scalars, value, Fault.BAD_SIGNATURE) for value in (r, s))
    take_inverse = divisor.start_inverse()
    fault_if(given.is_zero() | divisor.is_zero(), Fault.BAD_SIGNATURE)
    key, digest = checked_input(curve, x, y), scalars(z)
    w = take_inverse()
    point = group.double_multiple(digest * w, given * w, key)
    checked = checked_result(curve, point, Fault.BAD_SIGNATURE)
    found = scalars(checked.x.residue())
    fault_unless(found.equals(given), Fault.BAD_SIGNATURE)
    return checked, found.residue()
