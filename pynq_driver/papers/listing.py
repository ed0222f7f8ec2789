"""An assembler, for the papers' programs that branch or whose every cycle is laid out."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

from hw.spec import isa
from hw.spec.core import Core
from hw.spec.isa import Bundle, Control, Op, Slot
from hw.spec.jobs import RunShape
from hw.spec.unit import Modulus
from pynq_driver.crypto.curves.checks import Point
from pynq_driver.crypto.formulas.faults import point_of
from pynq_driver.engine.compiler.compile import check_fits, padded
from pynq_driver.engine.compiler.lower import load_format
from pynq_driver.engine.compiler.moduli import setups_for
from pynq_driver.engine.compiler.program import CompiledProgram, Segment
from pynq_driver.engine.supervisor import Executable, Supervisor
from pynq_driver.errors import InvalidArgument, InvalidProgram


@dataclass(frozen=True)
class WrittenStep:
    """One operation of a hand-written program."""

    slot: Slot
    immediate: int = 0
    after: Op | None = None
    """For TAKE, the operation whose lane it shares."""


def step(op: Op, *registers: int, immediate: int = 0) -> WrittenStep:
    """An operation on registers, named in the order of `op.fields`."""
    return WrittenStep(Slot(op, **dict(zip(op.fields, registers, strict=True))), immediate)


def bit(target: int, source: int, offset: int = 0) -> WrittenStep:
    """Bit `offset + turn` of a register."""
    immediate = isa.DIGIT_IMMEDIATE.pack(offset=offset, step=1, width=1)
    return step(Op.BITS, target, source, immediate=immediate)


class HandWritten:
    """A program for one job in one field, written from top to bottom."""

    def __init__(self, core: Core, modulus: Modulus, *, written_for: Core) -> None:
        # Unlike a compiled program, it relies on the ranges and timing of particular units.
        for unit in written_for.units:
            if not any(isinstance(each, type(unit)) for each in core.units):
                raise InvalidProgram(
                    f"the kP of {written_for.name} needs a {type(unit).__name__}: "
                    "a core with other units takes scalar_method=None"
                )
        self._core, self._modulus, self._setups = core, modulus, setups_for(core, modulus)
        self._size, self._words = load_format(core.words, core)
        self._bundles: list[Bundle] = []
        self._labels: dict[str, int] = {}
        self._targets: dict[int, str] = {}
        self._constants: list[int] = []

    def label(self, name: str) -> None:
        self._labels[name] = len(self._bundles)

    def at_cycles(self, cycles: int, steps: Iterable[tuple[int, WrittenStep]]) -> None:
        """Issue each step in its cycle. What follows starts after `cycles`, landed or not."""
        by_cycle: dict[int, list[WrittenStep]] = defaultdict(list, {0: []})
        for cycle, each in steps:
            by_cycle[cycle].append(each)
        starts = sorted(by_cycle)
        for start, end in zip(starts, [*starts[1:], cycles], strict=True):
            lanes = {self._lane(each): each.slot for each in by_cycle[start]}
            assert len(lanes) == len(by_cycle[start]), f"two steps share a lane in cycle {start}"
            slots = tuple(lanes.get(lane, Slot()) for lane in range(isa.LANES))
            immediate = sum(each.immediate for each in by_cycle[start])
            self._bundles += padded(Bundle(slots, immediate, delay=end - start - 1), 1)

    def _lane(self, each: WrittenStep) -> int:
        return self._core.lane(each.after or each.slot.op)

    def idle(self, cycles: int) -> None:
        self.at_cycles(cycles, ())

    def finish(self, each: WrittenStep) -> None:
        """Issue a step, and wait until it has landed."""
        behaviour = self._core.behaviour(each.slot.op, self._setups, self._lane(each))
        assert behaviour is not None
        self.at_cycles(behaviour.latency, [(0, each)])

    def do(self, op: Op, *registers: int) -> None:
        self.finish(step(op, *registers))

    def wait_for(self, op: Op, target: int, source: int) -> None:
        """Start an operation that signals, and take its result."""
        self.do(op, source)
        self.take(op, target)

    def take(self, op: Op, target: int) -> None:
        self.then(Control.WAIT)
        self.finish(WrittenStep(Slot(Op.TAKE, d=target), after=op))

    def load(self, target: int, constant: int) -> None:
        if constant not in self._constants:
            self._constants.append(constant)
        immediate = isa.LOAD_IMMEDIATE.pack(base=self._constants.index(constant), size=self._size)
        self.finish(step(Op.LOAD, target, 0, immediate=immediate))

    def fault(self, bits: int, scratch: int) -> None:
        """End the job with these fault bits."""
        self.load(scratch, 0)
        self.finish(step(Op.FAULT, scratch, immediate=isa.FAULT_IMMEDIATE.pack(bits=bits)))
        self.then(Control.STOP)

    def then(self, control: Control, target: str | None = None, *, argument: int = 0) -> None:
        """A control action. It costs a cycle only if it follows a label or another action."""
        if len(self._bundles) in self._labels.values() or self._bundles[-1].control:
            self.idle(1)
        self._bundles[-1] = replace(self._bundles[-1], control=control, argument=argument)
        if target:
            self._targets[len(self._bundles) - 1] = target

    def branch_if(self, flag: int, target: str) -> None:
        self.do(Op.TEST, flag)
        self.idle(1)
        self.then(Control.BRANCH, target)

    def program(self, *, inputs: int, outputs: range, bits: int) -> CompiledProgram:
        """Inputs of up to `bits` bits arrive from register 0 up. All is wiped afterwards."""
        bundles = list(self._bundles)
        for address, name in self._targets.items():
            bundles[address] = replace(bundles[address], argument=self._labels[name])
        loads = [address for address, each in enumerate(bundles) if each.slots[-1].op is Op.LOAD]
        program = CompiledProgram(
            RunShape(0, 1, True, inputs, len(outputs), outputs.start, -(-bits // 32)),
            tuple(bundles),
            (self._modulus,),
            (Segment(tuple(self._constants), self._words),),
            dict.fromkeys(loads, 0),
        )
        core, slots = self._core, [slot for bundle in bundles for slot in bundle.slots]
        check_fits("kP", program, core)
        used = [getattr(slot, name) for slot in slots for name in slot.op.fields]
        needed = 1 + max(used, default=0)
        if needed > core.registers:
            raise InvalidProgram(
                f"kP needs {needed} registers; the {core.name} core has {core.registers}"
            )
        return program


def run_multiplication(
    supervisor: Supervisor, program: CompiledProgram, k: int, point: Point, expected_cycles: int
) -> Point | None:
    """Run a program from k, x and y to a point, or to the fault that says infinity."""
    assert supervisor.core
    if k < 0 or k >> (bits := min(supervisor.core.width, 32 * program.shape.words)):
        raise InvalidArgument(f"the {supervisor.core.name} core takes scalars of {bits} bits")
    return point_of(*supervisor.run(Executable(program, expected_cycles), k, *point))
