"""X25519's ladder (RFC 7748, section 5), on the u-coordinates of Curve25519 and its twist."""

from collections.abc import Sequence

from pynq_driver.crypto.formulas.masks import mask_in
from pynq_driver.crypto.formulas.montgomery import checked_lower_u, climb, first_neighbours
from pynq_driver.crypto.formulas.randomness import padding, random_nonzero
from pynq_driver.crypto.formulas.redundancy import twice
from pynq_driver.engine.compiler.language import Field, Word
from pynq_driver.engine.compiler.routine import Routine

PRIME = 2**255 - 19
A = 486662
_A24 = (A - 2) // 4
_FIELD = Field(PRIME)
_CURVE_POINTS = 8 * (2**252 + 27742317777372353535851937790883648493)
_TWIST_POINTS = 2 * PRIME + 2 - _CURVE_POINTS


def _ladder(k: Word, u: Word) -> Sequence[Word]:
    """u(k * P), for the P with this u and a k of 255 bits, in constant time. Infinity gives 0."""
    return _multiple(None, u, k, 255)


def _masked_ladder(random: Word, k: Word, u: Word) -> Sequence[Word]:
    """The same from a random Z."""
    return _multiple(random, u, k, 255)


def _blinded_ladder(random: Word, high: Word, low: Word, u: Word) -> Sequence[Word]:
    """The same from a random Z, and for k = high * 2^256 + low."""
    return _multiple(random, u, high, 256, low)


def _multiple(
    random: Word | None, u: Word, k: Word, bits: int, low: Word | None = None
) -> Sequence[Word]:
    base = twice(lambda: _FIELD(u))
    start = first_neighbours(k, bits, base, _A24, mask_in(_FIELD, random))
    multiples = climb(start, k, range(bits - 2), base, _A24)
    if low is not None:
        multiples = climb(multiples, low, range(256), base, _A24)
    return [checked_lower_u(multiples, base, A)]


def blinded_inputs(k: int, u: int) -> list[int]:
    """With u alone, points cannot be added. So k gains a random multiple of its group's size."""
    on_twist = pow(((u + A) * u + 1) * u, PRIME // 2, PRIME) == PRIME - 1
    k += padding(_TWIST_POINTS if on_twist else _CURVE_POINTS, 255, 512)
    return [random_nonzero(PRIME), *divmod(k, 1 << 256), u]


def _on_host(_: Routine, inputs: Sequence[int]) -> tuple[Routine, Sequence[int]]:
    return BLINDED_LADDER, blinded_inputs(*inputs[-2:])


LADDER, MASKED_LADDER, BLINDED_LADDER = (
    Routine(
        name=name,
        inputs=formula.__code__.co_argcount,
        outputs=1,
        bits=256,
        secret=True,
        private=True,
        formula=formula,
        identity=__name__,
        on_host=None if formula is _blinded_ladder else _on_host,
    )
    for name, formula in (
        ("x25519", _ladder),
        ("masked_x25519", _masked_ladder),
        ("blinded_x25519", _blinded_ladder),
    )
)
