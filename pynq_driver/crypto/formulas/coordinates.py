"""Doubling and addition in each coordinate system.

The formulas are the usual incomplete ones. Where they do not apply, an affine one has a slope
with no run, and the others give Z = 0, which every later doubling and addition keeps. So one
look at the final Z tells whether a whole multiplication met an exceptional case.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.formulas import binary
from pynq_driver.engine.compiler.language import Element, Word, select

Values = Sequence[Element]
Divide = Callable[[Element, Element], Element]


@dataclass(frozen=True, eq=False)
class System:
    """A way to hold a point: X and Y, then whatever is 1 in an affine point."""

    name: str
    size: int
    double: Callable[[Curve, Divide, Values], Values] = field(repr=False)
    add: Callable[[Divide, Values, Values], Values] = field(repr=False)
    to_affine: Callable[[Divide, Values], Values] = field(repr=False)

    def lift(self, point: Values) -> Values:
        """An affine point in this system. Products with its ones are never computed."""
        return (*point, *[point[0].field(1)] * (self.size - len(point)))


def _from_slope(slope: Element, x1: Element, y1: Element, x2: Element) -> Values:
    x3 = slope * slope - x1 - x2
    return x3, slope * (x1 - x3) - y1


def _double_affine(curve: Curve, divide: Divide, point: Values) -> Values:
    x, y = point
    return _from_slope(divide(3 * (x * x) + curve.a, 2 * y), x, y, x)


def _add_affine(divide: Divide, first: Values, second: Values) -> Values:
    (x1, y1), (x2, y2) = first, second
    return _from_slope(divide(y2 - y1, x2 - x1), x1, y1, x2)


def unified(curve: Curve, divide: Divide, doubles: Word, first: Values, second: Values) -> Values:
    """Ahmadi's affine operation: 2 * first or first + second, by the same instructions."""
    (x1, y1), (x2, y2) = first, second
    rise = select(doubles, 3 * (x1 * x1) + curve.a, y2 - y1)
    run = select(doubles, 2 * y1, x2 - x1)
    return _from_slope(divide(rise, run), x1, y1, select(doubles, x1, x2))


def on_binary_curve(
    curve: Curve, divide: Divide, doubles: Word | bool, first: Values, second: Values
) -> Values:
    """2 * first or first + second over GF(2^m), in affine coordinates."""
    (x1, y1), (x2, y2) = first, second
    if isinstance(doubles, Word):
        rise, run, x2 = binary.choose(doubles, (x1 * x1 + y1, x1, x1), (y1 + y2, x1 + x2, x2))
    else:
        rise, run = (x1 * x1 + y1, x1) if doubles else (y1 + y2, x1 + x2)
    return binary.from_slope(curve, divide(rise, run), x1, y1, x2)


def _tangent(curve: Curve, x: Element, z: Element) -> Element:
    """3x^2 + az^2, which for a = -3 is one product."""
    if curve.a == curve.p - 3:
        return 3 * ((x - z) * (x + z))
    return 3 * (x * x) + curve.a * (z * z)


def _double_projective(curve: Curve, _: Divide, point: Values) -> Values:
    x, y, z = point
    w = _tangent(curve, x, z)
    s = 2 * y * z
    r = y * s
    b = 2 * x * r
    h = w * w - 2 * b
    return h * s, w * (b - h) - 2 * (r * r), s * (s * s)


def _add_projective(_: Divide, first: Values, second: Values) -> Values:
    (x1, y1, z1), (x2, y2, z2) = first, second
    xz, yz, zz = x1 * z2, y1 * z2, z1 * z2
    u, v = y2 * z1 - yz, x2 * z1 - xz
    vv = v * v
    vvv, r = v * vv, vv * xz
    a = u * u * zz - vvv - 2 * r
    return v * a, u * (r - a) - vvv * yz, vvv * zz


def _projective_to_affine(divide: Divide, point: Values) -> Values:
    x, y, z = point
    scale = divide(z.field(1), z)
    return x * scale, y * scale


def _with_powers(x: Element, y: Element, z: Element) -> Values:
    zz = z * z
    return x, y, z, zz, zz * z


def _double_with_powers(curve: Curve, point: Values) -> Values:
    x, y, z, zz, _ = point
    m = _tangent(curve, x, zz)
    twice_yy = 2 * y * y
    s = 2 * x * twice_yy
    x3 = m * m - 2 * s
    return x3, m * (s - x3) - 2 * (twice_yy * twice_yy), 2 * y * z


def _add_with_powers(first: Values, second: Values) -> Values:
    (x1, y1, z1, zz1, zzz1), (x2, y2, z2, zz2, zzz2) = first, second
    u1, s1 = x1 * zz2, y1 * zzz2
    h, r = x2 * zz1 - u1, y2 * zzz1 - s1
    z3 = z1 * z2 * h
    hh = h * h
    hhh, v = hh * h, u1 * hh
    x3 = r * r - hhh - 2 * v
    return x3, r * (v - x3) - s1 * hhh, z3


def _jacobian_to_affine(divide: Divide, point: Values) -> Values:
    x, y, z = point[:3]
    scale = divide(z.field(1), z)
    squared = scale * scale
    return x * squared, y * scale * squared


AFFINE = System("affine", 2, _double_affine, _add_affine, lambda _, point: point)
PROJECTIVE = System("projective", 3, _double_projective, _add_projective, _projective_to_affine)
# Jacobian formulas make the powers of Z before they start, and Chudnovsky's after they end.
JACOBIAN = System(
    "jacobian",
    3,
    lambda curve, _, point: _double_with_powers(curve, _with_powers(*point)),
    lambda _, first, second: _add_with_powers(_with_powers(*first), _with_powers(*second)),
    _jacobian_to_affine,
)
CHUDNOVSKY = System(
    "chudnovsky",
    5,
    lambda curve, _, point: _with_powers(*_double_with_powers(curve, point)),
    lambda _, first, second: _with_powers(*_add_with_powers(first, second)),
    _jacobian_to_affine,
)

COORDINATES = {
    "affine": (AFFINE, AFFINE),
    "projective": (PROJECTIVE, PROJECTIVE),
    "jacobian": (JACOBIAN, JACOBIAN),
    "mixed": (JACOBIAN, AFFINE),
    "chudnovsky": (CHUDNOVSKY, CHUDNOVSKY),
}
"""For each name, the system of the running total and that of the points added to it."""
