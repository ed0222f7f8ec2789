"""Holds operations to the order of their source, which keeps few values alive at once."""

import heapq

from pynq_driver.engine.compiler.blocks import BasicBlock, Lowered, MachineOp


def keep_order(lowered: Lowered) -> None:
    """Make each block's operations keep their written order, which needs the fewest registers."""
    for block in lowered.blocks:
        _chain(block)


def _chain(block: BasicBlock) -> None:
    """Chain the operations in their order, except where a write must wait for a later read."""
    position = {operation: index for index, operation in enumerate(block.operations)}
    awaited = {each: {*each.operands, *each.after} & position.keys() for each in position}
    waiters: dict[MachineOp, list[MachineOp]] = {each: [] for each in position}
    for operation, earlier_ones in awaited.items():
        for earlier in earlier_ones:
            waiters[earlier].append(operation)
    free = [index for operation, index in position.items() if not awaited[operation]]
    previous: tuple[MachineOp, ...] = ()
    while free:
        operation = block.operations[heapq.heappop(free)]
        operation.after, previous = operation.after + previous, (operation,)
        for waiter in waiters[operation]:
            awaited[waiter].remove(operation)
            if not awaited[waiter]:
                heapq.heappush(free, position[waiter])
