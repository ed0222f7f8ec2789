"""Ed25519's equations (RFC 8032, section 5.1). B is the base point, and L its order.

A hash arrives as its `high` and `low` 256 bits. A point leaves as its y and a mark, which is
`EVEN` or `ODD` as its x is. Neither is zero, so the zeros of a faulty job spell no point.
"""

from collections.abc import Callable, Sequence
from typing import Any

from pynq_driver.crypto.formulas import edwards
from pynq_driver.crypto.formulas.checks import in_range
from pynq_driver.crypto.formulas.edwards import FIELD, ORDER, PRIME, SCALARS, Extended
from pynq_driver.crypto.formulas.faults import Fault
from pynq_driver.crypto.formulas.masks import mask_in
from pynq_driver.crypto.formulas.randomness import random_below, random_nonzero
from pynq_driver.crypto.formulas.redundancy import opposite, twice
from pynq_driver.engine.compiler.language import Element, Word, fault_unless, select
from pynq_driver.engine.compiler.routine import Routine

EVEN, ODD = 2, 3


def _shares(scalar: int) -> tuple[int, int]:
    first = random_below(ORDER)
    return first, (scalar - first) % ORDER


def blinded_point_inputs(high: int, low: int) -> list[int]:
    """Take the inputs of `ed25519_point` to fresh ones for `blinded_ed25519_point`."""
    return [random_nonzero(PRIME), *_shares(high << 256 | low)]


def blinded_answer_inputs(a: int, r_high: int, r_low: int, *k: int) -> list[int]:
    """Take the inputs of `ed25519_answer` to fresh ones for `blinded_ed25519_answer`."""
    return [*_shares(a), *_shares(r_high << 256 | r_low), *k]


def _point_on_host(_: Routine, inputs: Sequence[int]) -> tuple[Routine, Sequence[int]]:
    return blinded_ed25519_point, blinded_point_inputs(*inputs[-2:])


def _answer_on_host(_: Routine, inputs: Sequence[int]) -> tuple[Routine, Sequence[int]]:
    return blinded_ed25519_answer, blinded_answer_inputs(*inputs[-5:])


def _routine(
    outputs: int, *, private: bool, on_host: Any = None
) -> Callable[[Callable[..., Sequence[Word]]], Routine]:
    return lambda equations: Routine(
        name=equations.__name__,
        inputs=equations.__code__.co_argcount,
        outputs=outputs,
        bits=256,
        secret=private,
        private=private,
        gives_public=private,
        formula=equations,
        identity=__name__,
        on_host=on_host,
    )


@_routine(2, private=True, on_host=_point_on_host)
def ed25519_point(high: Word, low: Word) -> Sequence[Word]:
    """r * B for a secret r, in constant time: a signature's R, or a public key."""
    return _encoded(edwards.base_multiple(twice(lambda: _scalar(high, low))))


@_routine(2, private=True, on_host=_point_on_host)
def masked_ed25519_point(random: Word, high: Word, low: Word) -> Sequence[Word]:
    """The same from a random z."""
    r = twice(lambda: _scalar(high, low))
    return _encoded(edwards.base_multiple(r, mask_in(FIELD, random)))


@_routine(2, private=True)
def blinded_ed25519_point(random: Word, r1: Word, r2: Word) -> Sequence[Word]:
    """r1 * B + r2 * B, from a random z, in constant time."""
    first = edwards.base_multiple(twice(lambda: SCALARS(r1)), mask_in(FIELD, random))
    return _encoded(edwards.add_base_multiple(first, twice(lambda: SCALARS(r2))))


@_routine(1, private=True, on_host=_answer_on_host)
def ed25519_answer(a: Word, r_high: Word, r_low: Word, k_high: Word, k_low: Word) -> Sequence[Word]:
    """S = r + k * a modulo L, in constant time."""
    return [twice(lambda: (_scalar(k_high, k_low) * SCALARS(a) + _scalar(r_high, r_low)).residue())]


@_routine(1, private=True, on_host=_answer_on_host)
def masked_ed25519_answer(
    random: Word, a: Word, r_high: Word, r_low: Word, k_high: Word, k_low: Word
) -> Sequence[Word]:
    """S = (r - k * mask) + k * (a + mask), so that k * a is never held."""

    def answer() -> Word:
        mask, k = SCALARS(random), _scalar(k_high, k_low)
        return ((_scalar(r_high, r_low) - k * mask) + k * (SCALARS(a) + mask)).residue()

    return [twice(answer)]


@_routine(1, private=True)
def blinded_ed25519_answer(
    a1: Word, a2: Word, r1: Word, r2: Word, k_high: Word, k_low: Word
) -> Sequence[Word]:
    """S = (r1 + k * a1) + (r2 + k * a2), in constant time. The shares meet only in S."""

    def answer() -> Word:
        k = _scalar(k_high, k_low)
        first, second = (k * SCALARS(a) + SCALARS(r) for a, r in ((a1, r1), (a2, r2)))
        return (first + second).residue()

    return [twice(answer)]


@_routine(2, private=False)
def ed25519_verify(
    key: Word, r_y: Word, r_mark: Word, s: Word, k_high: Word, k_low: Word
) -> Sequence[Word]:
    """S * B - k * A, with a fault unless that is R, S is below L, and `key` encodes a point A."""
    is_odd = key.bit(255)
    y = twice(lambda: FIELD(key) - select(is_odd, FIELD(1 << 255), FIELD(0)))
    x = edwards.x_for(y, is_odd)
    fault_unless(edwards.is_on_curve(x, y), Fault.BAD_POINT)
    k = twice(lambda: _scalar(k_high, k_low).residue())
    point = edwards.multiple(k, edwards.extended(opposite(x), y))
    point = edwards.add_base_multiple(point, in_range(SCALARS, s, Fault.BAD_SIGNATURE))
    found_y, found_mark = _encoded(point)
    fault_unless(found_y.equals(r_y) & found_mark.equals(r_mark), Fault.BAD_SIGNATURE)
    return found_y, found_mark


def _scalar(high: Word, low: Word) -> Element:
    return SCALARS(high) * (1 << 256) + SCALARS(low)


def _encoded(point: Extended) -> Sequence[Word]:
    x, y = edwards.checked_residues(point)
    return y, select(x, Word.constant(ODD), Word.constant(EVEN))
