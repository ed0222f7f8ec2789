"""What a job checks of its inputs and its result, and the faults that it raises."""

from collections.abc import Sequence

from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.formulas.faults import Fault
from pynq_driver.crypto.formulas.points import Affine, Projective, is_on_curve, to_affine
from pynq_driver.engine.compiler.language import Element, Field, Word, fault_if, fault_unless


def in_range(field: Field, value: Word, fault: Fault) -> Element:
    """Take a word into a field, with a fault unless it is below the modulus."""
    element = field(value)
    fault_unless(element.residue().equals(value), fault)
    return element


def checked_input(curve: Curve, x: Word, y: Word) -> Affine:
    """Take a point in, with a fault unless it lies on the curve."""
    point = Affine(*(in_range(Field(curve.p), value, Fault.BAD_POINT) for value in (x, y)))
    fault_unless(is_on_curve(curve, point), Fault.BAD_POINT)
    return point


def checked_result(curve: Curve, point: Projective, if_infinite: Fault = Fault.INFINITY) -> Affine:
    """Make a point affine, with a fault if it is infinity or off the curve."""
    at_infinity = point.z.is_zero()
    fault_if(at_infinity, if_infinite)
    result = to_affine(point)
    fault_unless(at_infinity | is_on_curve(curve, result), Fault.CORRUPT)
    return result


def checked_residues(curve: Curve, point: Projective) -> Sequence[Word]:
    """`checked_result`, as the words that a job returns."""
    return [coordinate.residue() for coordinate in checked_result(curve, point)]
