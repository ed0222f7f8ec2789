"""X25519's ladder (RFC 7748, section 5), on the u-coordinates of Curve25519 and its twist."""

from collections.abc import Sequence

from pynq_driver.crypto.formulas.montgomery import climb, first_neighbours, lower_u
from pynq_driver.engine.compiler.language import Field, Word
from pynq_driver.engine.compiler.routine import Routine

PRIME = 2**255 - 19
A = 486662
_A24 = (A - 2) // 4
_FIELD = Field(PRIME)


def _ladder(k: Word, u: Word) -> Sequence[Word]:
    """u(k * P), for the P with this u and a k of 255 bits, in constant time. Infinity gives 0."""
    base = _FIELD(u)
    return [lower_u(climb(first_neighbours(base), k, 255, base, _A24)).residue()]


def _blinded_ladder(mask: Word, high: Word, low: Word, u: Word) -> Sequence[Word]:
    """The same from a Z of `mask`, and for k = high * 2^256 + low."""
    base = _FIELD(u)
    upper_half = climb(first_neighbours(base, _FIELD(mask)), high, 256, base, _A24)
    return [lower_u(climb(upper_half, low, 256, base, _A24)).residue()]


LADDER, BLINDED_LADDER = (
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
    for name, formula in (("x25519", _ladder), ("blinded_x25519", _blinded_ladder))
)
