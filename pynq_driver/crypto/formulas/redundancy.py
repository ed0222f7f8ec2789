"""Second computations and relations that catch a unit's wrong result.

The hardware guards its control, its registers and its built-in operations, so a `Word` that a job
was given or has checked stays right, as do its digits and the selections that they steer. What
remains is that any one sum, product, reduction or inverse may be wrong. The compiler keeps every
operation that a fault depends on, and merges none.
"""

from collections.abc import Callable

from pynq_driver.crypto.formulas.faults import Fault
from pynq_driver.engine.compiler.language import Element, Value, fault_if, fault_unless


def agreed(first: Value, second: Value) -> Value:
    """Give a value that was computed twice, with a fault if the two differ."""
    fault_unless(first.equals(second), Fault.CORRUPT)
    return first


def twice(compute: Callable[[], Value]) -> Value:
    """Compute a value twice from checked ones, with a fault if the results differ."""
    return agreed(compute(), compute())


def check_inverse(value: Element, inverse: Element) -> None:
    """Raise a fault unless the product is 1, or the value is zero."""
    fault_unless(value.is_zero() | (value * inverse).equals(1), Fault.CORRUPT)


def check_finite(z: Element) -> None:
    """Raise a fault if z is zero. Infinity is on the curve, so one zero product could pass."""
    fault_if(z.is_zero(), Fault.CORRUPT)


def opposite(coordinate: Element) -> Element:
    """Negate a point's coordinate so that a fault leaves the curve.

    An adder that added in place of subtracting would turn 0 - y into y, which is on it.
    """
    return 1 - (coordinate + 1)
