"""ECDH's equations (SEC 1, section 3.3)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from pynq_driver.crypto.formulas.checks import (
    checked_input,
    checked_result,
)
from pynq_driver.crypto.formulas.formula import key_formula
from pynq_driver.engine.compiler.language import (
    Word,
)

if TYPE_CHECKING:
    from pynq_driver.crypto.formulas.group import Group


@key_formula(outputs=1, gives_public=False)
def exchange(group: Group, d: Word, x: Word, y: Word) -> Sequence[Word]:
    """x(d * (x, y)), with a fault unless (x, y) is on the curve, in constant time."""
    curve = group.curve
    point = group.multiple(d, curve.order.bit_length(), checked_input(curve, x, y))
    return [checked_result(curve, point).x()]


@exchange.when_blinded(secrets=1)
def blinded_exchange(group: Group, d1: Word, d2: Word, x: Word, y: Word) -> Sequence[Word]:
    """x(d1 * (x, y) + d2 * (x, y)), for a point in the generator's group, in constant time."""
    point = group.multiple_by_shares(d1, d2, checked_input(group.curve, x, y))
    return [checked_result(group.curve, point).x()]
