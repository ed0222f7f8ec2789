"""Ahmadi's kP: double and add from the top bit, in affine coordinates, a step at a time."""

from enum import Enum
from functools import lru_cache

from hw.spec.core import Core
from hw.spec.cores.lowpower import LOWPOWER
from hw.spec.isa import Control, Op
from hw.spec.unit import Modulus
from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.curves.checks import Point
from pynq_driver.crypto.formulas.faults import Fault
from pynq_driver.engine.compiler.moduli import behaviour_of
from pynq_driver.engine.compiler.program import CompiledProgram
from pynq_driver.engine.supervisor import Supervisor
from pynq_driver.papers.listing import HandWritten, bit, run_multiplication

K, PX, PY = range(3)
"""What the paper's processor reads from its input ports."""
X, Y, T1, T2, T3 = range(3, 8)
"""Its result and its three temporaries. With the multiplier's B and M, they make seven."""


class Defence(Enum):
    """Against simple power analysis."""

    NONE = "none"
    UNIFIED = "unified"
    """An addition goes through every step of a doubling, and a doubling through its steps."""
    ALWAYS_ADD = "always add"
    """Every bit has its addition, and a zero bit drops the sum."""


def multiply(supervisor: Supervisor, curve: Curve, k: int, point: Point) -> Point | None:
    """k times a point of the curve, in a time that depends on both."""
    return multiply_in_field(supervisor, curve.p, curve.a, k, point)


def multiply_in_field(
    supervisor: Supervisor,
    p: int,
    a: int,
    k: int,
    point: Point,
    defence: Defence = Defence.NONE,
) -> Point | None:
    """The same on the curve y^2 = x^3 + ax + b through the point, whatever its order."""
    core = supervisor.core
    program = multiplication(core, p, a, defence)
    inversion, product = (behaviour_of(core, op, *program.moduli) for op in (Op.INVERT, Op.MUL))
    assert inversion and inversion.longest and product
    expected = max(p, k).bit_length() * (inversion.longest + 4 * product.latency)
    return run_multiplication(supervisor, program, k, point, expected)


@lru_cache(maxsize=32)
def multiplication(core: Core, p: int, a: int, defence: Defence) -> CompiledProgram:
    """Write the paper's program for k * P."""
    code = _Multiplication(core, p, a, defence)
    return code.program(inputs=3, outputs=range(X, T1), bits=core.width)


class _Multiplication(HandWritten):
    """The point at infinity has no coordinates: it is a place in the program."""

    def __init__(self, core: Core, p: int, a: int, defence: Defence) -> None:
        modulus = Modulus(p, p.bit_length())
        super().__init__(core, modulus, written_for=LOWPOWER)
        radix = core.radix(modulus)
        self._a, self._defence = a * radix % p, defence

        self.load(T1, radix * radix % p)
        for coordinate in (PX, PY):
            self.do(Op.MUL, coordinate, coordinate, T1)
        self.then(Control.LOOP, argument=core.width - 1)
        self._from_infinity()
        self._turn()
        self.load(T1, 1)
        for coordinate in (X, Y):
            self.do(Op.MUL, coordinate, coordinate, T1)
            self.do(Op.REDUCE, coordinate, coordinate)
        self.then(Control.STOP)
        self._same_x()

    def _from_infinity(self) -> None:
        self.label("infinity")
        self._branch_on_bit("first")
        self.label("stays at infinity")
        self.then(Control.AGAIN, "infinity")
        self.fault(Fault.INFINITY, T1)
        self.label("first")
        self.do(Op.MOVE, X, PX)
        self.do(Op.MOVE, Y, PY)
        self.then(Control.JUMP, "next")

    def _turn(self) -> None:
        self.label("turn")
        self._double(of_order_two="infinity")
        if self._defence is not Defence.ALWAYS_ADD:
            self._branch_on_bit("add")
            self.then(Control.JUMP, "next")
        self.label("add")
        self.do(Op.SUB, T1, PX, X)
        self._invert_unless_zero("same x")
        if self._defence is Defence.UNIFIED:
            self._tangent_rise()
        self.do(Op.SUB, T2, PY, Y)
        self._third_point(PX)
        if self._defence is Defence.ALWAYS_ADD:
            self.finish(bit(T1, K))
            self.do(Op.SELECT, X, T2, X, T1)
            self.do(Op.SELECT, Y, T3, Y, T1)
        else:
            self._keep()
        self.label("next")
        self.then(Control.AGAIN, "turn")

    def _same_x(self) -> None:
        """An addition has met P or -P."""
        self.label("same x")
        self._branch_on_bit("wanted")
        self.then(Control.JUMP, "next")
        self.label("wanted")
        self.do(Op.ADD, T1, PY, Y)
        self._branch_if_zero("stays at infinity")
        self._double(of_order_two="stays at infinity")
        self.then(Control.JUMP, "next")

    def _double(self, of_order_two: str) -> None:
        self.do(Op.ADD, T1, Y, Y)
        self._invert_unless_zero(of_order_two)
        self._tangent_rise()
        if self._defence is Defence.UNIFIED:
            self.do(Op.SUB, T3, PY, Y)
        self._third_point(X)
        self._keep()

    def _tangent_rise(self) -> None:
        """T2 = 3 x^2 + a."""
        self.do(Op.MUL, T2, X, X)
        self.do(Op.ADD, T3, T2, T2)
        self.do(Op.ADD, T2, T2, T3)
        self.load(T3, self._a)
        self.do(Op.ADD, T2, T2, T3)

    def _third_point(self, other_x: int) -> None:
        """From 1 / run in T1 and the rise in T2, to the new x in T2 and the new y in T3."""
        self.do(Op.MUL, T1, T1, T2)
        self.do(Op.MUL, T2, T1, T1)
        self.do(Op.SUB, T2, T2, X)
        self.do(Op.SUB, T2, T2, other_x)
        self.do(Op.SUB, T3, X, T2)
        self.do(Op.MUL, T3, T1, T3)
        self.do(Op.SUB, T3, T3, Y)

    def _keep(self) -> None:
        self.do(Op.MOVE, X, T2)
        self.do(Op.MOVE, Y, T3)

    def _invert_unless_zero(self, label: str) -> None:
        self._branch_if_zero(label)
        self.wait_for(Op.INVERT, T1, T1)

    def _branch_if_zero(self, label: str) -> None:
        """On T1, which this reduces."""
        self.do(Op.REDUCE, T1, T1)
        self.load(T3, 0)
        self.do(Op.EQUAL, T3, T1, T3)
        self.branch_if(T3, label)

    def _branch_on_bit(self, label: str) -> None:
        self.finish(bit(T3, K))
        self.branch_if(T3, label)
