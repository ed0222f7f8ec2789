"""Holds a unit's Python reference to plain integers and to its own declared ranges."""

from collections.abc import Callable

from hw.check.plan import Case, Plan, shown
from hw.spec.isa import Op

# A value x is held as x * r, modulo p.
_MEANINGS: dict[Op, Callable[..., int]] = {
    Op.ADD: lambda p, r, a, b: a + b,
    Op.SUB: lambda p, r, a, b: a - b,
    Op.REDUCE: lambda p, r, a: a,
    Op.MUL: lambda p, r, a, b: a * b * pow(r, -1, p),
    Op.MADD: lambda p, r, a, b, c: a * b * pow(r, -1, p) + c,
    Op.MSUB: lambda p, r, a, b, c: a * b * pow(r, -1, p) - c,
    Op.INVERT: lambda p, r, a: a % p and r * r * pow(a, -1, p),
    Op.DIVIDE: lambda p, r, a, b: b % p and r * a * pow(b, -1, p),
}


def reference_problem(plan: Plan, case: Case, result: int) -> str | None:
    """Say how a unit's declared result differs from integer arithmetic, if it does."""
    behaviour = plan.behaviour(case.op)
    assert behaviour is not None
    giver = (behaviour.duration and plan.behaviour(Op.TAKE)) or behaviour
    if giver.bound and not 0 <= result < giver.bound:
        return (
            f"its reference gives {shown(result)}, outside the declared bound {shown(giver.bound)}"
        )
    if behaviour.duration:
        cycles = behaviour.duration(*case.operands)
        usual = behaviour.worst_duration(case.op)
        if cycles > usual or (plan.unit.constant_time and cycles != usual):
            kind = "constant" if plan.unit.constant_time else "longest"
            return f"it takes {cycles} cycles, against a declared {kind} time of {usual}"
    p = plan.modulus.value
    if case.op in _MEANINGS and type(p) is int:
        wanted = _MEANINGS[case.op](p, plan.core.radix(plan.modulus), *case.operands) % p
        if result % p != wanted:
            return f"its reference gives {shown(result)}, and integer arithmetic {shown(wanted)}"
    return None
