"""Hu's kP (Algorithm 1) as one program: the table, the recoding, the loop and the affine result."""

from functools import lru_cache

from hw.spec.core import Core
from hw.spec.cores.sm2 import SM2
from hw.spec.isa import Control, Op
from hw.spec.unit import Modulus
from hw.spec.units.hu import FIELD_BITS, NAF_WIDTH, PRODUCT_CYCLES, SM2_PRIME
from pynq_driver.crypto.curves import Curve, get_curve
from pynq_driver.crypto.curves.checks import Point
from pynq_driver.crypto.formulas.faults import Fault
from pynq_driver.engine.compiler.program import CompiledProgram
from pynq_driver.engine.supervisor import Supervisor
from pynq_driver.errors import InvalidProgram
from pynq_driver.papers.hu import schedules as s
from pynq_driver.papers.hu.schedules import T1, T2, T3, T4, T5, X, Y, Z
from pynq_driver.papers.listing import HandWritten, bit, run_multiplication, step

EXPECTED_CYCLES = 15_000

_Triple = tuple[int, int, int]
_Q, _P = (X, Y, Z), (s.X1, s.Y1, s.Z1)
_3P, _5P, _7P = (s.X3, s.Y3, s.Z3), (s.X5, s.Y5, s.Z5), (s.X7, s.Y7, s.Z7)


class Sm2Listing(HandWritten):
    """A hand-written program for the `sm2` core."""

    def __init__(self, core: Core) -> None:
        super().__init__(core, Modulus(SM2_PRIME, FIELD_BITS), written_for=SM2)

    def double(self) -> None:
        self.at_cycles(s.DOUBLING_CYCLES, s.DOUBLING)

    def add(self) -> None:
        self.at_cycles(s.ADDITION_CYCLES, s.ADDITION)

    def copy(self, targets: tuple[int, ...], sources: tuple[int, ...]) -> None:
        self.idle(s.LATE_CYCLES)
        for target, source in zip(targets, sources, strict=True):
            self.do(Op.MOVE, target, source)

    def scale(self, point: _Triple, inverse: int) -> None:
        """Make a point affine, given 1 / Z."""
        x, y, _ = point
        self.do(Op.MUL, T1, inverse, inverse)
        cube, scale_x = step(Op.MUL, T1, T1, inverse), step(Op.MUL, x, x, T1)
        # x reads the square before the cube lands on it.
        self.at_cycles(2 * PRODUCT_CYCLES, [(0, cube), (PRODUCT_CYCLES, scale_x)])
        self.do(Op.MUL, y, y, T1)

    def job(self) -> CompiledProgram:
        """Takes k, x and y, and gives X and Y."""
        return self.program(inputs=3, outputs=range(X, Z), bits=FIELD_BITS)


def multiply(supervisor: Supervisor, curve: Curve, k: int, point: Point) -> Point | None:
    """k times a point of the SM2 curve, in a time that depends on k."""
    assert supervisor.core
    if curve != get_curve("SM2"):
        raise InvalidProgram(f"the {supervisor.core.name} core serves only SM2, not {curve.name}")
    program = multiplication(supervisor.core)
    return run_multiplication(supervisor, program, k, point, EXPECTED_CYCLES)


@lru_cache(maxsize=4)
def multiplication(core: Core) -> CompiledProgram:
    """Write the paper's program for k * P."""
    code = Sm2Listing(core)
    make_table(code)
    code.wait_for(Op.RECODE, s.K, s.K)
    _walk_digits(code)
    _leave(code)
    return code.job()


def make_table(code: Sm2Listing) -> None:
    """3P = 2P + P, 7P = 6P + P and 5P = 4P + P, made affine with one inversion."""
    code.load(s.ZERO, 0)
    code.load(s.Z1, 1)
    code.copy((*_Q, s.X2, s.Y2), (*_P, s.X1, s.Y1))
    code.double()
    code.copy(_5P, _Q)
    code.add()
    code.copy(_3P, _Q)
    code.double()
    code.add()
    code.copy((*_7P, *_Q), (*_Q, *_5P))
    code.double()
    code.add()
    code.copy(_5P, _Q)

    code.do(Op.MUL, T2, s.Z3, s.Z5)
    code.do(Op.MUL, T3, T2, s.Z7)
    code.wait_for(Op.INVERT, T3, T3)
    code.do(Op.MUL, T4, T3, T2)
    code.scale(_7P, T4)
    code.do(Op.MUL, T3, T3, s.Z7)
    for point, other in ((_5P, s.Z3), (_3P, s.Z5)):
        code.do(Op.MUL, T5, T3, other)
        code.scale(point, T5)


def _walk_digits(code: Sm2Listing) -> None:
    """The turn is the digit's position, and each AGAIN moves down by one."""

    def onward(label: str) -> None:
        code.then(Control.AGAIN, label)
        code.then(Control.JUMP, "leave")

    code.then(Control.LOOP, argument=FIELD_BITS)
    code.label("leading zero")
    code.finish(bit(s.NONZERO, s.K, s.NONZERO_BIT))
    code.branch_if(s.NONZERO, "first")
    code.then(Control.AGAIN, "leading zero")
    code.label("infinity")
    code.fault(Fault.INFINITY, T1)

    code.label("first")
    code.at_cycles(s.FIRST_POINT_CYCLES, s.FIRST_POINT)
    onward("zero 1")

    # The doubling's last cycle is spent on either side of the branch.
    code.label("digit")
    code.at_cycles(s.DOUBLING_CYCLES - 1, s.DOUBLING + s.LOOK_UP)
    code.then(Control.BRANCH, "add")
    onward("digit")
    code.label("add")
    code.idle(1)
    code.add()
    onward("zero 1")

    # The digits below a non-zero one are zero for the rest of its window.
    for zero in range(1, NAF_WIDTH):
        code.label(f"zero {zero}")
        code.double()
        onward(f"zero {zero + 1}" if zero + 1 < NAF_WIDTH else "digit")


def _leave(code: Sm2Listing) -> None:
    """Only the last addition can meet its own x, since only there is the multiple near the order.

    It then leaves Z = 0. If X is zero too, the points were equal, as they are for k = n - 6.
    """
    code.label("leave")
    code.do(Op.INVERT, Z)
    code.do(Op.EQUAL, T1, Z, s.ZERO)
    code.do(Op.TEST, T1)
    code.take(Op.INVERT, T2)
    code.then(Control.BRANCH, "same x")
    code.scale(_Q, T2)
    code.then(Control.STOP)

    code.label("same x")
    code.do(Op.EQUAL, T1, X, s.ZERO)
    code.branch_if(T1, "same point")
    code.then(Control.JUMP, "infinity")
    code.label("same point")
    code.copy(_Q, (s.X2, s.Y2, s.Z1))
    code.double()
    code.then(Control.JUMP, "leave")
