"""Arithmetic in GF(2^m). Bit i of an integer is the coefficient of x^i. None is constant-time."""

from functools import cached_property

_SPARSE_TERMS = 8


class Polynomial(int):
    """The modulus of a binary field. It equals no plain integer, which would name a prime field."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Polynomial) and int(self) == int(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = int.__hash__

    @classmethod
    def of(cls, *exponents: int) -> "Polynomial":
        return cls(sum(1 << exponent for exponent in set(exponents)))

    @cached_property
    def exponents(self) -> tuple[int, ...]:
        """Highest first."""
        return tuple(i for i in reversed(range(self.bit_length())) if self >> i & 1)

    @property
    def degree(self) -> int:
        return self.bit_length() - 1

    def truncate(self, value: int) -> int:
        """The element whose coefficients are the low m bits of a plain integer."""
        return value & (1 << self.degree) - 1

    def remainder(self, value: int) -> int:
        degree, exponents = self.degree, self.exponents
        if len(exponents) <= _SPARSE_TERMS:
            while high := value >> degree:
                for exponent in exponents:
                    value ^= high << exponent
        while (excess := value.bit_length() - 1 - degree) >= 0:
            value ^= self << excess
        return value

    def multiply(self, a: int, b: int) -> int:
        if a == b:
            # Squaring spreads the bits out, and so does reading them as digits in base 4.
            return self.remainder(int(f"{a:b}", 4))
        if a > b:
            a, b = b, a
        multiples = [0, b]
        for _ in range(3):
            b <<= 1
            multiples += [b ^ lower for lower in multiples]
        product = 0
        for byte in a.to_bytes(-(-a.bit_length() // 8), "big"):
            product = product << 8 ^ multiples[byte >> 4] << 4 ^ multiples[byte & 15]
        return self.remainder(product)

    def invert(self, a: int) -> int:
        """By Euclid's algorithm. What has no inverse gives zero."""
        u, v, g, h = a, int(self), 1, 0
        while u > 1:
            shift = u.bit_length() - v.bit_length()
            if shift < 0:
                u, v, g, h, shift = v, u, h, g, -shift
            u ^= v << shift
            g ^= h << shift
        return g * u

    def __repr__(self) -> str:
        return f"Polynomial.of({', '.join(map(str, self.exponents))})"


def field_size(modulus: int) -> int:
    """How many elements there are modulo a prime or a `Polynomial`. Each is below this."""
    return 1 << modulus.degree if isinstance(modulus, Polynomial) else modulus
