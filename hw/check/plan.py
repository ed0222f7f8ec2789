"""What to show a unit in each cycle, and what its declaration promises in return."""

from dataclasses import dataclass, field
from typing import NamedTuple

from hw.spec.core import Core, later, remaining, wait_for
from hw.spec.errors import DesignError
from hw.spec.isa import Op
from hw.spec.jobs import ASYNC_LAG, MIN_WIPE_CYCLES
from hw.spec.unit import READ_CYCLES, SETUP_ENTRY_WORDS, Behaviour, Modulus, Setup, Unit

FIRST_SLOT = 2
"""Idle cycles show slot 0, so a unit that does not keep its own is caught."""


def shown(value: int) -> str:
    """A number for a message: in decimal while it is short, as waveform plots have it."""
    return str(int(value)) if abs(value) < 10**6 else hex(value)


@dataclass(frozen=True)
class Case:
    """One operation, with its operands."""

    op: Op
    operands: tuple[int, ...]

    def __str__(self) -> str:
        return f"{self.op.name}({', '.join(map(shown, self.operands))})"


@dataclass(frozen=True)
class Request:
    """A case, as it is put to the unit."""

    case: Case
    """What it belongs to. A TAKE belongs to the operation whose result it takes."""
    op: Op
    target: int
    slot: int
    modulus: Modulus


class SetupWord(NamedTuple):
    """One write of the bus to a unit's setup."""

    slot: int
    entry: int
    word: int
    data: int


@dataclass
class Plan:
    """Cases as close together as the scheduler may put them. Cycles count at the unit's ports."""

    unit: Unit
    core: Core
    modulus: Modulus
    """That of the cases that are added next."""
    setup_words: dict[int, SetupWord] = field(default_factory=dict)
    requests: dict[int, Request] = field(default_factory=dict)
    responses: dict[int, tuple[Request, int]] = field(default_factory=dict)
    busy: set[int] = field(default_factory=set)
    wipes: list[range] = field(default_factory=list)
    end: int = 1
    _next: int = 1
    _reserved: int = 0

    def __post_init__(self) -> None:
        self._slots: dict[int, tuple[Modulus, Setup]] = {}
        self._stored: dict[tuple[int, int, int], int] = {}
        self.load(FIRST_SLOT, self.modulus)
        self.use(FIRST_SLOT)

    def load(self, slot: int, modulus: Modulus) -> None:
        """Write a modulus's setup to a slot, once all that was issued has ended."""
        setup, cycle = self.unit.setup(self.core, modulus), self.end
        self._slots[slot] = modulus, setup
        for entry, value in enumerate(setup):
            for word in range(SETUP_ENTRY_WORDS):
                data = value >> 32 * word & 0xFFFF_FFFF
                # Each cycle is slow here, so a word that would not change is left out.
                if data != self._stored.get((slot, entry, word), 0):
                    self._stored[slot, entry, word] = data
                    self.setup_words[cycle] = SetupWord(slot, entry, word, data)
                    cycle += 1
        self._next = self.end = cycle + READ_CYCLES

    def use(self, slot: int) -> None:
        """Issue the following cases on the modulus in this slot."""
        self._slot = slot
        self.modulus, self.setup = self._slots[slot]

    def is_wiping(self, cycle: int) -> bool:
        """Whether `wipe` is high in this cycle."""
        return any(cycle in wipe for wipe in self.wipes)

    def behaviour(self, op: Op) -> Behaviour | None:
        return self.unit.behaviour(self.core, op, self.setup) if op in self.unit.ops else None

    def add(self, case: Case) -> int:
        """Issue a case, and return the result that the unit's Python reference gives."""
        behaviour = self.behaviour(case.op)
        if behaviour is None or behaviour.compute is None:
            raise DesignError(f"the {self.unit.role} has no {case.op.name} for this modulus")
        result = behaviour.compute(*case.operands)
        if behaviour.duration is None:
            self._issue(case, case.op, behaviour, result)
            return result
        if Op.TAKE not in self.unit.ops:
            raise DesignError(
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
        """Start a case and wipe at once. Nothing of it may come out afterwards."""
        self.requests[self.end] = Request(case, case.op, 0, self._slot, self.modulus)
        self.wipe(self.end + 1)
        self._take(case, 0)

    def wipe(self, cycle: int) -> None:
        """Raise `wipe` from this cycle on, for as briefly as the processor may."""
        self.wipes.append(range(cycle, cycle + MIN_WIPE_CYCLES))
        self._next = self.end = cycle + MIN_WIPE_CYCLES + 1

    def _take(self, case: Case, result: int) -> None:
        if behaviour := self.behaviour(Op.TAKE):
            self._issue(case, Op.TAKE, behaviour, result)

    def _issue(self, case: Case, op: Op, behaviour: Behaviour, result: int) -> int:
        uses = self.core.reservation(op, behaviour, 1, self.unit.lane)
        cycle = self._next + wait_for(uses, remaining(self._reserved, self._next))
        self._reserved |= later(uses, cycle)
        target = (len(self.requests) + 1) % self.core.data_entries
        request = Request(case, op, target, self._slot, self.modulus)
        self.requests[cycle] = request
        if "d" in op.fields:
            self.responses[cycle + behaviour.latency - READ_CYCLES] = request, result
        self._next = cycle + 1
        self.end = max(self.end, cycle + behaviour.latency)
        return cycle
