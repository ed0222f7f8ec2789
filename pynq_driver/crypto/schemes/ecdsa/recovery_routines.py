"""The equations of ECDSA's public-key recovery (SEC 1, section 4.1.6).

A signature gives r, the x of the point R = k * G modulo the order. The recovery id v says the rest:
its low bit is that of R's y, and its high bit is set if R's x is r + order.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from pynq_driver.crypto.formulas.checks import (
    CheckedPoint,
    checked_input,
    checked_residues,
    in_range,
)
from pynq_driver.crypto.formulas.faults import Fault
from pynq_driver.crypto.formulas.formula import formula, key_formula
from pynq_driver.crypto.formulas.points import Affine
from pynq_driver.crypto.formulas.redundancy import check_inverse, opposite, twice
from pynq_driver.crypto.formulas.roots import square_root
from pynq_driver.crypto.schemes.ecdsa.routines import signed, verified
from pynq_driver.engine.compiler.language import (
    Field,
    Word,
    fault_if,
    fault_unless,
    select,
)

if TYPE_CHECKING:
    from pynq_driver.crypto.formulas.group import Group


@key_formula(outputs=3, gives_public=True)
def sign_recoverably(group: Group, d: Word, k: Word, z: Word) -> Sequence[Word]:
    """r and s as `sign` gives them, and v, in constant time."""
    point, r, s = signed(group, [d], [k], z)
    return r, s, _recovery_id(point, r)


@sign_recoverably.when_blinded(secrets=2)
def blinded_sign_recoverably(
    group: Group, d1: Word, d2: Word, k1: Word, k2: Word, z: Word
) -> Sequence[Word]:
    """`sign_recoverably`, from two shares of each secret."""
    point, r, s = signed(group, [d1, d2], [k1, k2], z)
    return r, s, _recovery_id(point, r)


@formula(outputs=1, secret=False)
def verify_recoverable(
    group: Group, x: Word, y: Word, r: Word, s: Word, v: Word, z: Word
) -> Sequence[Word]:
    """As `verify`, and with a fault unless v belongs to the point that it found."""
    point, found = verified(group, x, y, r, s, z)
    fault_unless(_recovery_id(point, found).equals(v), Fault.BAD_SIGNATURE)
    return [found]


@formula(outputs=2, secret=False)
def recover(group: Group, x: Word, y: Word, s: Word, z: Word) -> Sequence[Word]:
    """(s / x) * R - (z / x) * G, for R = (x, y)."""
    return _recovered(group, checked_input(group.curve, x, y), x, s, z)


@formula(outputs=2, secret=False)
def decompress_and_recover(group: Group, x: Word, odd: Word, s: Word, z: Word) -> Sequence[Word]:
    """`recover`, for a p that is 3 modulo 4. There y = ±(x^3 + a * x + b)^((p + 1) / 4)."""
    curve, field = group.curve, Field(group.curve.p)
    abscissa = in_range(field, x, Fault.BAD_SIGNATURE)
    square = (abscissa * abscissa + curve.a) * abscissa + curve.b
    root = square_root(square)
    fault_unless((root * root).equals(square), Fault.BAD_SIGNATURE)
    y = select(twice(root.residue).bit(0) ^ odd, opposite(root), root)
    return _recovered(group, Affine(abscissa, y), x, s, z)


def _recovered(group: Group, point: Affine, x: Word, s: Word, z: Word) -> Sequence[Word]:
    r, factor = group.checked_scalar(x), in_range(group.scalars, s, Fault.BAD_SIGNATURE)
    fault_if(twice(r.is_zero) | s.equals(0), Fault.BAD_SIGNATURE)
    check_inverse(r, w := r.inverse())
    of_generator, of_point = twice(lambda: -(group.scalars(z) * w)), twice(lambda: factor * w)
    key = group.double_multiple(of_generator, of_point, point)
    return checked_residues(group.curve, key, Fault.BAD_SIGNATURE)


def _recovery_id(point: CheckedPoint, r: Word) -> Word:
    odd, ids = point.y().bit(0), [Word.constant(each) for each in range(4)]
    unreduced = point.x().equals(r)
    return select(unreduced, select(odd, ids[1], ids[0]), select(odd, ids[3], ids[2]))
