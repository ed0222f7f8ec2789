"""Follows a job's inputs along every path of a compiled program, to all that can change its cycles.

That is a BRANCH, or a unit whose time depends on its operands. A loop's count and a delay are
immediates, so no value can reach them, and the table takes the same time for each index.

The walk keeps the machine's own timing: a read before a result lands sees the old value. What it
cannot know, it takes every way: a branch, a loop's last turn, and how long a WAIT holds.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from enum import Enum, auto
from functools import reduce
from operator import or_
from typing import NamedTuple

from hw.spec import isa
from hw.spec.core import Core, remaining
from hw.spec.isa import Bundle, Control, Op, Slot
from hw.spec.jobs import ASYNC_LAG
from pynq_driver.engine.compiler.moduli import behaviour_of
from pynq_driver.engine.compiler.program import CompiledProgram
from pynq_driver.errors import InvalidProgram

MOST_STEPS = 100_000
"""Each way into a subroutine is walked by itself, so a short program can have billions."""


class Sink(Enum):
    """A way in which a value can change a program's timing."""

    BRANCH = auto()
    UNIT = auto()
    """One whose time depends on its operands."""
    UNDEFINED = auto()
    """Results that collide are mixed, targets and all, so any value may go anywhere."""


class Finding(NamedTuple):
    """A place where a secret may reach a sink."""

    address: int
    sink: Sink
    detail: str
    """The unit's role, or what is undefined."""
    inputs: tuple[int, ...]
    """The indices of those that may arrive here."""
    leftovers: bool
    """Whether what an earlier job left in a register or a unit may arrive here."""


def findings(program: CompiledProgram, core: Core) -> list[Finding]:
    """Find where a program's timing may depend on a secret.

    By address. With none, the program's cycles are the same for all inputs.
    """
    inputs = program.shape.inputs
    return [
        Finding(*where, tuple(i for i in range(inputs) if taint >> i & 1), bool(taint >> inputs))
        for where, taint in sorted(_Walk(program, core).run().items(), key=lambda item: item[0][0])
    ]


class _Point(NamedTuple):
    """A bundle about to issue. Paths are joined only where all of this is the same."""

    address: int
    returns: tuple[int, ...] = ()
    repeats: tuple[bool, ...] = ()
    """For each open loop, innermost first, whether it has more than one turn."""
    in_flight: tuple[tuple[int, int], ...] = ()
    """For each value on its way, the cycles until it lands and its place."""
    reserved: int = 0


class _Facts(NamedTuple):
    """The worst of all the paths to a point. A taint has a bit for each input, then leftovers."""

    held: tuple[int, ...]
    """The taint in each place: registers, units' results, condition, chaining value and keys."""
    in_flight: tuple[int, ...]
    busy: tuple[int, ...]
    """The most cycles until each unit is done."""

    def joined(self, other: "_Facts") -> "_Facts":
        return _Facts(
            tuple(map(or_, self.held, other.held)),
            tuple(map(or_, self.in_flight, other.in_flight)),
            tuple(map(max, self.busy, other.busy)),
        )


class _Effect(NamedTuple):
    """What one operation does, in places."""

    sources: tuple[int, ...]
    landings: tuple[tuple[int, int], ...]
    """For each place that it writes, the cycles until then and the place."""
    reservation: int
    unit: int | None = None
    busy: int = 0
    """For one that signals when it is done, the most cycles until then."""


_Flights = dict[tuple[int, int], int]


