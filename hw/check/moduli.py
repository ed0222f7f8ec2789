"""The moduli to try a unit or a core on."""

import math
from collections.abc import Iterator
from itertools import combinations

from hw.spec.core import Core
from hw.spec.polynomials import Polynomial
from hw.spec.unit import Modulus
from hw.spec.units.hu import SM2_PRIME
from hw.spec.units.nist_primes import PRIMES

_SPECIAL_PRIMES = (
    *(prime.value for prime in PRIMES),
    SM2_PRIME,
    2**255 - 19,
    2**256 - 2**32 - 977,
    *(2**bits - 1 for bits in (13, 17, 19, 31, 61, 89, 107, 127)),
)
"""Those that a unit with a fixed reduction is likely to be made for."""
_SIEVE = 2000
_SMALL_FACTORS = math.lcm(*range(3, _SIEVE, 2))


def as_modulus(modulus: int | Modulus, core: Core) -> Modulus:
    """A bare prime takes plain integers of its own length, rounded up to 16 bits as a curve's."""
    if isinstance(modulus, Modulus):
        return modulus
    return Modulus(modulus, min(-(-modulus.bit_length() // 16) * 16, core.width))


def special_moduli(core: Core) -> list[Modulus]:
    """The well-known primes of special form that the core serves."""
    return [each for prime in _SPECIAL_PRIMES if core.serves(each := as_modulus(prime, core))]


def moduli_of_length(core: Core, bits: int) -> Iterator[Modulus]:
    """The largest and the smallest modulus of this many bits, if the core serves them."""
    if any(unit.binary for unit in core.units):
        values: list[int] = _irreducible(bits - 1)
    else:
        odd = range((1 << bits - 1) + 1, 1 << bits, 2)
        values = [next(filter(_is_prime, order), 0) for order in (reversed(odd), odd)]
    return (each for value in dict.fromkeys(values) if core.serves(each := as_modulus(value, core)))


def others_served(core: Core, modulus: Modulus) -> list[Modulus]:
    """One more modulus of the core's, to change to. A core for a single prime has none."""
    bits = modulus.value.bit_length()
    # A shorter one leaves high words to clear, and its operations end sooner.
    for length in (bits * 2 // 3, bits, bits + 1):
        for other in moduli_of_length(core, max(length, 4)):
            if other.value != modulus.value:
                return [other]
    special = [each for each in special_moduli(core) if each.value != modulus.value]
    return sorted(special, key=lambda each: each.value)[:1]


def _is_prime(odd: int) -> bool:
    """Fermat's test is enough for large numbers that no one chose to fool it."""
    if odd < _SIEVE**2:
        return all(odd % factor for factor in range(3, math.isqrt(odd) + 1, 2))
    coprime = math.gcd(odd, _SMALL_FACTORS) == 1
    return coprime and all(pow(base, odd - 1, odd) == 1 for base in (2, 3, 5, 7))


def _irreducible(degree: int) -> list[int]:
    """The first trinomial or pentanomial of this degree that makes a field."""
    for terms in (1, 3):
        for middle in combinations(range(1, min(degree, 16)), terms):
            if _is_irreducible(polynomial := Polynomial.of(degree, *middle, 0)):
                return [polynomial]
    return []


def _is_irreducible(polynomial: Polynomial) -> bool:
    """Ben-Or's test: it shares no factor with x^(2^i) - x, for i up to half its degree."""
    power = 2
    for _ in range(polynomial.degree // 2):
        power = polynomial.multiply(power, power)
        if not polynomial.invert(power ^ 2):
            return False
    return True
