"""Finds a register that some path through a program reads before it has been given a value.

The core does not clear its registers between jobs, so such a read gives what an earlier job left.
The walk takes every branch both ways, and keeps the core's timing: a value counts once it lands.
"""

import heapq
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hw.spec import isa
from hw.spec.core import Core
from hw.spec.isa import Bundle, Control, Op, Slot
from pynq_driver.custom.timing import behaviour_for
from pynq_driver.engine.compiler import program as compiled
from pynq_driver.errors import InvalidProgram

_MOST_STEPS = 200_000


class UnsetRead(Exception):
    """The bundle at `address` reads `register` too soon, or with None a unit's result.

    `in_flight` says that a value is on its way there, and has not landed.
    """

    def __init__(self, address: int, register: int | None, in_flight: bool = False) -> None:
        self.address, self.register, self.in_flight = address, register, in_flight


def check_set_before_read(program: compiled.CompiledProgram, core: Core) -> None:
    """Raise `UnsetRead` if any path reads or outputs a register that has no value."""
    _Paths(program, core).returns(_Moment(0, (), ()), (1 << program.shape.inputs) - 1)


class _Moment(NamedTuple):
    """A bundle about to issue. Paths are joined where all of this is the same."""

    address: int
    turns: tuple[int, ...]
    """For each open loop, innermost first, the turns that are sure to follow this one."""
    in_flight: tuple[tuple[int, int], ...]
    """For each register's first value, the cycles until it lands and the register."""


class _Paths:
    """What is `set` is a mask: a bit for each register, each unit's result, and a busy unit."""

    def __init__(self, program: compiled.CompiledProgram, core: Core) -> None:
        self._program, self._core = program, core
        self._busy = 1 << core.registers + len(core.units)
        self._subroutines: dict[tuple[_Moment, int], dict[_Moment, int]] = {}
        self._steps = 0

    def returns(self, entry: _Moment, set_at_entry: int) -> dict[_Moment, int]:
        """Walk from an entry, and give what is set on every path to each of its RETURNs."""
        if (entry, set_at_entry) in self._subroutines:
            return self._subroutines[entry, set_at_entry]
        known, queue = {entry: set_at_entry}, [entry]
        returns: dict[_Moment, int] = {}
        while queue:
            moment = heapq.heappop(queue)
            bundle = self._program.bundles[moment.address]
            after, now_set = self._issue(bundle, moment, known[moment])
            if bundle.control is Control.RETURN:
                after = after._replace(address=0)
                returns[after] = returns.get(after, -1) & now_set
                continue
            for following, mask in self._routes(bundle, after, now_set):
                if (joined := known.get(following, -1) & mask) != known.get(following):
                    known[following] = joined
                    heapq.heappush(queue, following)
        self._subroutines[entry, set_at_entry] = returns
        return returns

    def _issue(self, bundle: Bundle, moment: _Moment, mask: int) -> tuple[_Moment, int]:
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise InvalidProgram(
                f"the program has too many paths to check in {_MOST_STEPS:,} steps"
            )
        flights = {register: left for left, register in moment.in_flight}
        for lane, slot in enumerate(bundle.slots):
            for register in _registers_read(slot, bundle.immediate):
                if not mask >> register & 1:
                    raise UnsetRead(moment.address, register, register in flights)
            if slot.op is Op.TAKE and not mask & self._result_bit(slot.op, lane):
                raise UnsetRead(moment.address, None)
        for lane, slot in enumerate(bundle.slots):
            mask |= self._start(slot, lane, mask, flights)

        cycles = 1 + bundle.delay
        # How long a WAIT holds may depend on the operands, so all may have landed by then.
        settles = bundle.control is Control.WAIT and mask & self._busy
        if settles or bundle.control is Control.STOP:
            cycles, mask = max(flights.values(), default=0), mask & ~self._busy
        mask |= sum(1 << register for register, left in flights.items() if left <= cycles)
        flying = sorted((left - cycles, each) for each, left in flights.items() if left > cycles)
        if bundle.control is Control.STOP:
            first, count = self._program.shape.first_output, self._program.shape.outputs
            for register in range(first, first + count):
                if not mask >> register & 1:
                    raise UnsetRead(moment.address, register)
        return moment._replace(in_flight=tuple(flying)), mask

    def _start(self, slot: Slot, lane: int, mask: int, flights: dict[int, int]) -> int:
        """Put an operation's result in flight, and give the bits that it sets at once."""
        behaviour, bits = behaviour_for(slot, self._core, self._program.moduli), 0
        latency = behaviour.latency
        if behaviour.duration or behaviour.replaces_result:
            bits = self._result_bit(slot.op, lane) | (self._busy if behaviour.duration else 0)
        if "d" in slot.op.fields and not mask >> slot.d & 1:
            flights[slot.d] = min(latency, flights.get(slot.d, latency))
        return bits

    def _result_bit(self, op: Op, lane: int) -> int:
        return 1 << self._core.registers + self._core.unit_index(op, lane)

    def _routes(self, bundle: Bundle, after: _Moment, mask: int) -> Iterator[tuple[_Moment, int]]:
        onward = after._replace(address=after.address + 1)
        target, turns = after._replace(address=bundle.argument), after.turns
        match bundle.control:
            case Control.STOP:
                pass
            case Control.JUMP:
                yield target, mask
            case Control.BRANCH:
                yield from ((onward, mask), (target, mask))
            case Control.CALL:
                for back, returned in self.returns(target, mask).items():
                    yield back._replace(address=onward.address), returned
            case Control.LOOP:
                yield onward._replace(turns=(bundle.argument, *turns)[: isa.STACK_DEPTH]), mask
            case Control.AGAIN if after.in_flight and any(turns[:1]):
                # The count matters only while a value is in flight: further turns give it time.
                yield target._replace(turns=(turns[0] - 1, *turns[1:])), mask
            case Control.AGAIN:
                yield onward._replace(turns=turns[1:]), mask
                yield target._replace(turns=(0, *turns[1:])), mask
            case _:
                yield onward, mask


def _registers_read(slot: Slot, immediate: int) -> Sequence[int]:
    if slot.op is Op.LOAD and not isa.LOAD_IMMEDIATE.unpack(immediate)["width"]:
        return ()
    return [getattr(slot, name) for name in slot.op.fields.lstrip("d")]
