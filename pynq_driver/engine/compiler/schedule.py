"""Gives each operation its cycle, against the timing that the units declare."""

import random
from collections.abc import Iterator, Mapping
from sys import maxsize
from typing import NamedTuple

from hw.spec.core import Core, later, remaining, wait_for
from hw.spec.isa import Control, Op
from pynq_driver.engine.compiler.blocks import BasicBlock, Lowered, MachineOp
from pynq_driver.engine.compiler.simplify import Fusion, fusions
from pynq_driver.errors import InvalidProgram

_PRODUCTS = (Op.MUL, Op.MADD, Op.MSUB)
_LOOP_ATTEMPTS = 48
"""Nearly all cycles are spent in loops, so their blocks get many orders tried."""
_REFINEMENTS = 120
"""For a loop over a group of jobs, small changes to the best order are tried after those."""


def schedule(lowered: Lowered, core: Core, contexts: int, attempts: int = 2) -> None:
    """Set each operation's cycle and lane, and each block's length."""
    blocks, depth, reserved = lowered.blocks, 0, {}
    # A group is bound by its lanes, and one job by its latencies, which `fuse` has weighed.
    possible = fusions(lowered, core) if contexts > 1 else {}
    for block in blocks:
        scheduler = _BlockScheduler(block, core, contexts, possible)
        reserved[block] = scheduler.best(_LOOP_ATTEMPTS if depth else attempts)
        depth += (block.control is Control.LOOP) - (block.control is Control.AGAIN)

    # The later contexts still use the units while the next block starts.
    for block, following in zip(blocks, [*blocks[1:], None], strict=True):
        # After a WAIT, what follows starts at no known time.
        needed = -1 if following is None or block.control is Control.WAIT else reserved[following]
        if block.drain:
            while remaining(reserved[block], block.cycles + block.drain) & needed:
                block.drain += 1
            continue
        needed |= reserved[block.head] if block.head else 0
        while remaining(reserved[block], block.cycles) & needed:
            block.cycles += 1


class _Attempt(NamedTuple):
    cycles: int
    """Until the next block, or the next turn, can start."""
    landed: int
    """Until every result has landed."""
    places: dict[MachineOp, tuple[int, int]]
    """Each operation's cycle and lane."""
    fused: list[Fusion]
    reserved: int
    urgency: dict[MachineOp, float]
    patient: bool


