"""ECDSA's equations (FIPS 186-5, section 6.4). All scalars are modulo the order."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from pynq_driver.crypto.formulas.checks import (
    CheckedPoint,
    checked_input,
    checked_result,
    in_range,
    start_checked_result,
)
from pynq_driver.crypto.formulas.faults import Fault
from pynq_driver.crypto.formulas.formula import formula, key_formula
from pynq_driver.crypto.formulas.redundancy import agreed, check_inverse, twice
from pynq_driver.engine.compiler.language import Element, Word, fault_if, fault_unless

if TYPE_CHECKING:
    from pynq_driver.crypto.formulas.group import Group


@key_formula(outputs=2, gives_public=True)
def sign(group: Group, d: Word, k: Word, z: Word) -> Sequence[Word]:
    """r = x(k * G) and s = (z + r * d) / k, in constant time."""
    return signed(group, [d], [k], z)[1:]


@sign.when_blinded(secrets=2)
def blinded_sign(group: Group, d1: Word, d2: Word, k1: Word, k2: Word, z: Word) -> Sequence[Word]:
    """`sign`, from two shares of each secret."""
    return signed(group, [d1, d2], [k1, k2], z)[1:]


def signed(
    group: Group, d: Sequence[Word], k: Sequence[Word], z: Word
) -> tuple[CheckedPoint, Word, Word]:
    """The point k * G, and then r and s, from the shares of d and of k.

    In s, each of d, k and z is multiplied by the mask. r and s are computed twice.
    """
    take_inverse = group.masked(*k).start_inverse()
    multiple = group.generator_by_shares(*k)
    inverse_k, take_point = take_inverse(), start_checked_result(group.curve, multiple)
    check_inverse(group.masked(*k), inverse_k)
    copies = [(group.masked(*d), group.masked(z)) for _ in range(2)]
    x = (point := take_point()).x()

    def pair(key: Element, digest: Element) -> tuple[Word, Word]:
        r = group.scalars(x)
        return r.residue(), (inverse_k * (r * key + digest)).residue()

    r, s = map(agreed, pair(*copies[0]), pair(*copies[1]))
    fault_if(r.equals(0) | s.equals(0), Fault.ZERO_SIGNATURE)
    return point, r, s


@key_formula(outputs=0, gives_public=True)
def check_nonce(group: Group, d: Word, k: Word, z: Word, r: Word, s: Word) -> Sequence[Word]:
    """A fault unless s * k = z + r * d, in constant time."""
    return _check(*map(group.masked, (d, k, z)), *map(group.scalars, (r, s)))


@check_nonce.when_blinded(secrets=2)
def blinded_check_nonce(
    group: Group, d1: Word, d2: Word, k1: Word, k2: Word, z: Word, r: Word, s: Word
) -> Sequence[Word]:
    """`check_nonce`, from two shares of each secret."""
    masked = group.masked(d1, d2), group.masked(k1, k2), group.masked(z)
    return _check(*masked, *map(group.scalars, (r, s)))


def _check(*values: Element) -> Sequence[Word]:
    d, k, z, r, s = values
    fault_unless((s * k).equals(r * d + z), Fault.CORRUPT)
    return ()


@formula(outputs=1, secret=False)
def verify(group: Group, x: Word, y: Word, r: Word, s: Word, z: Word) -> Sequence[Word]:
    """x((z / s) * G + (r / s) * (x, y)), with a fault unless that is r, and 0 < r, s < order."""
    return verified(group, x, y, r, s, z)[1:]


def verified(
    group: Group, x: Word, y: Word, r: Word, s: Word, z: Word
) -> tuple[CheckedPoint, Word]:
    """The point that `verify` finds, and its x modulo the order."""
    curve, scalars = group.curve, group.scalars
    given, divisor = (in_range(scalars, value, Fault.BAD_SIGNATURE) for value in (r, s))
    take_inverse = divisor.start_inverse()
    fault_if(r.equals(0) | s.equals(0), Fault.BAD_SIGNATURE)
    key, digest = checked_input(curve, x, y), group.checked_scalar(z)
    check_inverse(divisor, w := take_inverse())
    point = group.double_multiple(twice(lambda: digest * w), twice(lambda: given * w), key)
    checked = checked_result(curve, point, Fault.BAD_SIGNATURE)
    abscissa = checked.x()
    found = twice(lambda: scalars(abscissa).residue())
    fault_unless(found.equals(r), Fault.BAD_SIGNATURE)
    return checked, found
