"""Compiles a routine once, to work in place on registers that are named later."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

from hw.spec.core import Core
from hw.spec.isa import Bundle, Slot
from hw.spec.jobs import RunShape
from pynq_driver.engine.compiler.allocate import lifetimes
from pynq_driver.engine.compiler.blocks import Lowered, MachineOp
from pynq_driver.engine.compiler.compile import emit, simplified
from pynq_driver.engine.compiler.lower import lower
from pynq_driver.engine.compiler.order import keep_order
from pynq_driver.engine.compiler.program import CompiledProgram
from pynq_driver.engine.compiler.routine import Routine
from pynq_driver.engine.compiler.schedule import schedule

_ATTEMPTS = 12


@dataclass(frozen=True, eq=False)
class Subroutine:
    """Compiled code that a linked program calls.

    Its first registers are its parameters, and `scratch` more follow.
    """

    program: CompiledProgram
    scratch: int


@lru_cache(maxsize=512)
def compile_subroutine(
    routine: Routine, targets: tuple[int, ...], core: Core, frugal: bool
) -> Subroutine:
    """Compile a formula to be called from a linked program.

    Each result replaces the parameter that `targets` names. Elements stay in the core's form.

    A `frugal` one keeps the order of its source, which costs cycles and saves registers.
    """
    lowered = simplified(lower(routine, core, targets), core)
    if frugal:
        keep_order(lowered)
    schedule(lowered, core, 1, attempts=1 if frugal else _ATTEMPTS)
    registers = _allocate_around_parameters(lowered)
    shape = RunShape(0, 1, 0, 0, 0, 0, routine.words)
    return Subroutine(
        emit(lowered, registers, core, shape), max(registers.values()) + 1 - routine.inputs
    )


@lru_cache(maxsize=1024)
def bind(subroutine: Subroutine, registers: tuple[int, ...]) -> CompiledProgram:
    """The same program on these registers: its parameters', then its scratch."""

    def renamed(slot: Slot) -> Slot:
        return replace(slot, **{name: registers[getattr(slot, name)] for name in slot.op.fields})

    def bound(bundle: Bundle) -> Bundle:
        return replace(bundle, slots=tuple(map(renamed, bundle.slots)))

    return replace(subroutine.program, bundles=tuple(map(bound, subroutine.program.bundles)))


def _allocate_around_parameters(lowered: Lowered) -> dict[MachineOp, int]:
    """A target's register also serves others, from its last read until its result is written."""
    spans = lifetimes(lowered)
    registers = {parameter: number for number, parameter in enumerate(lowered.inputs)}
    taken = [_reserved(parameter, lowered) for parameter in lowered.inputs]
    for value, (start, end) in sorted(spans.items(), key=lambda item: item[1][0]):
        if value in registers:
            continue
        free = (
            number
            for number, others in enumerate(taken)
            if all(end <= first or last <= start for first, last in others)
        )
        registers[value] = next(free, len(taken))
        if registers[value] == len(taken):
            taken.append([])
        taken[registers[value]].append((start, end))
    return registers


def _reserved(parameter: MachineOp, lowered: Lowered) -> list[tuple[float, float]]:
    last_read, written, now = -1, None, 0
    for block in lowered.blocks:
        for operation in block.operations:
            if parameter in operation.operands:
                # A loop reads it again in its next turn.
                last_read = max(last_read, now + (block.cycles if block.head else operation.cycle))
            if operation.variable is parameter:
                written = now + operation.cycle
        now += block.cycles
    return [(-1, math.inf)] if written is None else [(-1, last_read), (written, math.inf)]