class _Walk:
    def __init__(self, program: CompiledProgram, core: Core) -> None:
        self._program, self._core = program, core
        self._condition = core.registers + len(core.units)
        self._chaining, self._key_slots = self._condition + 1, self._condition + 2
        self._effects: dict[int, list[_Effect]] = {}
        self._found: dict[tuple[int, Sink, str], int] = defaultdict(int)

    def run(self) -> dict[tuple[int, Sink, str], int]:
        core, shape = self._core, self._program.shape
        # Of all the places, a run begins by setting only its inputs and the condition.
        held = [1 << shape.inputs] * (self._key_slots + 1)
        held[self._condition] = 0
        for index in range(shape.inputs):
            held[index % core.registers] = 1 << index
        start = _Point(shape.entry)
        known = {start: _Facts(tuple(held), (), (0,) * len(core.units))}
        queue, queued, steps = [start], {start}, 0
        while queue:
            queued.remove(point := heapq.heappop(queue))
            for following, facts in self._step(point, known[point]):
                if (steps := steps + 1) > MOST_STEPS:
                    raise InvalidProgram(
                        f"the program has too many paths to check in {MOST_STEPS:,} steps"
                    )
                before = known.get(following)
                known[following] = before.joined(facts) if before else facts
                if known[following] != before and following not in queued:
                    queued.add(following)
                    heapq.heappush(queue, following)
        return self._found

    def _note(self, point: _Point, sink: Sink, detail: str, taint: int = 0) -> None:
        if taint or sink is Sink.UNDEFINED:
            self._found[point.address, sink, detail] |= taint

    def _step(self, point: _Point, facts: _Facts) -> Iterator[tuple[_Point, _Facts]]:
        bundle = self._program.bundles[point.address]
        flights, reserved, busy = self._issue(point, facts)
        cycles = self._program.shape.contexts + bundle.delay
        if bundle.control is Control.BRANCH:
            self._note(point, Sink.BRANCH, "", facts.held[self._condition])
        if bundle.control is Control.STOP and any(
            left > cycles and place < self._core.registers for left, place in flights
        ):
            self._note(point, Sink.UNDEFINED, "it stops with a result in flight")

        routes = list(self._routes(point, bundle))
        waits = bundle.control is Control.WAIT
        for passed in _lengths_of_wait(cycles, flights, reserved, busy) if waits else [cycles]:
            held, flying = _landed(facts.held, flights, passed)
            still_busy = [max(0, left - passed) for left in busy]
            if waits:
                # A unit whose start is still in flight is not yet seen to be busy.
                unseen = {place - self._core.registers for _, place in flying}
                still_busy = [left * (unit in unseen) for unit, left in enumerate(still_busy)]
            after = _Facts(held, tuple(flying.values()), tuple(still_busy))
            for route in routes:
                yield _Point(*route, tuple(flying), remaining(reserved, passed)), after

    def _issue(self, point: _Point, facts: _Facts) -> tuple[_Flights, int, list[int]]:
        flights = dict(zip(point.in_flight, facts.in_flight, strict=True))
        reserved, busy = point.reserved, list(facts.busy)
        for effect in self._effects_at(point.address):
            taint = reduce(or_, (facts.held[source] for source in effect.sources), 0)
            landings = dict.fromkeys(effect.landings, taint)
            if effect.reservation & reserved or landings.keys() & flights.keys():
                self._note(point, Sink.UNDEFINED, "it collides with another operation")
                continue
            reserved |= effect.reservation
            flights |= landings
            if effect.unit is None:
                continue
            unit = self._core.units[effect.unit]
            if busy[effect.unit]:
                self._note(point, Sink.UNDEFINED, f"the {unit.role} may still be busy")
            busy[effect.unit] = max(busy[effect.unit], effect.busy)
            if effect.busy and not unit.constant_time:
                self._note(point, Sink.UNIT, unit.role, taint)
        return flights, reserved, busy

    def _routes(
        self, point: _Point, bundle: Bundle
    ) -> Iterator[tuple[int, tuple[int, ...], tuple[bool, ...]]]:
        """Where control can go, with the two stacks. A full stack drops its oldest entry."""
        returns, repeats, onward = point.returns, point.repeats, point.address + 1
        routes = [(onward, returns, repeats)]
        match bundle.control:
            case Control.STOP:
                routes = []
            case Control.JUMP:
                routes = [(bundle.argument, returns, repeats)]
            case Control.BRANCH:
                routes.append((bundle.argument, returns, repeats))
            case Control.CALL:
                routes = [(bundle.argument, (onward, *returns)[: isa.STACK_DEPTH], repeats)]
            case Control.RETURN:
                routes = [(returns[0] if returns else -1, returns[1:], repeats)]
            case Control.LOOP:
                routes = [(onward, returns, (bundle.argument > 0, *repeats)[: isa.STACK_DEPTH])]
            case Control.AGAIN:
                routes = [(onward, returns, repeats[1:])]
                routes += [(bundle.argument, returns, repeats)] if any(repeats[:1]) else []
        for route in routes:
            if route[0] in range(len(self._program.bundles)):
                yield route
            else:
                self._note(point, Sink.UNDEFINED, "control leaves the program")

    def _effects_at(self, address: int) -> list[_Effect]:
        if address not in self._effects:
            bundle = self._program.bundles[address]
            self._effects[address] = [
                self._effect(lane, slot, bundle.immediate)
                for lane, slot in enumerate(bundle.slots)
                if slot.op is not Op.NOP
            ]
        return self._effects[address]

    def _effect(self, lane: int, slot: Slot, immediate: int) -> _Effect:
        core, op, contexts = self._core, slot.op, self._program.shape.contexts
        if op.built_in:
            behaviour = core.behaviour(op, ())
        else:
            behaviour = behaviour_of(core, op, self._program.moduli[slot.modulus], lane)
        assert behaviour is not None
        places = {name: getattr(slot, name) % core.registers for name in op.fields}
        written = {Op.TEST: self._condition, Op.CHAIN: self._chaining}.get(
            op, places.pop("d", None)
        )
        if op in (Op.COMPRESS, Op.KEY):
            places["held"] = self._key_slots if op is Op.KEY else self._chaining
        landings = () if written is None else ((behaviour.latency, written),)
        if op is Op.LOAD and not isa.LOAD_IMMEDIATE.unpack(immediate)["width"]:
            places.clear()
        reservation = core.reservation(op, behaviour, contexts, lane)
        effect = _Effect(tuple(places.values()), landings, reservation)
        if op.built_in:
            return effect
        unit = core.unit_index(op, lane)
        result = core.registers + unit
        if op is Op.TAKE:
            return effect._replace(unit=unit, sources=(result,))
        if behaviour.replaces_result:
            return effect._replace(unit=unit, landings=(*landings, (1, result)))
        if behaviour.duration is None:
            return effect._replace(unit=unit)
        busy = ASYNC_LAG + contexts * behaviour.worst_duration(op)
        return effect._replace(unit=unit, landings=((ASYNC_LAG, result),), busy=busy)


def _lengths_of_wait(cycles: int, flights: _Flights, reserved: int, busy: list[int]) -> range:
    """Once nothing is in flight or reserved, a longer wait leaves the same state."""
    longest, landed = cycles, max((left for left, _ in flights), default=0)
    while longest < max(busy, default=0) and (longest < landed or remaining(reserved, longest)):
        longest += 1
    return range(cycles, longest + 1)


def _landed(
    held: tuple[int, ...], flights: _Flights, cycles: int
) -> tuple[tuple[int, ...], _Flights]:
    places, flying = list(held), {}
    for (left, place), taint in sorted(flights.items()):
        if left <= cycles:
            places[place] = taint
        else:
            flying[left - cycles, place] = taint
    return tuple(places), flying
