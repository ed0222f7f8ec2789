"""The scheme that the paper recommends, 0HL unrolled: kP as a row of field operations.

The host writes the row for one k. Where a bit is set, its addition and its doubling each have a set
of units, as they have a chip each in the paper.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from hw.spec.core import Core
from hw.spec.isa import Op
from hw.spec.jobs import RunShape
from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.curves.checks import Point
from pynq_driver.crypto.formulas import binary
from pynq_driver.crypto.formulas.faults import Fault, point_of
from pynq_driver.engine.compiler.language import Element, Field, fault_if, trace
from pynq_driver.engine.compiler.link import Fragment, link
from pynq_driver.engine.compiler.profile import timeline
from pynq_driver.engine.compiler.subroutine import compile_subroutine
from pynq_driver.engine.supervisor import Supervisor
from pynq_driver.errors import InvalidProgram
from pynq_driver.papers.nguyen.scalar import multiply

_POWER, _TOTAL = (0, 1), (2, 3)
"""The registers of S, which is doubled for each bit, and of R, which gathers the result."""


def multiply_unrolled(supervisor: Supervisor, curve: Curve, k: int, point: Point) -> Point | None:
    """k times a point of a binary curve, on a core with two sets of units. k must be public."""
    core = supervisor.core
    if not (core and len(core.lanes(Op.INVERT)) > 1):
        raise InvalidProgram("the unrolled scheme needs a core with two sets of units")
    if k == 0:
        return None
    words = -(-curve.p.bit_length() // 32)
    shape = RunShape(0, 1, 0, inputs=2, outputs=2, first_output=_TOTAL[0], words=words)
    with supervisor.call():
        outcome = supervisor.run_pieces(link(_row(curve, core, k), core, shape, call=False), point)
        if outcome.faults:  # infinity or equal points, which only the loop sees to
            return multiply(supervisor, curve, k, point)
    return point_of(*outcome)


def _row(curve: Curve, core: Core, k: int) -> Iterator[Fragment]:
    lowest, highest = (k & -k).bit_length() - 1, k.bit_length() - 1
    for position in range(highest + 1):
        total = "copy" if position == lowest else "add" if k >> position & 1 else None
        yield _turn(curve, core, total, doubles=position < highest)


@lru_cache(maxsize=64)
def _turn(curve: Curve, core: Core, total: str | None, doubles: bool) -> Fragment:
    """One bit's work. A binary field's elements need no conversion, so this is all there is."""

    def turn(xs: Element, ys: Element, xr: Element, yr: Element) -> Sequence[Element]:
        runs = [xs] * doubles + [xr + xs] * (total == "add")
        for run in runs:
            fault_if(run.is_zero(), Fault.INFINITY)
        inverses = [take() for take in [run.start_inverse() for run in runs]]
        results: list[Element] = []
        if doubles:
            results += binary.from_slope(curve, xs + ys * inverses[0], xs, ys, xs)
        if total == "add":
            results += binary.from_slope(curve, (yr + ys) * inverses[-1], xr, yr, xs)
        return [*results, xs, ys] if total == "copy" else results

    field, bits = Field(curve.p), curve.p.bit_length()
    routine = trace(turn, name="a bit of kP", inputs=4, bits=bits, secret=False, field=field)
    targets = _POWER * doubles + _TOTAL * bool(total)
    subroutine = compile_subroutine(routine, targets, core, False)
    if (needed := routine.inputs + subroutine.scratch) > core.registers:
        raise InvalidProgram(f"kP needs {needed} registers; the core has {core.registers}")
    return Fragment(subroutine.program, timeline(subroutine.program, core, 1).cycles)
