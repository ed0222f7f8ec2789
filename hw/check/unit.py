"""`check_unit`: chooses the operands, and runs them on a bench."""

import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Literal

from hw.check.bench import UnitBench
from hw.check.moduli import others_served
from hw.check.plan import FIRST_SLOT, Case, Plan
from hw.spec.core import Core
from hw.spec.errors import DesignError
from hw.spec.isa import Op
from hw.spec.unit import Modulus, Unit

_MOST_CASES = 1 << 16
_QUICK = 32
"""An operation that holds its unit for longer is tried less often."""


def check_unit(
    unit: Unit,
    modulus: int | Modulus,
    *,
    core: Core,
    operands: Mapping[Op, Iterable[Sequence[int]]] | Literal["all"] | None = None,
    samples: int = 8,
    seed: int = 0,
    waveform: str | Path | None = None,
    other_moduli: Iterable[int | Modulus] | None = None,
) -> int:
    """Hold one of a core's units to its declaration, and return the number of cases run.

    It checks results, their range and their cycle, with operations issued back to back and then
    mixed, after a wipe in mid-operation. The operands are those given, or "all" that a small
    modulus has, or else the extremes and `samples` boundary and random ones for each operation.

    It then changes between the modulus and `other_moduli`, by default some that the core serves,
    and checks that a wipe leaves nothing of the operands in any register or memory.
    Raises `UnitMismatch`, or ValueError if the core does not serve the modulus.
    """
    bench, draw = UnitBench(unit, core, waveform=waveform), random.Random(seed)
    plan = bench.plan(modulus)
    ops = operations_of(plan)
    if operands is None:
        operands = {op: _sampled(plan, op, samples, draw) for op in ops}
    elif operands == "all":
        operands = {op: _every(plan, op) for op in ops}
    assert isinstance(operands, Mapping)
    cases = [Case(op, tuple(each)) for op, tuples in operands.items() for each in tuples]
    if not cases:
        raise DesignError(f"there is nothing to check the {unit.role} on")
    if len(operands) > 1:
        cases += draw.sample(cases, min(len(cases), samples))
    plan.interrupt(cases[-1])
    bench.run(plan, cases)

    checked, first = list(dict.fromkeys(case.op for case in cases)), plan.modulus
    others = others_served(core, first) if other_moduli is None else other_moduli
    for other in others:
        _check_change(bench, first, bench.plan(other).modulus, checked, draw)
    _check_wipes(bench, first, checked, draw)
    return len(cases)


def operations_of(plan: Plan) -> list[Op]:
    """Those that the unit has for the plan's modulus. A TAKE is tried with what it takes."""
    return [op for op in sorted(plan.unit.ops - {Op.TAKE}) if plan.behaviour(op)]


def check_results(bench: UnitBench, modulus: Modulus, samples: int, draw: random.Random) -> None:
    """Try each operation on its extremes and on `samples` other operands, and nothing more."""
    plan = bench.plan(modulus)
    ops = operations_of(plan)
    bench.run(plan, [Case(op, each) for op in ops for each in _sampled(plan, op, samples, draw)])


def _check_change(
    bench: UnitBench, first: Modulus, other: Modulus, ops: list[Op], draw: random.Random
) -> None:
    """Alternate between two slots, then swap their moduli and use each of the other slots."""
    plan = bench.plan(first)

    def cases() -> Iterator[Case]:
        plan.load(1, other)
        yield from on_slots([1, FIRST_SLOT], [1, FIRST_SLOT])
        for slot, modulus in {FIRST_SLOT: other, 1: first, 0: other, 3: first}.items():
            plan.load(slot, modulus)
        yield from on_slots([FIRST_SLOT], [3, 0, 1])

    def on_slots(always: list[int], if_quick: list[int]) -> Iterator[Case]:
        for op, (at, slot) in product(ops, enumerate(always + if_quick)):
            plan.use(slot)
            if behaviour := plan.behaviour(op):
                is_quick = not behaviour.duration and max(behaviour.occupies) <= _QUICK
                for _ in range(2 if is_quick else at < len(always)):
                    yield _random_case(plan, op, draw)

    bench.run(plan, cases(), occasion="after a change of modulus, ")


def _check_wipes(bench: UnitBench, modulus: Modulus, ops: list[Op], draw: random.Random) -> None:
    """Wipe after each operation has ended and in the middle of it, with zeros and with others."""
    zeros, others = plans = bench.plan(modulus), bench.plan(modulus)
    for op in ops:
        case = _random_case(others, op, draw)
        pairs = (zeros, Case(op, (0,) * len(case.operands))), (others, case)
        for plan, each in pairs:
            plan.add(each)
        # Both wipe in the same cycle, however long their operands took.
        cycle = max(plan.end for plan in plans) + 1
        for plan, each in pairs:
            plan.wipe(cycle)
            plan.interrupt(each)
    bench.compare_wipes(zeros, others)


def _random_case(plan: Plan, op: Op, draw: random.Random) -> Case:
    """Large operands that are not zero in the field, so that the modulus shows in the result."""
    p = int(plan.modulus.value)
    tops = [min(limit, p) for limit in _limits(plan, op)]
    return Case(op, tuple(draw.randrange(max(top // 4, 1), top) for top in tops))


def _limits(plan: Plan, op: Op) -> list[int]:
    behaviour = plan.behaviour(op)
    assert behaviour is not None
    limit = int(behaviour.limit) or 1 << plan.core.width
    return [
        min(limit, int(plan.modulus.value)) if name == "c" else limit
        for name in op.fields.lstrip("d")
    ]


def _every(plan: Plan, op: Op) -> Iterator[tuple[int, ...]]:
    limits = _limits(plan, op)
    if limits[0] ** len(limits) > _MOST_CASES:
        raise DesignError(f"{op.name} has too many operands to try them all: use a smaller modulus")
    return product(*map(range, limits))


def _sampled(plan: Plan, op: Op, samples: int, draw: random.Random) -> Iterator[tuple[int, ...]]:
    limits, p = _limits(plan, op), int(plan.modulus.value)

    def boundary(limit: int) -> int:
        power = 1 << draw.randrange(limit.bit_length())
        return draw.choice([1, 2, p - 1, p, p // 2, limit - 2, power, power - 1, -power]) % limit

    yield (0,) * len(limits)
    yield tuple(limit - 1 for limit in limits)
    behaviour = plan.behaviour(op)
    if op is Op.MUL and behaviour and behaviour.takes_plain:
        yield (1 << plan.modulus.plain_bits) - 1, min(p, limits[1]) - 1
    for sample in range(samples):
        yield tuple(map(boundary if sample % 2 else draw.randrange, limits))
