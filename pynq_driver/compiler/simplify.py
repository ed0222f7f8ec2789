"""Removes operations: those that nothing needs, and additions that a multiplication can take."""

from collections import defaultdict

from hw.spec.core import Core
from hw.spec.isa import Op
from pynq_driver.compiler.blocks import Lowered, Operation
from pynq_driver.compiler.moduli import behaviour_of


def drop_unused(lowered: Lowered) -> None:
    operations = [operation for block in lowered.blocks for operation in block.operations]
    writers = defaultdict(list)
    for operation in operations:
        writers[operation.home].append(operation)
    unvisited = [operation for operation in operations if "d" not in operation.op.fields]
    unvisited += lowered.outputs
    needed = set()
    while unvisited:
        operation = unvisited.pop()
        if operation not in needed:
            needed.add(operation)
            unvisited += [*operation.operands, *writers[operation]]
    for block in lowered.blocks:
        block.operations = [operation for operation in block.operations if operation in needed]
        for operation in block.operations:
            operation.after = tuple(reader for reader in operation.after if reader in needed)


def fuse(lowered: Lowered, core: Core) -> None:
    """Turn a * b + c or a * b - c into one, if c does not hold the product up and ranges allow."""
    readers = defaultdict(list)
    for block in lowered.blocks:
        for operation in block.operations:
            for operand in operation.operands:
                readers[operand].append(operation)

    for block in lowered.blocks:
        ready: dict[Operation, int] = defaultdict(int)
        # These fix the order of a loop's reads and writes, which fusing would change.
        ordered = {reader for operation in block.operations for reader in operation.after}
        for operation in block.operations:
            if op := {Op.ADD: Op.MADD, Op.SUB: Op.MSUB}.get(operation.op):
                fused = behaviour_of(core, op, lowered.moduli[operation.modulus])
                swapped = [operation.operands[::-1]] if op is Op.MADD else []
                for product, addend in (operation.operands, *swapped):
                    if (
                        fused is not None
                        and product.op is Op.MUL
                        and product in block.operations
                        and not (product.variable or product in ordered)
                        and readers[product] == [operation]
                        and ready[addend] <= ready[product] - product.behaviour.latency
                        and _tolerated(operation, fused.bound, readers[operation])
                    ):
                        operation.op, operation.behaviour = op, fused
                        operation.operands = (*product.operands, addend)
                        break
            start = max((ready[operand] for operand in operation.operands), default=0)
            ready[operation] = start + operation.behaviour.latency


def _tolerated(value: Operation, bound: int, readers: list[Operation]) -> bool:
    """Whether a larger bound harms none of the value's readers."""
    if bound <= value.bound:
        return True
    return not value.variable and all(
        bound <= reader.behaviour.limit and value not in reader.operands[2:] for reader in readers
    )
