"""Affine points over GF(2^m), with a z that is 1, or 0 for infinity whatever x and y are."""

from collections.abc import Sequence
from typing import TypeAlias

from pynq_driver.crypto.curves import Curve
from pynq_driver.engine.compiler.language import Element, Word, repeat, select

Point: TypeAlias = Sequence[Element]


def is_on_curve(curve: Curve, x: Element, y: Element) -> Word:
    """Give a flag that is set if y^2 + xy = x^3 + ax^2 + b."""
    return (y * (y + x) + x * x * (x + curve.a) + curve.b).is_zero()


def add(curve: Curve, first: Point, second: Point) -> Point:
    """The sum of any two points."""
    twice = double(curve, second, second[0].inverse())
    return add_or_take(curve, first, second, (first[0] + second[0]).inverse(), twice)


def double(curve: Curve, point: Point, inverse: Element, square: Element | None = None) -> Point:
    """Five multiplications, given 1 / x. One is x's square, which need not wait for that."""
    x, y, z = point
    square = x * x if square is None else square
    x2 = curve.b * (inverse * inverse) + square
    return x2, square + (x + y * inverse) * x2 + x2, select(x.is_zero(), x, z)


def add_or_take(
    curve: Curve, first: Point, second: Point, inverse: Element, twice_second: Point
) -> Point:
    """Three multiplications, given 1 / (x1 + x2). Equal points take the double that is given."""
    (x1, y1, z1), (x2, y2, z2) = first, second
    run, rise = x1 + x2, y1 + y2
    chord = *from_slope(curve, rise * inverse, x1, y1, x2), z1
    # Of two points with one x, those that are not equal are opposite.
    vertical = (*twice_second[:2], select(rise.is_zero(), twice_second[2], run))
    total = choose(run.is_zero(), vertical, chord)
    return choose(z1.is_zero(), second, choose(z2.is_zero(), first, total))


def from_slope(curve: Curve, slope: Element, x1: Element, y1: Element, x2: Element) -> Point:
    """The x and y of a sum or a double."""
    x3 = slope * slope + (slope + (x1 + x2 + curve.a))
    return x3, slope * (x1 + x3) + (x3 + y1)


def multiple(curve: Curve, scalar: Word, bits: int, x: Element, y: Element) -> Point:
    """López and Dahab's ladder on x alone, for any point. It inverts once, at the end."""
    zero, one = x.field(0), x.field(1)

    def step(*state: Element) -> Point:
        lower, upper = state[:2], state[2:]
        bit = scalar.digit(1, step=1)
        left, right = lower[0] * upper[1], upper[0] * lower[1]
        z_sum = _square(left + right)
        total = x * z_sum + left * right, z_sum
        xx, zz = map(_square, choose(bit, upper, lower))
        twice = _square(xx) + curve.b * _square(zz), xx * zz
        return (*choose(bit, total, twice), *choose(bit, twice, total))

    x1, z1, x2, z2 = repeat(bits, step, one, zero, x, one)
    scale = (x * z1 * z2).inverse()
    found = x1 * (x * z2) * scale
    slope = ((x1 + x * z1) * (x2 + x * z2) + (x * x + y) * (z1 * z2)) * scale
    # If the next multiple is infinity, this one is the base point's opposite.
    finite = choose(z2.is_zero(), (x, x + y), (found, (x + found) * slope + y))
    return choose(z1.is_zero(), (zero, one, zero), (*finite, one))


def _square(value: Element) -> Element:
    return value * value


def choose(flag: Word, if_set: Point, if_clear: Point) -> Point:
    """Choose between two sequences of values by a flag."""
    return [select(flag, *pair) for pair in zip(if_set, if_clear, strict=True)]
