"""Removes operations: those that nothing needs, and additions that a multiplication can take."""

from collections import defaultdict
from typing import NamedTuple

from hw.spec.core import Core
from hw.spec.isa import Op
from hw.spec.unit import Behaviour
from pynq_driver.engine.compiler.blocks import Lowered, MachineOp
from pynq_driver.engine.compiler.moduli import behaviour_of


def drop_unused(lowered: Lowered) -> None:
    """Remove the operations that no result or fault depends on."""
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


class Fusion(NamedTuple):
    """A product and the sum or difference that alone reads it, which one operation could do."""

    product: MachineOp
    total: MachineOp
    addend: MachineOp
    op: Op
    behaviour: Behaviour

    def apply(self) -> None:
        """The total takes the product's operands, so that nothing needs the product."""
        self.total.op, self.total.behaviour = self.op, self.behaviour
        self.total.operands = (*self.product.operands, self.addend)


def fusions(lowered: Lowered, core: Core) -> dict[MachineOp, list[Fusion]]:
    """For each sum or difference, the fusions that the core and the ranges allow."""
    readers = defaultdict(list)
    for block in lowered.blocks:
        for operation in block.operations:
            for operand in operation.operands:
                readers[operand].append(operation)

    found = defaultdict(list)
    for block in lowered.blocks:
        for total in block.operations:
            op = {Op.ADD: Op.MADD, Op.SUB: Op.MSUB}.get(total.op)
            if not (op and (fused := behaviour_of(core, op, lowered.moduli[total.modulus]))):
                continue
            swapped = [total.operands[::-1]] if op is Op.MADD else []
            for product, addend in (total.operands, *swapped):
                if (
                    product.op is Op.MUL
                    and product in block.operations
                    and not product.variable
                    and readers[product] == [total]
                    and _tolerated(total, fused.bound, readers[total])
                ):
                    found[total].append(Fusion(product, total, addend, op, fused))
    return found


def fuse(lowered: Lowered, core: Core) -> None:
    """Turn a * b + c or a * b - c into one, if c does not hold the product up."""
    possible = fusions(lowered, core)
    for block in lowered.blocks:
        ready: dict[MachineOp, int] = defaultdict(int)
        # These fix the order of a loop's reads and writes, which fusing would change.
        ordered = {reader for operation in block.operations for reader in operation.after}
        for operation in block.operations:
            for fusion in possible[operation]:
                start = ready[fusion.product] - fusion.product.behaviour.latency
                if fusion.product not in ordered and ready[fusion.addend] <= start:
                    fusion.apply()
                    break
            start = max((ready[operand] for operand in operation.operands), default=0)
            ready[operation] = start + operation.behaviour.latency


def _tolerated(value: MachineOp, bound: int, readers: list[MachineOp]) -> bool:
    """Whether a larger bound harms none of the value's readers."""
    if bound <= value.bound:
        return True
    return not value.variable and all(
        bound <= reader.behaviour.limit and value not in reader.operands[2:] for reader in readers
    )
