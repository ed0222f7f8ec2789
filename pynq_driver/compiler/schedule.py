"""Gives each operation its cycle, against the timing that the units declare."""

import random
from collections.abc import Iterator
from itertools import count

from hw.spec.core import Core, later, remaining
from hw.spec.isa import Control
from pynq_driver.compiler.blocks import Block, Operation
from pynq_driver.errors import InvalidProgram

_LOOP_ATTEMPTS = 48
"""Nearly all cycles are spent in loops, so their blocks get many orders tried."""


def schedule(blocks: list[Block], core: Core, contexts: int, attempts: int = 2) -> None:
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

    def __init__(self, block: Block, core: Core, contexts: int) -> None:
        self._block, self._contexts = block, contexts
        operations = block.operations
        try:
            self._lane = {each: core.lane(each.op) for each in operations}
            self._reservation = {
                each: core.reservation(each.op, each.behaviour, contexts) for each in operations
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
        self._block.cycles, cycles, reserved = min(tried, key=lambda result: result[0])
        for operation, cycle in cycles.items():
            operation.cycle = cycle
        return reserved

    def _attempt(
        self, urgency: dict[Operation, float], patient: bool
    ) -> tuple[int, dict[Operation, int], int]:
        awaits, earliest = dict(self._awaits), dict.fromkeys(self._awaits, 0)
        free = [operation for operation, number in awaits.items() if not number]
        cycles: dict[Operation, int] = {}
        now = reserved = 0

        def fits(operation: Operation, cycle: int) -> bool:
            clash = later(self._reservation[operation], cycle) & reserved
            return earliest[operation] <= cycle and not clash

        while free:
            free.sort(key=urgency.__getitem__, reverse=True)
            now = max(now, min(earliest[operation] for operation in free))
            # A bundle holds the lanes for every context, so it can pay to wait for the most urgent.
            if patient and cycles:
                soon = range(now, now + (self._contexts + 1) // 2)
                now = next((cycle for cycle in soon if fits(free[0], cycle)), now)
            now = next(cycle for cycle in count(now) if any(fits(each, cycle) for each in free))
            lanes = set()
            for operation in list(free):
                if self._lane[operation] in lanes or not fits(operation, now):
                    continue
                lanes.add(self._lane[operation])
                free.remove(operation)
                cycles[operation] = now
                reserved |= later(self._reservation[operation], now)
                for waiter, delay in self._waiters[operation]:
                    earliest[waiter] = max(earliest[waiter], now + delay)
                    awaits[waiter] -= 1
                    if not awaits[waiter]:
                        free.append(waiter)
            now += self._contexts
        landed = [cycle + operation.behaviour.latency for operation, cycle in cycles.items()]
        return max([now, self._contexts, *landed]), cycles, reserved
