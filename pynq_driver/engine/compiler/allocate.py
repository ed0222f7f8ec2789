"""Gives each scheduled value a register."""

import heapq

from hw.spec.core import Core
from pynq_driver.engine.compiler.blocks import Lowered, MachineOp
from pynq_driver.errors import InvalidProgram


def allocate(lowered: Lowered, core: Core) -> dict[MachineOp, int]:
    """Inputs arrive in the first registers, and outputs leave from the last."""
    scratch = core.registers - len(lowered.outputs)
    registers = {output: scratch + index for index, output in enumerate(lowered.outputs)}
    free = list(range(scratch))
    in_use: list[tuple[int, int]] = []
    for value, (start, end) in sorted(lifetimes(lowered).items(), key=lambda item: item[1][0]):
        if value in registers:
            continue
        while in_use and in_use[0][0] <= start:
            heapq.heappush(free, heapq.heappop(in_use)[1])
        if not free:
            raise InvalidProgram(
                f"the program needs more than the {core.name} core's {core.registers} registers"
            )
        registers[value] = heapq.heappop(free)
        heapq.heappush(in_use, (end, registers[value]))
    return registers


def lifetimes(lowered: Lowered) -> dict[MachineOp, list[int]]:
    """Find when each value needs its register.

    From the issue of a value's first write to its last read, with each block counted once.
    """
    spans = {value: [-1, 0] for value in lowered.inputs}
    starts, now = {}, 0
    for block in lowered.blocks:
        starts[block] = now
        for operation in sorted(block.operations, key=lambda each: each.cycle):
            issue = now + operation.cycle
            for operand in operation.operands:
                lifetime = spans[operand.home]
                lifetime[1] = max(lifetime[1], issue + operation.reach)
            if "d" in operation.op.fields:
                lifetime = spans.setdefault(operation.home, [issue, issue])
                lifetime[1] = max(lifetime[1], issue + operation.behaviour.latency)
        now += block.cycles + block.drain
        if block.head:
            # What comes into a loop from outside is needed again in its next turn.
            for lifetime in spans.values():
                if lifetime[0] < starts[block.head] <= lifetime[1]:
                    lifetime[1] = max(lifetime[1], now)
    return spans
