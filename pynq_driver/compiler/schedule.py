"""Gives each operation its cycle, against the timing that the units declare."""

import random
from collections.abc import Iterator

from hw.spec.core import Core, later, remaining, wait_for
from hw.spec.isa import Control, Op
from pynq_driver.compiler.blocks import BasicBlock, Operation
from pynq_driver.errors import InvalidProgram

_LOOP_ATTEMPTS = 48
"""Nearly all cycles are spent in loops, so their blocks get many orders tried."""


def schedule(blocks: list[BasicBlock], core: Core, contexts: int, attempts: int = 2) -> None:
    depth, reserved = 0, {}
    for block in blocks:
        reserved[block] = _BlockScheduler(block, core, contexts).best(
            _LOOP_ATTEMPTS if depth else attempts
        )
        depth += (block.control is Control.LOOP) - (block.control is Control.AGAIN)

    # The later contexts still use the units while the next block starts.
    for block, following in zip(blocks, [*blocks[1:], None], strict=True):
        if following is None or block.control is Control.WAIT:
            needed = -1  # what follows starts at no known time
        else:
            needed = reserved[following] | (reserved[block.head] if block.head else 0)
        while remaining(reserved[block], block.cycles) & needed:
            block.cycles += 1


class _BlockScheduler:
    """List scheduling: the operation with the longest chain behind it goes first."""

    def __init__(self, block: BasicBlock, core: Core, contexts: int) -> None:
        self._block, self._contexts = block, contexts
        operations = block.operations
        try:
            self._reservations = {
                each: {
                    lane: core.reservation(each.op, each.behaviour, contexts, lane)
                    for lane in (core.lanes(each.op) if each.lane is None else (each.lane,))
                }
                for each in operations
            }
        except ValueError as error:
            raise InvalidProgram(str(error)) from None
        # For each operation, those that wait for it, and for how many cycles.
        self._waiters: dict[Operation, list[tuple[Operation, int]]] = {e: [] for e in operations}
        self._awaits = dict.fromkeys(operations, 0)
        for operation in operations:
            delays = [(operand, operand.behaviour.latency) for operand in operation.operands]
            for earlier, delay in delays + [(reader, 0) for reader in operation.after]:
                if earlier in self._waiters:
                    self._waiters[earlier].append((operation, delay))
                    self._awaits[operation] += 1
        self._chain: dict[Operation, int] = {}
        for operation in reversed(list(self._in_dependency_order())):
            chains = [delay + self._chain[waiter] for waiter, delay in self._waiters[operation]]
            self._chain[operation] = max([operation.behaviour.latency, *chains])

    def _in_dependency_order(self) -> Iterator[Operation]:
        awaits = dict(self._awaits)
        free = [operation for operation, number in awaits.items() if not number]
        for operation in free:
            yield operation
            for waiter, _ in self._waiters[operation]:
                awaits[waiter] -= 1
                if not awaits[waiter]:
                    free.append(waiter)

    def best(self, attempts: int) -> int:
        """Keep the shortest of some seeded attempts, and return all that it reserves."""
        draw = random.Random(0).random
        spread = max((each.behaviour.latency for each in self._chain), default=0) + self._contexts
        tried = []
        for attempt in range(attempts):
            noise = spread if attempt > 1 else 0
            urgency = {each: chain + noise * draw() for each, chain in self._chain.items()}
            tried.append(self._attempt(urgency, patient=attempt % 2 == 1))
        self._block.cycles, places, reserved = min(tried, key=lambda result: result[0])
        for operation, place in places.items():
            operation.cycle, operation.lane = place
        return reserved

    def _attempt(
        self, urgency: dict[Operation, float], patient: bool
    ) -> tuple[int, dict[Operation, tuple[int, int]], int]:
        awaits, earliest = dict(self._awaits), dict.fromkeys(self._awaits, 0)
        free = [operation for operation, number in awaits.items() if not number]
        places: dict[Operation, tuple[int, int]] = {}
        now = reserved = 0

        def open_lanes(operation: Operation, cycle: int) -> set[int]:
            if cycle < earliest[operation]:
                return set()
            ahead = remaining(reserved, cycle)
            return {
                lane for lane, uses in self._reservations[operation].items() if not uses & ahead
            }

        def first_fit(operation: Operation) -> int:
            start = max(now, earliest[operation])
            choices = self._reservations[operation].values()
            return start + min(wait_for(uses, remaining(reserved, start)) for uses in choices)

        while free:
            free.sort(key=urgency.__getitem__, reverse=True)
            now = max(now, min(earliest[operation] for operation in free))
            # A bundle holds the lanes for every context, so it can pay to wait for the most urgent.
            if patient and places:
                soon = range(now, now + (self._contexts + 1) // 2)
                now = next((cycle for cycle in soon if open_lanes(free[0], cycle)), now)
            now = min(map(first_fit, free))
            lanes: set[int] = set()
            for operation in list(free):
                if not (choices := open_lanes(operation, now) - lanes):
                    continue
                lanes.add(lane := min(choices))
                free.remove(operation)
                places[operation] = now, lane
                reserved |= later(self._reservations[operation][lane], now)
                for waiter, delay in self._waiters[operation]:
                    earliest[waiter] = max(earliest[waiter], now + delay)
                    awaits[waiter] -= 1
                    if not awaits[waiter]:
                        # Among equals, an inverter that has just been emptied is refilled first.
                        refills = operation.op is Op.TAKE and not delay
                        free.insert(0 if refills else len(free), waiter)
            now += self._contexts
        landed = [cycle + each.behaviour.latency for each, (cycle, _) in places.items()]
        return max([now, self._contexts, *landed]), places, reserved
