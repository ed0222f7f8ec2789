"""GF(2^m) and its curves by the schoolbook, sharing no code with the package."""

from dataclasses import dataclass
from functools import cached_property

BINARY_CURVES = tuple(f"{kind}-{m}" for m in (163, 233, 283, 409, 571) for kind in "KB")


def times(a, b, polynomial):
    product = 0
    for i in range(a.bit_length()):
        product ^= (a >> i & 1) * b << i
    while product.bit_length() >= polynomial.bit_length():
        product ^= polynomial << product.bit_length() - polynomial.bit_length()
    return product


@dataclass(frozen=True)
class Toy:
    """A curve small enough to list. Sums come from the chord or tangent, found by search."""

    polynomial: int
    a: int
    b: int
    generator: tuple
    order: int

    @property
    def elements(self):
        return range(1 << self.polynomial.bit_length() - 1)

    @property
    def parameters(self):
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @cached_property
    def _products(self):
        return [[times(a, b, self.polynomial) for b in self.elements] for a in self.elements]

    @cached_property
    def points(self):
        t = self._products
        return [
            (x, y)
            for x in self.elements
            for y in self.elements
            if t[y][y] ^ t[x][y] == t[t[x][x]][x] ^ t[self.a][t[x][x]] ^ self.b
        ]

    def add(self, first, second):
        if first is None or second is None:
            return first or second
        (x1, y1), (x2, y2), t = first, second, self._products
        if x1 == x2 and y1 ^ y2 == x1:
            return None
        run, rise = (x1, t[x1][x1] ^ y1) if first == second else (x1 ^ x2, y1 ^ y2)
        slope = t[run].index(rise)
        x3 = t[slope][slope] ^ slope ^ x1 ^ x2 ^ self.a
        return x3, t[slope][x1 ^ x3] ^ x3 ^ y1

    def multiply(self, k, point):
        total = None
        for _ in range(k % (len(self.points) + 1)):
            total = self.add(total, point)
        return total


# The first has points of order 4, and the second a field of even degree.
TOYS = (Toy(0b10000011, 0, 1, (38, 35), 29), Toy(0b1000011, 32, 3, (59, 19), 37))
