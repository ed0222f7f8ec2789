"""Point arithmetic as jobs for the core. None stands for the point at infinity."""

from pynq_driver import programs
from pynq_driver.curves import Curve
from pynq_driver.curves.checks import Point
from pynq_driver.supervisor import Outcome, Supervisor
from pynq_driver.supervisor.faults import check_status, checked


def add(supervisor: Supervisor, curve: Curve, first: Point, second: Point) -> Point | None:
    return _run(supervisor, programs.add_points(curve), *first, *second)


def multiply(supervisor: Supervisor, curve: Curve, k: int, point: Point) -> Point | None:
    bits = programs.multiply(curve).bits
    x, y = point
    with supervisor.call():
        if k >> bits and curve.cofactor == 1:
            k = _fold(supervisor, curve, k)
        elif k >> bits:
            # The core folds by the generator's order, which need not be this point's.
            points = curve.cofactor * curve.order
            k %= points
            if k >> bits:
                # A curve can have a few more points than a value can count.
                k, (x, y) = points - k, curve.negate(point)
        return _run(supervisor, programs.multiply(curve), k, x, y)


def _fold(supervisor: Supervisor, curve: Curve, k: int) -> int:
    """Reduce a scalar that is longer than a job's values, by Horner's rule."""
    routine = programs.fold_scalar(curve)
    size = routine.bits // 8
    octets = k.to_bytes(-(-k.bit_length() // (8 * size)) * size, "big")
    folded, *rest = (
        int.from_bytes(octets[at : at + size], "big") for at in range(0, len(octets), size)
    )
    for digit in rest:
        (folded,) = _values(supervisor, routine, folded, digit)
    return folded


def point_of(outcome: Outcome) -> Point | None:
    """A job's result. Any fault but infinity raises."""
    return _as_point(_outputs(outcome))


def _run(supervisor: Supervisor, routine: programs.Routine, *inputs: int) -> Point | None:
    return _as_point(_values(supervisor, routine, *inputs))


def _values(supervisor: Supervisor, routine: programs.Routine, *inputs: int) -> tuple[int, ...]:
    return checked(supervisor, lambda: _outputs(supervisor.run(routine, *inputs)))


def _outputs(outcome: Outcome) -> tuple[int, ...]:
    """Infinity has none."""
    if outcome.faults == programs.Fault.INFINITY:
        return ()
    check_status(outcome.faults)
    return outcome.values


def _as_point(values: tuple[int, ...]) -> Point | None:
    return (values[0], values[1]) if values else None
