"""Points of edwards25519, -x^2 + y^2 = 1 + d x^2 y^2 (RFC 8032), in constant time.

The formulas are those of Hisil, Wong, Carter and Dawson. They have no special cases on this curve.
"""

from typing import NamedTuple

from pynq_driver.crypto.formulas.faults import Fault
from pynq_driver.crypto.formulas.redundancy import check_finite, check_inverse, opposite, twice
from pynq_driver.crypto.formulas.windows import Cycle, Pair, Windows, widest_windows
from pynq_driver.engine.compiler.language import Element, Field, Word, fault_unless, repeat, select

PRIME = 2**255 - 19
ORDER = 2**252 + 27742317777372353535851937790883648493
D = 0x52036CEE2B6FFE738CC740797779E89800700A4D4141D8AB75EB4DCA135978A3
"""-121665 / 121666"""
BASE = (
    0x216936D3CD6E53FEC0A4E231FDD6DC5C692CC7609525A7B2C9562D608F25D51A,
    0x6666666666666666666666666666666666666666666666666666666666666658,
)
_ROOT_OF_MINUS_ONE = 0x2B8324804FC1DF0B2B4D00993DFBD7A72F431806AD2FE478C4EE1B274A0EA0B0
FIELD, SCALARS = Field(PRIME), Field(ORDER)


class Extended(NamedTuple):
    """The point (x/z, y/z), with t = xy/z."""

    x: Element
    y: Element
    z: Element
    t: Element


def extended(x: Element, y: Element, scale: Element | int = 1) -> Extended:
    """The point (x, y), with a z of `scale`."""
    scaled = x * scale
    return Extended(scaled, y * scale, FIELD(scale), scaled * y)


def is_on_curve(x: Element, y: Element) -> Word:
    """Whether (x, y) is a point of the curve."""
    xx, yy = x * x, y * y
    return (yy - xx).equals(D * xx * yy + 1)


def checked_residues(point: Extended) -> tuple[Word, Word]:
    """A point's affine x and y, with a fault unless it lies on the curve."""
    scale = point.z.inverse()
    # (-x, -y) is on the curve too, so the curve's check would pass an inverse of the wrong sign.
    check_inverse(point.z, scale)
    fault_unless(is_on_curve(point.x * scale, point.y * scale), Fault.CORRUPT)
    x = twice(lambda: (point.x * scale).residue())
    return x, twice(lambda: (point.y * scale).residue())


def x_for(y: Element, odd: Word) -> Element:
    """The x of this parity that goes with y. If there is none, `is_on_curve` fails.

    An x of zero is given for either parity.
    """
    yy = y * y
    above, below = yy - 1, D * yy + 1
    # As p is 5 modulo 8, this is a root of above / below, or of its opposite.
    root = above * _power_p58(above * below)
    x = select((root * root * below).equals(above), root, root * _ROOT_OF_MINUS_ONE)
    return select(twice(x.residue).bit(0) ^ odd, opposite(x), x)


def add(first: Extended, second: Extended) -> Extended:
    """The sum of any two points."""
    return _add(first, second.x, second.y, second.z, second.t * D)


