"""Puts in the waits that make assembly behave as if each line finished before the next."""

from collections.abc import Sequence

from hw.spec.core import Core, remaining, wait_for
from hw.spec.isa import Control, Op, Slot
from hw.spec.unit import Behaviour, Modulus
from pynq_driver.custom.drafts import Draft
from pynq_driver.engine.compiler.moduli import behaviour_of

CONDITION = -1
"""Stands among the registers for the flag that TEST sets."""


def signals(op: Op) -> bool:
    """Whether it starts work beside the other units, for TAKE to collect."""
    return not op.built_in and "d" not in op.fields


def behaviour_for(slot: Slot, core: Core, moduli: Sequence[Modulus]) -> Behaviour:
    """Give the timing of an operation that the core is known to have."""
    if slot.op.built_in:
        return core.built_in(slot.op)
    behaviour = behaviour_of(core, slot.op, moduli[slot.modulus])
    assert behaviour is not None
    return behaviour


def with_waits(drafts: Sequence[Draft], core: Core, moduli: Sequence[Modulus]) -> list[Draft]:
    """Nothing is in flight where control can go or come from elsewhere."""
    clock = _Clock(core, moduli)
    runs_on = _runs_past_control(drafts)
    busy = False
    for draft in drafts:
        if draft.labels:
            clock.drain()
            busy = runs_on
        if busy and _needs_idle_units(draft, core):
            clock.wait_before(draft)
            busy = False
        clock.issue(draft)
        busy = busy or _starts(draft) or (runs_on and draft.control is Control.CALL)
        busy &= draft.control is not Control.WAIT
        if draft.control is not Control.NEXT:
            clock.drain()
    return clock.issued


def _starts(draft: Draft) -> bool:
    return any(signals(slot.op) for slot in draft.slots)


def _runs_past_control(drafts: Sequence[Draft]) -> bool:
    """Whether a unit may be at work at a label, or after a call."""
    started = False
    for draft in drafts:
        if started and draft.labels:
            return True
        started = _starts(draft) or (
            started and all(slot.op is not Op.TAKE for slot in draft.slots)
        )
        if started and draft.control is not Control.NEXT:
            return True
    return False


def _needs_idle_units(draft: Draft, core: Core) -> bool:
    signalling = {op for unit in core.units if Op.TAKE in unit.ops for op in unit.ops}
    return draft.control is Control.STOP or any(slot.op in signalling for slot in draft.slots)


class _Clock:
    """Counts cycles from the last moment at which nothing was in flight."""

    def __init__(self, core: Core, moduli: Sequence[Modulus]) -> None:
        self._core, self._moduli = core, moduli
        self.issued: list[Draft] = []
        self._landings: dict[int, int] = {}
        self._now = self._settled = 0
        self._reserved = 0
        """Counted from now."""

    def issue(self, draft: Draft) -> None:
        timed = [(slot, behaviour_for(slot, self._core, self._moduli)) for slot in draft.slots]
        landings, reservation = self._landings, 0
        earliest = [self._now, landings.get(CONDITION, 0) * (draft.control is Control.BRANCH)]
        for slot, behaviour in timed:
            reservation |= self._core.reservation(slot.op, behaviour, 1)
            for name in slot.op.fields:
                # A read waits for the value, and a write must land after the one before it.
                ahead = behaviour.latency - 1 if name == "d" else 0
                earliest.append(landings.get(getattr(slot, name), 0) - ahead)
        cycle = max(earliest)
        cycle += wait_for(reservation, remaining(self._reserved, cycle - self._now))
        self._idle_until(cycle)
        self._reserved = remaining(self._reserved | reservation, 1 + draft.delay)
        for slot, behaviour in timed:
            landing = cycle + behaviour.latency
            self._settled = max(self._settled, landing, cycle + max(behaviour.occupies) + 1)
            if "d" in slot.op.fields or slot.op is Op.TEST:
                landings[CONDITION if slot.op is Op.TEST else slot.d] = landing
        self.issued.append(draft)
        self._now += 1 + draft.delay

    def drain(self) -> None:
        self._idle_until(self._settled)
        self._landings.clear()
        self._now = self._settled = self._reserved = 0

    def wait_before(self, draft: Draft) -> None:
        if draft.labels or self.issued[-1].control is not Control.NEXT:
            self.issue(Draft(draft.place, labels=draft.labels))
            draft.labels = []
        self.issued[-1].control = Control.WAIT
        self.drain()

    def _idle_until(self, cycle: int) -> None:
        if cycle > self._now:
            self.issued[-1].delay += cycle - self._now
            self._reserved = remaining(self._reserved, cycle - self._now)
            self._now = cycle
