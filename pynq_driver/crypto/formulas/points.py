"""Points of a short Weierstrass curve, and their complete addition."""

from typing import NamedTuple

from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.formulas import binary
from pynq_driver.engine.compiler.language import Element, Field, Word


class Affine(NamedTuple):
    """The point (x, y)."""

    x: Element
    y: Element


class Projective(NamedTuple):
    """The point (x/z, y/z). Infinity is (0, 1, 0)."""

    x: Element
    y: Element
    z: Element


def infinity(curve: Curve) -> Projective:
    """Give the point at infinity."""
    field = Field(curve.p)
    return Projective(field(0), field(1), field(0))


def lift(point: Affine) -> Projective:
    """Give an affine point a z of 1."""
    return Projective(*point, point.x.field(1))


def to_affine(point: Projective) -> Affine:
    """Divide by z. Infinity gives (0, 0)."""
    scale = point.z.inverse()
    return Affine(point.x * scale, point.y * scale)


def choose(flag: Word, if_set: Projective, if_clear: Projective) -> Projective:
    """Choose between two points by a flag."""
    return Projective(*binary.choose(flag, if_set, if_clear))


def is_on_curve(curve: Curve, point: Affine) -> Word:
    """Give a flag that is set if a point satisfies the curve's equation."""
    x, y = point
    if curve.binary:
        return binary.is_on_curve(curve, x, y)
    return ((x * x + curve.a) * x + curve.b - y * y).is_zero()


def add(curve: Curve, first: Projective, second: Projective) -> Projective:
    """The law of Bosma and Lenstra, as Renes, Costello and Batina use it.

    It also doubles, and takes infinity. It fails only if the points differ by one of order 2.
    """
    if curve.binary:
        return Projective(*binary.add(curve, first, second))
    (x1, y1, z1), (x2, y2, z2) = first, second
    a, b3 = curve.a, 3 * curve.b
    xx, yy, zz = x1 * x2, y1 * y2, z1 * z2
    xy, xz, yz = x1 * y2 + x2 * y1, x1 * z2 + x2 * z1, y1 * z2 + y2 * z1
    azz = a * zz
    u = a * xz + b3 * zz
    v = b3 * xz + a * (xx - azz)
    w = 3 * xx + azz
    below, above = yy - u, yy + u
    return Projective(xy * below - yz * v, below * above + w * v, yz * above + xy * w)
