"""What to show a unit in each cycle, and what its declaration promises in return."""

from dataclasses import dataclass, field

from hw.spec.core import Core, later, remaining, wait_for
from hw.spec.isa import Op
from hw.spec.jobs import ASYNC_LAG, MIN_WIPE_CYCLES
from hw.spec.unit import READ_CYCLES, Behaviour, Modulus, Unit


@dataclass(frozen=True)
class Case:
    op: Op
    operands: tuple[int, ...]

    def __str__(self) -> str:
        return f"{self.op.name}({', '.join(map(hex, self.operands))})"


@dataclass(frozen=True)
class Request:
    case: Case
    """What it belongs to. A TAKE belongs to the operation whose result it takes."""
    op: Op
    target: int


@dataclass
class Plan:
    """Cases as close together as the scheduler may put them. Cycles count at the unit's ports."""

    unit: Unit
    core: Core
    modulus: Modulus
    requests: dict[int, Request] = field(default_factory=dict)
    responses: dict[int, tuple[Request, int]] = field(default_factory=dict)
    busy: set[int] = field(default_factory=set)
    wiping: range = range(0)
    end: int = 1
    _next: int = 1
    _reserved: int = 0

    def __post_init__(self) -> None:
        self.setup = self.unit.setup(self.core, self.modulus)

    def behaviour(self, op: Op) -> Behaviour | None:
        return self.unit.behaviour(self.core, op, self.setup) if op in self.unit.ops else None

    def add(self, case: Case) -> int:
        """Issue a case, and return the result that the unit's Python reference gives."""
        behaviour = self.behaviour(case.op)
        if behaviour is None or behaviour.compute is None:
            raise ValueError(f"the {self.unit.role} has no {case.op.name} for this modulus")
        result = behaviour.compute(*case.operands)
        if behaviour.duration is None:
            self._issue(case, case.op, behaviour, result)
            return result
        if Op.TAKE not in self.unit.ops:
            raise ValueError(
                f"the {self.unit.role} signals the end of {case.op.name}, but has no TAKE"
            )
        if self.unit.ops - {Op.INVERT, Op.DIVIDE, Op.TAKE}:
            self._next = max(self._next, self.end)
        start = self._issue(case, case.op, behaviour, result)
        duration = behaviour.duration(*case.operands)
        self.busy.update(range(start + 1, start + 1 + duration))
        self._next = start + ASYNC_LAG + duration
        self._take(case, result)
        return result

    def interrupt(self, case: Case) -> None:
        """As a plan's first step: start a case and wipe. Nothing of it may come out afterwards."""
        self.requests[self._next] = Request(case, case.op, 0)
        self.wiping = range(self._next + 1, self._next + 1 + MIN_WIPE_CYCLES)
        self._next = self.end = self.wiping.stop + 1
        self._take(case, 0)

    def _take(self, case: Case, result: int) -> None:
        if behaviour := self.behaviour(Op.TAKE):
            self._issue(case, Op.TAKE, behaviour, result)

    def _issue(self, case: Case, op: Op, behaviour: Behaviour, result: int) -> int:
        uses = self.core.reservation(op, behaviour, 1, self.unit.lane)
        cycle = self._next + wait_for(uses, remaining(self._reserved, self._next))
        self._reserved |= later(uses, cycle)
        request = Request(case, op, (len(self.requests) + 1) % self.core.data_entries)
        self.requests[cycle] = request
        if "d" in op.fields:
            self.responses[cycle + behaviour.latency - READ_CYCLES] = request, result
        self._next = cycle + 1
        self.end = max(self.end, cycle + behaviour.latency)
        return cycle
