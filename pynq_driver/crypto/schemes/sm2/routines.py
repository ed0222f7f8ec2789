"""SM2's equations (GB/T 32918.2 and .3). All scalars are modulo the order."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from pynq_driver.crypto.formulas.checks import (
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
    """r = z + x(k * G) and s = (k - r * d) / (1 + d), in constant time."""
    return _signed(group, [d], [k], z)


@sign.when_blinded(secrets=2)
def blinded_sign(group: Group, d1: Word, d2: Word, k1: Word, k2: Word, z: Word) -> Sequence[Word]:
    """`sign`, from two shares of each secret."""
    return _signed(group, [d1, d2], [k1, k2], z)


def _signed(group: Group, d: Sequence[Word], k: Sequence[Word], z: Word) -> Sequence[Word]:
    """In s, each of d, k and 1 is multiplied by the mask. r and s are computed twice."""
    take_inverse = (group.masked(*d) + group.mask).start_inverse()
    multiple = group.generator_by_shares(*k)
    inverse, take_point = take_inverse(), start_checked_result(group.curve, multiple)
    copies = [(group.masked(*d), group.masked(*k), group.scalars(z)) for _ in range(2)]
    check_inverse(copies[0][0] + group.mask, inverse)
    x = take_point().x()

    def signature(key: Element, nonce: Element, digest: Element) -> tuple[Word, Word, Word]:
        r = group.scalars(x) + digest
        s = inverse * (nonce - r * key)
        return r.residue(), s.residue(), (r * group.mask + nonce).is_zero()

    r, s, cancels = map(agreed, signature(*copies[0]), signature(*copies[1]))
    fault_if(r.equals(0) | s.equals(0) | cancels, Fault.ZERO_SIGNATURE)
    return r, s


@key_formula(outputs=0, gives_public=True)
def check_nonce(group: Group, d: Word, k: Word, z: Word, r: Word, s: Word) -> Sequence[Word]:
    """A fault unless s * (1 + d) = k - r * d, in constant time."""
    return _check(group, group.masked(d), group.masked(k), r, s)


@check_nonce.when_blinded(secrets=2)
def blinded_check_nonce(
    group: Group, d1: Word, d2: Word, k1: Word, k2: Word, z: Word, r: Word, s: Word
) -> Sequence[Word]:
    """`check_nonce`, from two shares of each secret."""
    return _check(group, group.masked(d1, d2), group.masked(k1, k2), r, s)


def _check(group: Group, d: Element, k: Element, r: Word, s: Word) -> Sequence[Word]:
    left, right = group.scalars(s) * (d + group.mask), k - group.scalars(r) * d
    fault_unless(left.equals(right), Fault.CORRUPT)
    return ()


@formula(outputs=1, secret=False)
def verify(group: Group, x: Word, y: Word, r: Word, s: Word, z: Word) -> Sequence[Word]:
    """z + x(s * G + (r + s) * (x, y)), with a fault unless that is r, and 0 < r, s < order."""
    curve, scalars = group.curve, group.scalars
    given, of_generator = (in_range(scalars, value, Fault.BAD_SIGNATURE) for value in (r, s))
    of_key = twice(lambda: given + of_generator)
    fault_if(r.equals(0) | s.equals(0) | twice(of_key.is_zero), Fault.BAD_SIGNATURE)
    point = group.double_multiple(of_generator, of_key, checked_input(curve, x, y))
    abscissa = checked_result(curve, point, Fault.BAD_SIGNATURE).x()
    found = twice(lambda: (scalars(abscissa) + scalars(z)).residue())
    fault_unless(found.equals(r), Fault.BAD_SIGNATURE)
    return [found]


@key_formula(outputs=1, gives_public=False)
def mix_secrets(group: Group, d: Word, weight: Word, ephemeral: Word) -> Sequence[Word]:
    """d + weight * ephemeral, the scalar of the key exchange, in constant time."""
    scalars = group.scalars
    return [twice(lambda: (scalars(d) + scalars(weight) * scalars(ephemeral)).residue())]
