"""Ahmadi's kP: double and add from the top bit, in affine coordinates, a step at a time."""

from enum import Enum
from functools import lru_cache

from hw.spec.core import Core
from hw.spec.cores.lowpower import LOWPOWER
from hw.spec.isa import Op
from hw.spec.unit import Modulus
from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.curves.checks import Point
from pynq_driver.engine.compiler.moduli import behaviour_of
from pynq_driver.engine.compiler.program import CompiledProgram
from pynq_driver.engine.supervisor import Supervisor
from pynq_driver.papers.assembly import INFINITY, assembled, run_multiplication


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
    radix = core.radix(Modulus(p, p.bit_length()))
    unified, always = defence is Defence.UNIFIED, defence is Defence.ALWAYS_ADD
    # The point at infinity has no coordinates: it is a place in the program.
    source = f"""
        .serial
        .secret
        .bits {core.width}
        .modulus {p}, bits={p.bit_length()}
        .input k, px, py            ; what the paper's processor reads from its ports
        .register x = r3, y = r4    ; with t1, t2, t3 and the multiplier's B and M, its seven
        .output x, y
        .table constants = 0, 1, {radix * radix % p}, {a * radix % p}

        LOAD t1, constants, base=2
        MUL px, px, t1
        MUL py, py, t1 | LOOP {core.width}
    infinity:
        {_branch_on_bit("first")}
    stays_at_infinity:
        AGAIN infinity
        {INFINITY}
    first:
        MOVE x, px
        MOVE y, py | JUMP next

    turn:
        {_double(unified, of_order_two="infinity")}
        {"" if always else _branch_on_bit("add", otherwise="next")}
    add:
        SUB t1, px, x
        {_invert_unless_zero("same_x")}
        {_TANGENT_RISE * unified}
        SUB t2, py, y
        {_third_point("px")}
        {_KEEP_IF_BIT if always else _KEEP}
    next:
        AGAIN turn
        LOAD t1, constants, base=1
        MUL x, x, t1
        REDUCE x, x
        MUL y, y, t1
        REDUCE y, y | STOP

    same_x:                         ; an addition has met P or -P
        {_branch_on_bit("wanted", otherwise="next")}
    wanted:
        ADD t1, py, y
        {_branch_if_zero("stays_at_infinity")}
        {_double(unified, of_order_two="stays_at_infinity")} | JUMP next
    """
    return assembled(source, core, written_for=LOWPOWER)


_TANGENT_RISE = """
    MUL t2, x, x
    ADD t3, t2, t2
    ADD t2, t2, t3
    LOAD t3, constants, base=3
    ADD t2, t2, t3              ; 3 x^2 + a"""
_KEEP = "MOVE x, t2\n MOVE y, t3"
_KEEP_IF_BIT = "BITS t1, k, step=1\n SELECT x, t2, x, t1\n SELECT y, t3, y, t1"


def _double(unified: bool, of_order_two: str) -> str:
    return f"""
        ADD t1, y, y
        {_invert_unless_zero(of_order_two)}
        {_TANGENT_RISE}
        {"SUB t3, py, y" * unified}
        {_third_point("x")}
        {_KEEP}"""


def _third_point(other_x: str) -> str:
    """From 1 / run in t1 and the rise in t2, to the new x in t2 and the new y in t3."""
    return f"""
        MUL t1, t1, t2
        MUL t2, t1, t1
        SUB t2, t2, x
        SUB t2, t2, {other_x}
        SUB t3, x, t2
        MUL t3, t1, t3
        SUB t3, t3, y"""


def _invert_unless_zero(label: str) -> str:
    return f"{_branch_if_zero(label)}\n INVERT t1 | WAIT\n TAKE t1"


def _branch_if_zero(label: str) -> str:
    """On t1, which this reduces."""
    return f"REDUCE t1, t1\n LOAD t3, constants\n EQUAL t3, t1, t3\n TEST t3\n BRANCH {label}"


def _branch_on_bit(label: str, otherwise: str = "") -> str:
    return f"BITS t3, k, step=1\n TEST t3\n BRANCH {label}\n {otherwise and f'JUMP {otherwise}'}"
