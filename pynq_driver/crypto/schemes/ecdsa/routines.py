"""ECDSA's equations (FIPS 186-5, section 6.4). All scalars are modulo the order."""

from __future__ import annotations

from collections.abc import Callable, Sequence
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
    return signed(group, d, k, z)[1:]


def signed(
    group: Group,
    d: Word | Element,
    k: Word | Element,
    z: Word | Element,
    again: Callable[[], Sequence[Word | Element]] | None = None,
) -> tuple[CheckedPoint, Word, Word]:
    """The point k * G, and then r and s. In s, each of d, k and z is multiplied by the mask.

    If the job has computed d, k and z, `again` computes them anew, beside the last inversion.
    """
    nonce = group.scalars(k)
    take_inverse = group.masked(nonce).start_inverse()
    point = group.generator_multiple(nonce)
    inverse_k, take_point = take_inverse(), start_checked_result(group.curve, point)
    d_again, k_again, z_again = again() if again else (d, k, z)
    check_inverse(group.masked(agreed(nonce, group.scalars(k_again))), inverse_k)
    copies = [(group.masked(d), group.masked(z)), (group.masked(d_again), group.masked(z_again))]
    return _signature(group, take_point(), inverse_k, copies)


@sign.when_blinded(secrets=2)
def blinded_sign(group: Group, d1: Word, d2: Word, k1: Word, k2: Word, z: Word) -> Sequence[Word]:
    """`sign`, from two shares of each secret."""
    return signed_by_shares(group, d1, d2, k1, k2, z)[1:]


def signed_by_shares(
    group: Group, d1: Word, d2: Word, k1: Word, k2: Word, z: Word
) -> tuple[CheckedPoint, Word, Word]:
    """`signed`, from two shares of each secret."""
    take_inverse = group.masked(k1, k2).start_inverse()
    point = group.generator_by_shares(k1, k2)
    inverse_k, take_point = take_inverse(), start_checked_result(group.curve, point)
    check_inverse(group.masked(k1, k2), inverse_k)
    copies = [(group.masked(d1, d2), group.masked(z)) for _ in range(2)]
    return _signature(group, take_point(), inverse_k, copies)


def _signature(
    group: Group, point: CheckedPoint, inverse_k: Element, copies: list[tuple[Element, Element]]
) -> tuple[CheckedPoint, Word, Word]:
    """r and s are computed from each of the two `copies` of d and z, and must agree."""
    x = point.x()

    def pair(d: Element, z: Element) -> tuple[Word, Word]:
        r = group.scalars(x)
        return r.residue(), (inverse_k * (r * d + z)).residue()

    r, s = map(agreed, *(pair(*each) for each in copies))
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
    group: Group, x: Word, y: Word, r: Word, s: Word, z: Word | Callable[[], Word]
) -> tuple[CheckedPoint, Word]:
    """The point that `verify` finds, and its x modulo the order.

    A function for z is called beside the inversion of s.
    """
    curve, scalars = group.curve, group.scalars
    given, divisor = (in_range(scalars, value, Fault.BAD_SIGNATURE) for value in (r, s))
    take_inverse = divisor.start_inverse()
    fault_if(r.equals(0) | s.equals(0), Fault.BAD_SIGNATURE)
    key, digest = checked_input(curve, x, y), group.checked_scalar(z() if callable(z) else z)
    check_inverse(divisor, w := take_inverse())
    point = group.double_multiple(twice(lambda: digest * w), twice(lambda: given * w), key)
    checked = checked_result(curve, point, Fault.BAD_SIGNATURE)
    abscissa = checked.x()
    found = twice(lambda: scalars(abscissa).residue())
    fault_unless(found.equals(r), Fault.BAD_SIGNATURE)
    return checked, found