def multiple(k: Word, point: Extended) -> Extended:
    """k * point, for any point of the curve and any k below 2^253.

    Bit i + 1 of k, read as +1 or -1, counts 2^i, and a leading 1 counts 2^252. That sums to k with
    its lowest bit set. Two such digits together are one of -3, -1, 1 and 3.

    Doublings take a z of zero to a point of order 2, from which the sum would begin anew. So each
    checks its z.
    """

    def double(x: Element, y: Element, z: Element) -> Extended:
        check_finite(z)
        return _double(x, y, z)

    once, thrice = (
        (each.x, each.y, each.z, each.t * D) for each in (point, add(double(*point[:3]), point))
    )

    def step(*total: Element) -> tuple[Element, ...]:
        doubled = double(*double(*total)[:3])
        is_once, positive = (
            k.digit(1, step=2, offset=1, mirrored=True),
            k.digit(1, step=2, offset=2),
        )
        x, y, z, dt = (select(is_once, *pair) for pair in zip(once, thrice, strict=True))
        return _add(doubled, select(positive, x, -x), y, z, select(positive, dt, -dt))[:3]

    x, y, z = repeat(ORDER.bit_length() // 2, step, *point[:3])
    odd = Extended(x * z, y * z, z * z, x * y)
    even = _add(odd, -once[0], once[1], once[2], -once[3])
    return Extended(*(select(k.bit(0), *pair) for pair in zip(odd, even, strict=True)))


def base_multiple(k: Element, scale: Element | int = 1) -> Extended:
    """k * BASE, from a z of `scale`, and from a table if one fits."""
    if (windows := _base_windows()) is None:
        return multiple(twice(k.residue), extended(FIELD(BASE[0]), FIELD(BASE[1]), scale))
    signs = windows.signs(k)
    y, x = windows.top(signs)
    return _add_windows(extended(x, y, scale), windows, signs, windows.whole - 1)


def add_base_multiple(start: Extended, k: Element) -> Extended:
    """start + k * BASE. Every sum inherits the start's z."""
    if (windows := _base_windows()) is None:
        return add(start, base_multiple(k, start.z))
    return _add_windows(start, windows, windows.signs(k), windows.whole)


def _base_windows() -> Windows | None:
    return widest_windows(Cycle(PRIME, ORDER, BASE[::-1], _sum_of_reversed, D))


def _add_windows(start: Extended, windows: Windows, signs: Word, highest: int) -> Extended:
    """Add the points of the windows from `highest` down."""
    one = FIELD(1)

    def addend(y: Element, x: Element) -> tuple[Element, ...]:
        return x, y, y * D * x

    def plus(*state: Element) -> Extended:
        x, y, dt = state[4:]
        return _add(Extended(*state[:4]), x, y, one, dt)

    # Each turn fetches the point that the next one adds, so that no product waits for it.
    def step(*state: Element) -> tuple[Element, ...]:
        return (*plus(*state), *addend(*windows.point(signs)))

    first = windows.top(signs) if highest == windows.whole else windows.point(signs, highest)
    return plus(*repeat(highest, step, *start, *addend(*first)))


def _add(first: Extended, x: Element, y: Element, z: Element, dt: Element) -> Extended:
    """The second point brings its t times d."""
    zz, tt = first.z * z, first.t * dt
    e, h = first.x * y + first.y * x, first.y * y + first.x * x
    f, g = zz - tt, zz + tt
    return Extended(e * f, g * h, f * g, e * h)


def _double(x: Element, y: Element, z: Element) -> Extended:
    xx, yy = x * x, y * y
    zz, e = (2 * z) * z, (2 * x) * y
    g, h = yy - xx, yy + xx
    f = zz - g
    return Extended(e * f, g * h, f * g, e * h)


def _power_p58(value: Element) -> Element:
    """value^((p - 5) / 8). The exponent is 250 ones, a zero and a one."""

    def shifted(element: Element, bits: int) -> Element:
        return element * element if bits == 1 else repeat(bits, lambda x: [x * x], element)[0]

    power, ones = value, 1
    for bit in f"{250:b}"[1:]:
        power, ones = shifted(power, ones) * power, 2 * ones
        if bit == "1":
            power, ones = shifted(power, 1) * value, ones + 1
    return shifted(power, 2) * value


def _sum_of_reversed(first: Pair, second: Pair, p: int, d: int) -> Pair:
    """The group law on the host's integers, for points written as (y, x)."""
    (y1, x1), (y2, x2) = first, second
    twist = d * x1 * x2 * y1 * y2 % p
    scale = pow(1 - twist * twist, -1, p)
    return (y1 * y2 + x1 * x2) * (1 + twist) * scale % p, (x1 * y2 + y1 * x2) * (
        1 - twist
    ) * scale % p