class _BlockScheduler:
    """List scheduling: the most urgent operation that can be issued goes first.

    For a group of jobs, a product takes in its sum if the addend has landed by then, and a loop
    of one block starts its next turn while results that it reads later are still in flight.
    """

    def __init__(
        self,
        block: BasicBlock,
        core: Core,
        contexts: int,
        possible: Mapping[MachineOp, list[Fusion]],
    ) -> None:
        self._block, self._contexts = block, contexts
        self._overlaps = contexts > 1 and block.head is block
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
        self._fusions = {
            fusion.product: fusion
            for total in operations
            for fusion in possible.get(total, ())
            if _same_uses(fusion, core, contexts, self._reservations[fusion.product])
        }
        # For each operation, those that wait for it, and for how many cycles.
        self._waiters: dict[MachineOp, list[tuple[MachineOp, int]]] = {e: [] for e in operations}
        self._awaits = dict.fromkeys(operations, 0)
        for operation in operations:
            delays = [(operand, operand.behaviour.latency) for operand in operation.operands]
            if operation.reach:
                delays[0] = delays[0][0], delays[0][1] + operation.reach
            for earlier, delay in delays + [(reader, 0) for reader in operation.after]:
                if earlier in self._waiters:
                    self._waiters[earlier].append((operation, delay))
                    self._awaits[operation] += 1
        self._chain: dict[MachineOp, int] = {}
        for operation in reversed(list(self._in_dependency_order())):
            chains = [delay + self._chain[waiter] for waiter, delay in self._waiters[operation]]
            self._chain[operation] = max([operation.behaviour.latency, *chains])

    def _in_dependency_order(self) -> Iterator[MachineOp]:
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
        best = self._search(attempts)
        block = self._block
        block.cycles = best.cycles
        block.drain = max(best.landed - best.cycles, self._contexts) * (best.landed > best.cycles)
        for operation, place in best.places.items():
            operation.cycle, operation.lane = place
        totals = {fusion.product: fusion.total for fusion in best.fused}
        for fusion in best.fused:
            fusion.apply()
            fusion.total.after += fusion.product.after
            block.operations.remove(fusion.product)
        for operation in block.operations:
            earlier = (totals.get(each, each) for each in operation.after)
            operation.after = tuple(each for each in earlier if each is not operation)
        return best.reserved

    def _search(self, attempts: int) -> _Attempt:
        operations, draw = self._block.operations, random.Random(0).random
        spread = max((each.behaviour.latency for each in self._chain), default=0) + self._contexts
        tried = []
        if self._overlaps:
            as_written = {each: -float(self._contexts * at) for at, each in enumerate(operations)}
            tried.append(self._attempt(as_written, patient=False))
        least = self._least_cycles() if self._overlaps else 0
        for attempt in range(attempts):
            if tried and tried[-1].cycles <= least:
                break
            # The operation with the longest chain behind it is the most urgent.
            noise = spread if attempt > 1 else 0
            urgency = {each: chain + noise * draw() for each, chain in self._chain.items()}
            tried.append(self._attempt(urgency, patient=attempt % 2 == 1))
        best = min(tried, key=lambda each: each.cycles)
        for _ in range(_REFINEMENTS if self._overlaps else 0):
            if best.cycles <= least:
                break
            urgency = {
                each: value + (draw() < 0.2) * (draw() - 0.5) * 4 * spread
                for each, value in best.urgency.items()
            }
            best = min(self._attempt(urgency, best.patient), best, key=lambda each: each.cycles)
        return best

    def _least_cycles(self) -> int:
        """What the products alone take, in each lane that has a multiplier."""
        products = [each for each in self._block.operations if each.op in _PRODUCTS]
        passes = sum(len(each.behaviour.occupies) for each in products)
        lanes = max((len(self._reservations[each]) for each in products), default=1)
        return self._contexts * passes // lanes

    def _attempt(self, urgency: dict[MachineOp, float], patient: bool) -> _Attempt:
        awaits, earliest = dict(self._awaits), dict.fromkeys(self._awaits, 0)
        free = [operation for operation, number in awaits.items() if not number]
        places: dict[MachineOp, tuple[int, int]] = {}
        lands: dict[MachineOp, int] = {}
        fused: list[Fusion] = []
        blocked = dict(earliest)
        now = reserved = 0

        def open_lanes(operation: MachineOp, cycle: int) -> set[int]:
            if cycle < earliest[operation]:
                return set()
            ahead = remaining(reserved, cycle)
            return {
                lane for lane, uses in self._reservations[operation].items() if not uses & ahead
            }

        def first_fit() -> int:
            soonest = maxsize
            for operation in free:
                if (start := max(now, earliest[operation], blocked[operation])) < soonest:
                    ahead, choices = remaining(reserved, start), self._reservations[operation]
                    # Reservations only grow, so a cycle that was taken need not be tried again.
                    waits = (wait_for(uses, ahead) for uses in choices.values())
                    blocked[operation] = start + min(waits)
                    soonest = min(soonest, blocked[operation])
            return soonest

        def place(operation: MachineOp, lane: int, fusion: Fusion | None) -> None:
            latency = (fusion or operation).behaviour.latency
            places[operation], lands[operation] = (now, lane), now + latency
            for waiter, delay in self._waiters[operation]:
                if fusion and waiter is fusion.total:
                    continue
                # A reader waits for the result, and a writer of its operand only for its issue.
                wait = delay and delay + latency - operation.behaviour.latency
                earliest[waiter] = max(earliest[waiter], now + wait)
                awaits[waiter] -= 1
                if not awaits[waiter]:
                    # Among equals, an inverter that has just been emptied is refilled first.
                    refills = operation.op is Op.TAKE and not delay
                    free.insert(0 if refills else len(free), waiter)

        def fusion_now(product: MachineOp) -> Fusion | None:
            if not (fusion := self._fusions.get(product)):
                return None
            on_product = sum(waiter is fusion.total for waiter, _ in self._waiters[product])
            ready = awaits[fusion.total] == on_product and earliest[fusion.total] <= now
            return fusion if ready else None

        while free:
            free.sort(key=urgency.__getitem__, reverse=True)
            now = max(now, min(earliest[operation] for operation in free))
            # A bundle holds the lanes for every context, so it can pay to wait for the most urgent.
            if patient and places:
                soon = range(now, now + (self._contexts + 1) // 2)
                now = next((cycle for cycle in soon if open_lanes(free[0], cycle)), now)
            now = first_fit()
            lanes: set[int] = set()
            for operation in list(free):
                if not (choices := open_lanes(operation, now) - lanes):
                    continue
                lanes.add(lane := min(choices))
                free.remove(operation)
                reserved |= later(self._reservations[operation][lane], now)
                place(operation, lane, fusion := fusion_now(operation))
                if fusion:
                    place(fusion.total, lane, fusion)
                    fused.append(fusion)
            now += self._contexts
        issued = max(now, self._contexts)
        cycles = landed = max([issued, *lands.values()])
        if self._overlaps:
            cycles = min(landed, self._turn(issued, places, lands, reserved))
        return _Attempt(cycles, landed, places, fused, reserved, urgency, patient)

    def _turn(
        self,
        issued: int,
        places: Mapping[MachineOp, tuple[int, int]],
        lands: Mapping[MachineOp, int],
        reserved: int,
    ) -> int:
        """The fewest cycles from one turn to the next, such that each variable lands in time."""
        first_read: dict[MachineOp, int] = {}
        # Operations are placed in the order of their cycles.
        for operation, (cycle, _) in places.items():
            for operand in operation.operands:
                first_read.setdefault(operand, cycle)
        waits = [lands[each] - first_read.get(each.home, 0) for each in places if each.variable]
        cycles = max(
            [issued, *waits, *(lands[each] for each in places if "d" not in each.op.fields)]
        )
        while (remaining(reserved, cycles) | remaining(reserved, 2 * cycles)) & reserved:
            cycles += 1
        return cycles


def _same_uses(fusion: Fusion, core: Core, contexts: int, of_product: Mapping[int, int]) -> bool:
    """Whether the fused operation can take the product's place, wherever that is."""
    return all(
        lane in core.lanes(fusion.op)
        and core.reservation(fusion.op, fusion.behaviour, contexts, lane) == uses
        for lane, uses in of_product.items()
    )
