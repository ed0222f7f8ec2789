"""Keeps a program's meaning when some of its products land one cycle sooner than it expects."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from hw.spec.isa import Control, Op, Slot
from hw.spec.jobs import ASYNC_LAG
from hw.spec.units.multiplier import RingMultiplier
from pynq_driver.custom.drafts import Draft, Layout
from pynq_driver.custom.object_code import ObjectCode
from pynq_driver.custom.syntax import Token
from pynq_driver.custom.timing import CONDITION, behaviour_for, signals, with_waits
from pynq_driver.errors import InvalidProgram

_MOST_STATES = 100_000
_NOWHERE = Token("name", "", 0, 0)


def retimed(program: ObjectCode, late: set[int]) -> ObjectCode:
    """Give the program itself, unless it needs the extra cycle of the moduli in these slots."""
    if not late or not (sequential := _Sequential(program, late)).is_needed:
        return program
    core = program.core
    layout = Layout(with_waits(sequential.drafts(), core, program._code.moduli), core)
    code = replace(program._code, bundles=layout.bundles, segment_of=layout.segment_of)
    return replace(program, _code=code, labels=layout.labels)


class _Flight(NamedTuple):
    """A result on its way to a register."""

    cycles: int
    """Until it lands."""
    target: int
    origin: tuple[int, int]
    """The address and the lane of its operation."""
    spare: int
    """The register that holds it meanwhile, in the new program."""


class _State(NamedTuple):
    """A bundle about to issue."""

    returns: tuple[int, ...]
    address: int
    flights: tuple[_Flight, ...]


class _Sequential:
    """Rewrites a program so that it means the same if each bundle finishes before the next.

    Most programs already do. But one timed by hand may use a register while a result is still on
    its way there. Such a result goes to a spare register, and is copied where it used to land.
    That place may depend on the path, so a bundle is repeated for each state that reaches it.
    """

    def __init__(self, program: ObjectCode, late: set[int]) -> None:
        self._program, self._bundles, self._late = program, program._code.bundles, late
        shape, slots = program._code.shape, [s for each in self._bundles for s in each.slots]
        named = {getattr(slot, name) for slot in slots for name in slot.op.fields}
        outputs = range(shape.first_output, shape.first_output + shape.outputs)
        self._spares = set(range(shape.inputs, program.core.registers)) - {*named, *outputs}
        self._deferred: set[tuple[int, int]] | None = None
        self._has_side_work = any(signals(slot.op) for slot in slots)
        self._targets = {each.argument for each in self._bundles if each.control.takes_address}
        self._untimed: set[tuple[int, int]] = set()
        """The operations that may be in flight across a WAIT of unknown length."""
        states = self._states()
        self.is_needed = any(map(self._counts_on_the_cycle, states))
        self._deferred = {origin for state in states for origin in self._overtaken(state)}
        if self._deferred & self._untimed:
            raise not_migrated("what it reads depends on the length of a WAIT")

    def drafts(self) -> list[Draft]:
        """The new program, without its waits."""
        states = sorted(self._states())
        blocks = {state: list(self._block(state)) for state in states}

        def label(state: _State) -> Token:
            first = blocks[state][0]
            first.labels = first.labels or [replace(_NOWHERE, text=f"at {id(first)}")]
            return first.labels[0]

        for state, following in zip(states, [*states[1:], None], strict=True):
            onward, target = self._successors(state)
            blocks[state][-1].target = target and label(target)
            if onward not in (None, following):
                blocks[state].append(Draft(_NOWHERE, control=Control.JUMP, target=label(onward)))
        firsts = {state.address: blocks[state][0] for state in reversed(states)}
        for name, address in self._program.labels.items():
            if address in firsts:
                firsts[address].labels.append(replace(_NOWHERE, text=name))
        return [draft for state in states for draft in blocks[state]]

    def _states(self) -> set[_State]:
        unvisited, seen = [_State((), 0, ())], set()
        while unvisited:
            if (state := unvisited.pop()) not in seen:
                seen.add(state)
                unvisited += filter(None, self._successors(state))
            if len(seen) > _MOST_STATES:
                raise not_migrated("it has too many paths")
        return seen

    def _counts_on_the_cycle(self, state: _State) -> bool:
        """Whether a product that lands a cycle sooner is seen here, or meets another result."""
        flights = self._issued(state)
        late = [each for each in flights if self._is_late(self._slot_at(each.origin))]
        others = [each for each in flights if each not in late]
        return any(each.cycles == 1 and each.target in self._reads(state) for each in late) or any(
            one.cycles - 1 == other.cycles
            and (one.target == other.target or one.origin[1] == other.origin[1])
            for one, other in product(late, others)
        )

    def _slot_at(self, origin: tuple[int, int]) -> Slot:
        return self._bundles[origin[0]].slots[origin[1]]

    def _reads(self, state: _State) -> set[int]:
        slots = self._bundles[state.address].slots
        return {getattr(each, name) for each in slots for name in each.op.fields.strip("d")}

    def _overtaken(self, state: _State) -> Iterator[tuple[int, int]]:
        """The operations whose register this bundle reads or writes before they have landed."""
        bundle, reads = self._bundles[state.address], self._reads(state)
        flights = self._issued(state)
        for flight in flights:
            is_read = flight.target in reads and flight in state.flights
            is_tested = flight.target == CONDITION and bundle.control is Control.BRANCH
            if is_read or is_tested or sum(each.target == flight.target for each in flights) > 1:
                yield flight.origin

    def _issued(self, state: _State) -> list[_Flight]:
        """What is in flight once a bundle has issued. At first that is all, later the deferred."""
        flights = [each for each in state.flights if each.cycles > 0]
        for lane, slot in enumerate(self._bundles[state.address].slots):
            origin, spare = (state.address, lane), 0
            if "d" not in slot.op.fields and slot.op is not Op.TEST:
                continue
            if self._deferred is not None:
                if origin not in self._deferred:
                    continue
                if not (free := self._spares - {each.spare for each in flights}):
                    raise not_migrated("it leaves too few registers unused")
                spare = min(free)
            target = CONDITION if slot.op is Op.TEST else slot.d
            flights.append(_Flight(self._old_latency(slot), target, origin, spare))
        return flights

    def _old_latency(self, slot: Slot) -> int:
        behaviour = behaviour_for(slot, self._program.core, self._program._code.moduli)
        return behaviour.latency + self._is_late(slot)

    def _is_late(self, slot: Slot) -> bool:
        return slot.op in RingMultiplier.ops and slot.modulus in self._late

    @property
    def _inlines_calls(self) -> bool:
        return self._deferred != set()

    def _successors(self, state: _State) -> tuple[_State | None, _State | None]:
        """The states after a bundle: if it goes on to the next, and if it jumps."""
        bundle, flights = self._bundles[state.address], sorted(self._issued(state))
        cycles = 1 + bundle.delay
        if bundle.control is Control.WAIT and self._has_side_work:
            if self._least_wait(state.address) > max((each.cycles for each in flights), default=0):
                cycles = max([cycles, *(each.cycles for each in flights)])
            else:
                self._untimed |= {each.origin for each in flights if each.cycles > cycles}
        later = tuple(each._replace(cycles=max(0, each.cycles - cycles)) for each in flights)
        onward = _State(state.returns, state.address + 1, later)
        target = onward._replace(address=bundle.argument)
        match bundle.control:
            case Control.CALL if self._inlines_calls:
                return target._replace(returns=(*state.returns, onward.address)), None
            case Control.RETURN if self._inlines_calls:
                return _State(state.returns[:-1], state.returns[-1], later), None
            case Control.STOP | Control.RETURN:
                return None, None
            case Control.JUMP:
                return None, target
        return onward, target if bundle.control.takes_address else None

    def _least_wait(self, address: int) -> int:
        """How long a WAIT here lasts at least, for an inversion begun just before it."""
        core, elapsed = self._program.core, 1 + self._bundles[address].delay
        while core.constant_time:
            for slot in self._bundles[address].slots:
                if signals(slot.op):
                    behaviour = behaviour_for(slot, core, self._program._code.moduli)
                    is_seen = elapsed >= ASYNC_LAG
                    return behaviour.worst_duration(slot.op) - elapsed if is_seen else 0
            before = self._bundles[address - 1]
            if address in (0, *self._targets) or before.control is not Control.NEXT:
                break
            address, elapsed = address - 1, elapsed + 1 + before.delay
        return 0

    def _block(self, state: _State) -> Iterator[Draft]:
        """The copies of what has just landed, and then the bundle itself."""
        bundle = self._bundles[state.address]
        yield from (_copy(each) for each in state.flights if not each.cycles)
        slots, flights = list(bundle.slots), self._issued(state)
        for flight in flights:
            if flight not in state.flights:
                slot = slots[flight.origin[1]]
                moved = Slot(Op.MOVE, a=slot.c) if slot.op is Op.TEST else slot
                slots[flight.origin[1]] = replace(moved, d=flight.spare)
        control = bundle.control
        if self._inlines_calls and control in (Control.CALL, Control.RETURN):
            control = Control.NEXT
        draft = Draft(
            _NOWHERE,
            [slot for slot in slots if slot.op is not Op.NOP],
            bundle.immediate,
            self._program._code.segment_of.get(state.address),
            control,
            bundle.argument if control is Control.LOOP else 0,
            delay=bundle.delay,
        )
        if control is Control.STOP and flights:
            yield replace(draft, control=Control.NEXT)
            yield from map(_copy, sorted(flights))
            draft = Draft(_NOWHERE, control=control)
        yield draft


def _copy(flight: _Flight) -> Draft:
    if flight.target == CONDITION:
        return Draft(_NOWHERE, [Slot(Op.TEST, c=flight.spare)])
    return Draft(_NOWHERE, [Slot(Op.MOVE, flight.target, flight.spare)])


def not_migrated(cause: str) -> InvalidProgram:
    """Make the error for a file that today's hardware cannot run as it is written."""
    return InvalidProgram(
        f"this program file of version 1 cannot be converted, since {cause}: "
        "assemble its source again"
    )
