"""The scalar methods. Each turns a scalar's digits into steps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pynq_driver.crypto.formulas.coordinates import COORDINATES
from pynq_driver.scheduler import recoding
from pynq_driver.scheduler.steps import Action, Place, Plan, Step

Digits = Sequence[int]


def _left_to_right(plan: Plan, *scalars: Digits) -> None:
    """Several scalars share their doublings, which gives kP + lQ."""
    total = Place("R", plan.total)
    bases = [plan.enter(name) for name in "PQ"[: len(scalars)]]
    tables = [
        _odd_multiples(plan, base, max(map(abs, digits), default=1))
        for base, digits in zip(bases, scalars, strict=True)
    ]
    plan.table_steps = len(plan.steps)
    for position in reversed(range(max(map(len, scalars)))):
        plan.double(total)
        for table, digits in zip(tables, scalars, strict=True):
            if position < len(digits) and (digit := digits[position]):
                plan.add(total, table[abs(digit)], negated=digit < 0)
    plan.leave(total)


def _odd_multiples(plan: Plan, base: Place, largest: int) -> dict[int, Place]:
    table = {1: base}
    if largest > 1:
        # The double waits in the place of the last multiple, which then replaces it.
        double = plan.append(
            Step(Action.DOUBLE, Place(f"{largest}{base.name}", base.system), (base,))
        )
        for odd in range(3, largest + 1, 2):
            place = Place(f"{odd}{base.name}", base.system)
            table[odd] = plan.append(Step(Action.ADD, place, (double, table[odd - 2])))
    return table


def _right_to_left(plan: Plan, bits: Digits) -> None:
    total, power = Place("R", plan.total), plan.enter("P")
    for position, bit in enumerate(bits):
        if position:
            plan.double(power)
        if bit:
            plan.add(total, power)
    plan.leave(total)


def _fixed(plan: Plan, bits: Digits) -> None:
    total = Place("R", plan.total)
    for power, bit in enumerate(bits):
        if bit:
            plan.add(total, plan.recall(power))
    plan.leave(total)


def _fixed_window(plan: Plan, digits: Digits, width: int) -> None:
    """Brickell, Gordon, McCurley and Wilson: B gathers the powers of each digit, largest first."""
    total, gathered = Place("R", plan.total), Place("B", plan.total)
    powers: dict[int, list[int]] = {}
    for position, digit in enumerate(digits):
        powers.setdefault(digit, []).append(position * width)
    largest = max(digits, default=0)
    for digit in range(largest, 0, -1):
        for power in powers.get(digit, ()):
            plan.add(gathered, plan.recall(power))
        if digit == largest - 1 and digit not in powers:
            plan.double(total)  # it still equals B
        else:
            plan.add(total, gathered)
    plan.leave(total)


def _always_add(plan: Plan, bits: Digits) -> None:
    """An addition for every bit. Where the bit is 0, its result is dropped."""
    base = plan.enter("P")
    total, other = Place("R", plan.total), Place("S", plan.total)
    top = _top(bits)
    plan.copy(total, base)
    for position in reversed(range(len(bits))):
        if position == max(top, 0):
            plan.copy(total, base)
            continue
        leading = position > top
        plan.append(Step(Action.DOUBLE, other, (total,), dummy=leading))
        plan.append(Step(Action.ADD, total, (other, base), dummy=not bits[position]))
        if not bits[position]:
            total, other = other, total
    if top >= 0:
        plan.leave(total)


def _unified(plan: Plan, bits: Digits) -> None:
    base, total = plan.enter("P"), Place("R", plan.total)
    if bits:
        plan.copy(total, base)
    for bit in reversed(bits[:-1]):
        plan.append(Step(Action.UNIFIED_DOUBLE, total, (total, base)))
        if bit:
            plan.append(Step(Action.UNIFIED_ADD, total, (total, base)))
    plan.leave(total)


def _ladder(plan: Plan, bits: Digits) -> None:
    """Montgomery's: R1 - R0 is always P."""
    lower, upper = pair = plan.enter("R0"), Place("R1", plan.total)
    spare = Place("S", plan.total)
    top = _top(bits)
    plan.append(Step(Action.DOUBLE, upper, (lower,)))
    plan.copy(spare, lower)
    for position in reversed(range(len(bits))):
        if position > top:
            # A leading zero takes as long as any bit, and changes nothing that is needed.
            plan.append(Step(Action.ADD, spare, (spare, upper), dummy=True))
            plan.append(Step(Action.DOUBLE, spare, (spare,), dummy=True))
        elif position < top:
            doubled, summed = pair[bits[position]], pair[1 - bits[position]]
            unneeded = upper if position == 0 else None
            plan.append(Step(Action.ADD, summed, (summed, doubled), dummy=summed == unneeded))
            plan.append(Step(Action.DOUBLE, doubled, (doubled,), dummy=doubled == unneeded))
    if top >= 0:
        plan.leave(lower)


def _top(bits: Digits) -> int:
    return max((position for position, bit in enumerate(bits) if bit), default=-1)


@dataclass(frozen=True)
class Method:
    """A way to turn scalars into doublings and additions."""

    build: Callable[..., None]
    recode: Callable[..., list[int]] = recoding.binary
    windowed: bool = False
    stored: bool = False
    """Whether it reads a stored table of the point's doublings."""
    regular: bool = False
    """Whether every k from 1 to the order less 1 takes the same operations in the same order."""
    coordinates: tuple[str, ...] = tuple(COORDINATES)

    @property
    def joint(self) -> bool:
        """Whether it also computes kP + lQ."""
        return self.build is _left_to_right

    def digits(self, k: int, window: int | None, order_bits: int) -> list[int]:
        digits = self.recode(k, window) if self.windowed else self.recode(k)
        return digits + [0] * (order_bits - len(digits) if self.regular else 0)

    def plan(self, scalars: Sequence[Digits], coordinates: str, window: int | None) -> Plan:
        plan = Plan(*COORDINATES[coordinates])
        self.build(plan, *scalars, *([window] if self.stored and self.windowed else []))
        return plan


METHODS = {
    "binary-rl": Method(_right_to_left),
    "binary-lr": Method(_left_to_right),
    "naf": Method(_left_to_right, recoding.naf),
    "wnaf": Method(_left_to_right, recoding.naf, windowed=True),
    "sliding": Method(_left_to_right, recoding.sliding, windowed=True),
    "fixed": Method(_fixed, stored=True),
    "fixed-window": Method(_fixed_window, recoding.windows, windowed=True, stored=True),
    "always-add": Method(_always_add, regular=True),
    "unified": Method(_unified, coordinates=("affine",)),
    # Both of a ladder's points change, so neither can stay affine.
    "ladder": Method(
        _ladder, regular=True, coordinates=tuple(name for name in COORDINATES if name != "mixed")
    ),
}
