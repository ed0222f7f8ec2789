"""Hu's kP (Algorithm 1) as one program: the table, the recoding, the loop and the affine result."""

from functools import lru_cache
from itertools import pairwise

from hw.spec.core import Core
from hw.spec.cores.sm2 import SM2
from hw.spec.units.hu import FIELD_BITS, NAF_WIDTH, PRODUCT_CYCLES, SM2_PRIME
from pynq_driver.crypto.curves import Curve, get_curve
from pynq_driver.crypto.curves.checks import Point
from pynq_driver.engine.compiler.program import CompiledProgram
from pynq_driver.engine.supervisor import Supervisor
from pynq_driver.errors import InvalidProgram
from pynq_driver.papers.assembly import INFINITY, assembled, run_multiplication
from pynq_driver.papers.hu import schedules as s

EXPECTED_CYCLES = 15_000

DOUBLE = s.at_cycles(s.DOUBLING_CYCLES, s.DOUBLING)
ADD = s.at_cycles(s.ADDITION_CYCLES, s.ADDITION)
SETTLE = f"DELAY {s.LATE_CYCLES - 1}"
"""Lets the Y of a doubling or an addition land."""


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
    return job(core, f"{make_table()}\n RECODE k | WAIT\n TAKE k {_walk_digits()} {_leave()}")


def job(core: Core, body: str) -> CompiledProgram:
    """Assemble a program that takes k, x1 and y1, and gives x and y."""
    source = f"""
        .serial
        .secret
        .bits {FIELD_BITS}
        .modulus {SM2_PRIME}
        .input k, x1, y1
        .register x = r3, y = r4
        .output x, y
        .table constants = 0, 1
        {body}"""
    return assembled(source, core, written_for=SM2)


def make_table() -> str:
    """3P = 2P + P, 7P = 6P + P and 5P = 4P + P, made affine with one inversion."""
    return f"""
        LOAD zero, constants
        LOAD z1, constants, base=1
        {copy("x y z x2 y2", "x1 y1 z1 x1 y1")}
        {DOUBLE}
        {copy("x5 y5 z5", "x y z")}
        {ADD}
        {copy("x3 y3 z3", "x y z")}
        {DOUBLE}
        {ADD}
        {copy("x7 y7 z7 x y z", "x y z x5 y5 z5")}
        {DOUBLE}
        {ADD}
        {copy("x5 y5 z5", "x y z")}

        MUL t2, z3, z5
        MUL t3, t2, z7
        INVERT t3 | WAIT
        TAKE t3
        MUL t4, t3, t2
        {_scale("x7", "y7", "t4")}
        MUL t3, t3, z7
        MUL t5, t3, z3
        {_scale("x5", "y5", "t5")}
        MUL t5, t3, z5
        {_scale("x3", "y3", "t5")}"""


def copy(targets: str, sources: str) -> str:
    """Copy some registers to others, in order."""
    pairs = zip(targets.split(), sources.split(), strict=True)
    return "\n".join([SETTLE, *(f"MOVE {target}, {source}" for target, source in pairs)])


def _scale(x: str, y: str, inverse: str) -> str:
    """Make a point affine, given 1 / Z."""
    return f"""
        MUL t1, {inverse}, {inverse}
        MUL t1, t1, {inverse} | DELAY {PRODUCT_CYCLES - 1}
        MUL {x}, {x}, t1 | DELAY {PRODUCT_CYCLES - 1}   ; reads the square before the cube lands
        MUL {y}, {y}, t1"""


def _walk_digits() -> str:
    """Goes on from a line with no control. The turn is the digit's position."""
    # The digits below a non-zero one are zero for the rest of its window.
    labels = [*(f"zero_{count}" for count in range(1, NAF_WIDTH)), "digit"]
    zeros = "".join(f"{a}: {DOUBLE} | AGAIN {b}\n JUMP leave\n" for a, b in pairwise(labels))
    return f"""| LOOP {FIELD_BITS + 1}
    leading_zero:
        BITS nonzero, k, step=1, offset=3
        TEST nonzero
        BRANCH first
        AGAIN leading_zero
    infinity:
        {INFINITY}
    first:
        {s.at_cycles(s.FIRST_POINT_CYCLES, s.FIRST_POINT)} | AGAIN zero_1
        JUMP leave
    digit:          ; the doubling's last cycle is spent on either side of the branch
        {s.at_cycles(s.DOUBLING_CYCLES - 1, s.DOUBLING + s.LOOK_UP)} | BRANCH add
        AGAIN digit
        JUMP leave
    add:
        NOP
        {ADD} | AGAIN zero_1
        JUMP leave
        {zeros}"""


def _leave() -> str:
    """Only the last addition can meet its own x, since only there is the multiple near the order.

    It then leaves Z = 0. If X is zero too, the points were equal, as they are for k = n - 6.
    """
    return f"""
    leave:
        INVERT z
        EQUAL t1, z, zero
        TEST t1 | WAIT
        TAKE t2 | BRANCH same_x
        {_scale("x", "y", "t2")} | STOP
    same_x:
        EQUAL t1, x, zero
        TEST t1
        BRANCH same_point
        JUMP infinity
    same_point:
        {copy("x y z", "x2 y2 z1")}
        {DOUBLE} | JUMP leave"""
