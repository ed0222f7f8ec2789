"""What a job checks of its inputs and its result, and the faults that it raises."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.formulas.faults import Fault
from pynq_driver.crypto.formulas.points import Affine, Projective, is_on_curve
from pynq_driver.crypto.formulas.redundancy import twice
from pynq_driver.engine.compiler.language import Element, Field, Word, fault_if, fault_unless


def in_range(field: Field, value: Word, fault: Fault) -> Element:
    """Take a word into a field, with a fault unless it is below the modulus."""
    element = twice(lambda: field(value))
    fault_unless(twice(element.residue).equals(value), fault)
    return element


def checked_input(curve: Curve, x: Word, y: Word) -> Affine:
    """Take a point in, with a fault unless it lies on the curve."""
    point = Affine(*(in_range(Field(curve.p), value, Fault.BAD_POINT) for value in (x, y)))
    fault_unless(is_on_curve(curve, point), Fault.BAD_POINT)
    return point


class CheckedPoint(NamedTuple):
    """A point that lies on the curve, and the inverse of its z.

    Its affine coordinates are computed twice, since the curve's check does not see the last steps.
    """

    point: Projective
    scale: Element

    def x(self) -> Word:
        """Compute the affine x."""
        return twice(lambda: (self.point.x * self.scale).residue())

    def y(self) -> Word:
        """Compute the affine y."""
        return twice(lambda: (self.point.y * self.scale).residue())


def start_checked_result(
    curve: Curve, point: Projective, if_infinite: Fault = Fault.INFINITY
) -> Callable[[], CheckedPoint]:
    """Start `checked_result`. Other work runs beside its inversion until the function is called."""
    take_inverse = point.z.start_inverse()
    at_infinity = twice(point.z.is_zero)
    fault_if(at_infinity, if_infinite)

    def finish() -> CheckedPoint:
        scale = take_inverse()
        on_curve = is_on_curve(curve, Affine(point.x * scale, point.y * scale))
        fault_unless(at_infinity | on_curve, Fault.CORRUPT)
        return CheckedPoint(point, scale)

    return finish


def checked_result(
    curve: Curve, point: Projective, if_infinite: Fault = Fault.INFINITY
) -> CheckedPoint:
    """Make a point affine, with a fault if it is infinity or off the curve."""
    return start_checked_result(curve, point, if_infinite)()


def checked_residues(
    curve: Curve, point: Projective, if_infinite: Fault = Fault.INFINITY
) -> Sequence[Word]:
    """`checked_result`, as the words that a job returns."""
    checked = checked_result(curve, point, if_infinite)
    return checked.x(), checked.y()
