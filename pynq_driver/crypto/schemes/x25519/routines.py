"""X25519's ladder (RFC 7748, section 5), on the u-coordinates of Curve25519 and its twist."""

from collections.abc import Sequence

from pynq_driver.crypto.formulas.masks import mask_in
from pynq_driver.crypto.formulas.montgomery import checked_lower_u, climb, first_neighbours
from pynq_driver.crypto.formulas.redundancy import twice
from pynq_driver.engine.compiler.language import Field, Word
from pynq_driver.engine.compiler.routine import Routine

PRIME = 2**255 - 19
A = 486662
_A24 = (A - 2) // 4
_FIELD = Field(PRIME)


def _ladder(k: Word, u: Word) -> Sequence[Word]:
    """u(k * P), for the P with this u and a k of 255 bits, in constant time. Infinity gives 0."""
    return _multiple(None, u, (k, 255))


def _masked_ladder(random: Word, k: Word, u: Word) -> Sequence[Word]:
    """The same from a random Z."""
    return _multiple(random, u, (k, 255))


def _blinded_ladder(random: Word, high: Word, low: Word, u: Word) -> Sequence[Word]:
    """The same from a random Z, and for k = high * 2^256 + low."""
    return _multiple(random, u, (high, 256), (low, 256))


def _multiple(random: Word | None, u: Word, *pieces: tuple[Word, int]) -> Sequence[Word]:
    base = twice(lambda: _FIELD(u))
    multiples = first_neighbours(base, mask_in(_FIELD, random))
    for piece, bits in pieces:
        multiples = climb(multiples, piece, bits, base, _A24)
    return [checked_lower_u(multiples, base, A)]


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
    )
    for name, formula in (
        ("x25519", _ladder),
        ("masked_x25519", _masked_ladder),
        ("blinded_x25519", _blinded_ladder),
    )
)
