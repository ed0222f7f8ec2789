"""The paper's kP: affine, from the low bit up, so that a bit's two steps are independent."""

from collections.abc import Sequence
from functools import lru_cache

from hw.spec.isa import Op
from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.curves.checks import Point
from pynq_driver.crypto.formulas import binary
from pynq_driver.crypto.formulas.faults import Fault, point_of
from pynq_driver.engine.compiler.language import Element, Field, Word, fault_if, repeat, trace, when
from pynq_driver.engine.compiler.routine import Routine
from pynq_driver.engine.supervisor import Supervisor


def multiply(supervisor: Supervisor, curve: Curve, k: int, point: Point) -> Point | None:
    """Compute k * point by the paper's method."""
    return _sum_of_multiples(supervisor, curve, (k, point))


def combine(
    supervisor: Supervisor, curve: Curve, k: int, first: Point, second_k: int, second: Point
) -> Point | None:
    """kP + lQ, as one job."""
    return _sum_of_multiples(supervisor, curve, (k, first), (second_k, second))


def _sum_of_multiples(
    supervisor: Supervisor, curve: Curve, *terms: tuple[int, Point]
) -> Point | None:
    assert supervisor.core is not None
    side_by_side = len(supervisor.core.lanes(Op.INVERT)) > 1
    inputs = [value for k, point in terms for value in (_reversed(curve, k), *point)]
    with supervisor.call():
        outcome = supervisor.run(_routine(curve, len(terms), side_by_side), *inputs)
    return point_of(*outcome)


def _turns(curve: Curve) -> int:
    """m, or one more where the curve has more than 2^m points."""
    return (curve.cofactor * curve.order - 1).bit_length()


def _reversed(curve: Curve, k: int) -> int:
    """A loop's turn counts down, so the scalar goes in with its low bit at the top."""
    return int(f"{k % (curve.cofactor * curve.order):0{_turns(curve)}b}"[::-1], 2)


@lru_cache(maxsize=32)
def _routine(curve: Curve, terms: int, side_by_side: bool) -> Routine:
    def formula(*inputs: Word) -> Sequence[Word]:
        field = Field(curve.p)
        total: binary.Point = [field(0)] * 3
        # Each term is added onto the ones before, so that their sum costs nothing more.
        for at in range(0, len(inputs), 3):
            k, x, y = inputs[at : at + 3]
            total = _add_multiple(curve, total, k, (field(x), field(y), field(1)), side_by_side)
        fault_if(total[2].is_zero(), Fault.INFINITY)
        return total[0].residue(), total[1].residue()

    return trace(formula, name="kP", inputs=3 * terms, bits=curve.p.bit_length(), secret=True)


def _add_multiple(
    curve: Curve, start: binary.Point, k: Word, point: binary.Point, side_by_side: bool
) -> binary.Point:
    """R = R + S if the bit is set, and S = 2S."""

    def in_turn(*state: Element) -> binary.Point:
        r, s = state[:3], state[3:]
        take = s[0].start_inverse()
        square = s[0] * s[0]
        twice = binary.double(curve, s, take(), square)

        def add(*r: Element) -> binary.Point:
            return binary.add_or_take(curve, r, s, (r[0] + s[0]).inverse(), twice)

        return (*when(k.digit(1, step=1), add, *r), *twice)

    def at_once(*state: Element) -> binary.Point:
        r, s = state[:3], state[3:]
        takes = s[0].start_inverse(), (r[0] + s[0]).start_inverse()
        square = s[0] * s[0]
        for_double, for_sum = (take() for take in takes)
        twice = binary.double(curve, s, for_double, square)
        total = binary.add_or_take(curve, r, s, for_sum, twice)
        return (*binary.choose(k.digit(1, step=1), total, r), *twice)

    return repeat(_turns(curve), at_once if side_by_side else in_turn, *start, *point)[:3]
