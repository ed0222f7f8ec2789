"""The compiler's passes, in order."""

from collections import defaultdict
from dataclasses import replace

from hw.spec import isa
from hw.spec.core import Core
from hw.spec.isa import Bundle, Control, Slot
from hw.spec.jobs import RunShape
from pynq_driver.engine.compiler.allocate import allocate
from pynq_driver.engine.compiler.blocks import BasicBlock, Lowered, MachineOp
from pynq_driver.engine.compiler.lower import lower
from pynq_driver.engine.compiler.order import keep_order
from pynq_driver.engine.compiler.program import CompiledProgram
from pynq_driver.engine.compiler.routine import Routine
from pynq_driver.engine.compiler.schedule import schedule
from pynq_driver.engine.compiler.simplify import drop_unused, fuse
from pynq_driver.errors import InvalidProgram


def compile_afresh(routine: Routine, core: Core, contexts: int) -> CompiledProgram:
    """Run every pass. `cache.compile_routine` calls this for a program that it does not hold."""
    lowered = simplified(lower(routine, core, contexts=contexts), core)
    # Scheduling is the slow part, so what cannot fit in any order is refused before it.
    if (fewest := sum(len(b.operations) for b in lowered.blocks) // isa.LANES) > core.instructions:
        raise InvalidProgram(
            f"{routine.name} needs at least {fewest} instructions; "
            f"the {core.name} core holds {core.instructions}"
        )
    schedule(lowered, core, contexts)
    try:
        registers = allocate(lowered, core)
    except InvalidProgram:
        keep_order(lowered)
        schedule(lowered, core, contexts)
        registers = allocate(lowered, core)
    shape = RunShape(
        entry=0,
        contexts=contexts,
        secret=routine.secret,
        inputs=routine.inputs,
        outputs=routine.outputs,
        first_output=core.registers - routine.outputs,
        words=routine.words,
        keys=routine.keyed,
    )
    program = emit(lowered, registers, core, shape)
    check_fits(routine.name, program, core)
    return program


def simplified(lowered: Lowered, core: Core) -> Lowered:
    """Drop unused operations, and fuse those that the core can do as one."""
    drop_unused(lowered)
    fuse(lowered, core)
    drop_unused(lowered)
    return lowered


def emit(
    lowered: Lowered, registers: dict[MachineOp, int], core: Core, shape: RunShape
) -> CompiledProgram:
    """Turn scheduled blocks and their registers into bundles."""
    contexts = shape.contexts
    bundles: list[Bundle] = []
    segment_of, addresses, branches = {}, {}, {}
    for block in lowered.blocks:
        addresses[block] = len(bundles)
        for cycles, operations in _bundles_of(block):
            slots, immediate = [Slot()] * isa.LANES, 0
            for operation in operations:
                assert operation.lane is not None
                slots[operation.lane] = _slot(operation, registers)
                immediate |= operation.immediate or 0
                if operation.segment is not None:
                    segment_of[len(bundles)] = operation.segment
            bundles += padded(Bundle(tuple(slots), immediate, delay=cycles - contexts), contexts)
        argument = block.turns - 1 if block.control is Control.LOOP else 0
        argument = addresses[block.head] if block.head else argument
        bundles[-1] = replace(bundles[-1], control=block.control, argument=argument)
        if block.drain:
            bundles += padded(Bundle(delay=block.drain - contexts), contexts)
        if block.skips_to:
            branches[len(bundles) - 1] = block.skips_to
    if branches and contexts > 1:
        raise InvalidProgram("the routine branches, so its jobs cannot run side by side")
    for address, target in branches.items():
        bundles[address] = replace(bundles[address], argument=addresses[target])

    return CompiledProgram(
        shape, tuple(bundles), tuple(lowered.moduli), tuple(lowered.segments), segment_of
    )


def padded(bundle: Bundle, contexts: int = 1) -> list[Bundle]:
    """The bundle, with as many empty ones after it as its delay needs. The last takes control."""
    bundles = []
    while bundle.delay > isa.LONGEST_DELAY:
        delay = min(isa.LONGEST_DELAY, bundle.delay - contexts)
        bundles.append(Bundle(bundle.slots, bundle.immediate, delay=delay))
        rest = bundle.delay - delay - contexts
        bundle = Bundle(control=bundle.control, argument=bundle.argument, delay=rest)
    return [*bundles, bundle]


def _bundles_of(block: BasicBlock) -> list[tuple[int, list[MachineOp]]]:
    """The operations that share a cycle, each with the cycles until the next."""
    by_cycle: dict[int, list[MachineOp]] = defaultdict(list, {0: []})
    for operation in block.operations:
        by_cycle[operation.cycle].append(operation)
    starts = sorted(by_cycle)
    ends = [*starts[1:], block.cycles]
    return [(end - start, by_cycle[start]) for start, end in zip(starts, ends, strict=True)]


def _slot(operation: MachineOp, registers: dict[MachineOp, int]) -> Slot:
    fields = operation.op.fields
    values = [operation, *operation.operands] if "d" in fields else operation.operands
    # A constant's LOAD has no index to read.
    numbers = {name: registers[value.home] for name, value in zip(fields, values, strict=False)}
    return Slot(operation.op, modulus=operation.modulus, **numbers)


def check_fits(name: str, program: CompiledProgram, core: Core) -> None:
    """Raise `InvalidProgram` unless the core's memories and job window hold the program."""
    needs = (
        ("instructions", len(program.bundles), core.instructions),
        ("table entries", sum(len(each.values) for each in program.segments), core.table_entries),
        ("moduli", len(program.moduli), isa.MODULUS_SLOTS),
    )
    for what, needed, held in needs:
        if needed > held:
            raise InvalidProgram(f"{name} needs {needed} {what}; the {core.name} core holds {held}")
    if not program.shape.fits(core):
        raise InvalidProgram(f"{name}'s jobs do not fit the {core.name} core's job window")
