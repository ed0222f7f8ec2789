"""Where a compiled program's cycles go. This needs no run: no branch counts as taken.

It is exact on a constant-time core. A unit whose time depends on its operands counts at its worst.
"""

from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from hw.spec.core import Core
from hw.spec.isa import Control, Op
from hw.spec.jobs import ASYNC_LAG
from pynq_driver.engine.compiler.moduli import behaviour_of
from pynq_driver.engine.compiler.packed import PackedBundles
from pynq_driver.engine.compiler.program import CompiledProgram


class Timeline(NamedTuple):
    """One group of jobs, from the program's first bundle to its last."""

    cycles: int
    issuing: int
    waiting_for_results: int
    """Idle cycles that the schedule leaves for results in flight."""
    waiting_for_units: int
    """Cycles held at WAIT."""
    busy: dict[str, int]
    """For each unit, the cycles in which it could start nothing else."""


def running_cycles(program: CompiledProgram, core: Core, jobs: int) -> int:
    """The cycles of its timeline. A program from the cache brings them along."""
    if isinstance(program.bundles, PackedBundles):
        return program.bundles.cycles[jobs - 1]
    return timeline(program, core, jobs).cycles


@lru_cache(maxsize=256)
def timeline(program: CompiledProgram, core: Core, jobs: int) -> Timeline:
    """Follow a program's bundles, and count where the cycles of one group of jobs go."""
    contexts = program.shape.contexts
    busy = Counter(dict.fromkeys((unit.role for unit in core.units), 0))
    uses = [_uses(program, core, address, jobs) for address in range(len(program.bundles))]
    turns: list[int] = []
    now = address = issued = held = units_free = 0
    while True:
        bundle = program.bundles[address]
        for role, cycles, runs_on in uses[address]:
            busy[role] += cycles
            if runs_on:
                units_free = max(units_free, now + ASYNC_LAG + cycles)
        now += contexts + bundle.delay
        issued += jobs
        address += 1
        if bundle.control is Control.STOP:
            return Timeline(now, issued, now - issued - held, held, dict(busy))
        if bundle.control is Control.WAIT and units_free > now:
            held, now = held + units_free - now, units_free
        elif bundle.control is Control.LOOP:
            turns.append(bundle.argument)
        elif bundle.control is Control.AGAIN and (turn := turns.pop()):
            turns.append(turn - 1)
            address = bundle.argument


def _uses(
    program: CompiledProgram, core: Core, address: int, jobs: int
) -> list[tuple[str, int, bool]]:
    """Each unit that a bundle starts, its cycles for the group, and whether WAIT waits for it."""
    uses, bundle = [], program.bundles[address]
    for lane, slot in enumerate(bundle.slots):
        if slot.op is Op.COMPRESS:
            uses.append((core.hash_unit.role, len(core.built_in(slot.op).occupies), False))
        if slot.op.built_in or slot.op is Op.TAKE:
            continue
        behaviour = behaviour_of(core, slot.op, program.moduli[slot.modulus])
        assert behaviour is not None
        signals = behaviour.duration is not None
        cycles = behaviour.worst_duration(slot.op) if signals else len(behaviour.occupies)
        role = core.units[core.unit_index(slot.op, lane)].role
        starts = 1 if core.starts_alone(slot.op, lane, bundle.immediate) else jobs
        uses.append((role, starts * cycles, signals))
    return uses
