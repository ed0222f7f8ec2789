"""A routine in one core's operations, as straight-line blocks."""

from dataclasses import dataclass, field

from hw.spec.isa import Control, Op
from hw.spec.unit import Behaviour, Modulus
from pynq_driver.engine.compiler.program import Segment


@dataclass(eq=False)
class MachineOp:
    """An operation and the value it makes. With op NOP: an input or a loop's variable."""

    op: Op = Op.NOP
    operands: tuple["MachineOp", ...] = ()
    behaviour: Behaviour = Behaviour(0)  # noqa: RUF009 (frozen)
    bound: int = 0
    """The value is below this."""
    modulus: int = 0
    """An index into the program's moduli."""
    immediate: int | None = None
    segment: int | None = None
    """For LOAD, the index of the segment that the immediate's base counts from."""
    variable: "MachineOp | None" = None
    """The loop variable or output whose register this writes."""
    after: tuple["MachineOp", ...] = ()
    """Readers of that register, which must be issued first."""
    reach: int = 0
    """For PEER, the cycles by which its first operand's context may be ahead or behind."""
    cycle: int = 0
    """When it is issued, from the start of its block."""
    lane: int | None = None
    """Where it is issued. The scheduler chooses, unless this is set before."""

    @property
    def home(self) -> "MachineOp":
        return self.variable or self


@dataclass(eq=False)
class BasicBlock:
    """Every result has landed before another block starts, so each is scheduled by itself."""

    operations: list[MachineOp] = field(default_factory=list)
    control: Control = Control.NEXT
    turns: int = 0
    """For LOOP, how often the loop runs."""
    head: "BasicBlock | None" = None
    """For AGAIN, the loop's first block."""
    skips_to: "BasicBlock | None" = None
    """For BRANCH, the later block that it goes to."""
    cycles: int = 0
    drain: int = 0
    """For a loop whose turns overlap, the cycles after the last turn until all has landed."""


@dataclass
class Lowered:
    """A routine as blocks of a core's operations, before they have cycles or registers."""

    blocks: list[BasicBlock]
    inputs: list[MachineOp]
    outputs: list[MachineOp]
    moduli: list[Modulus]
    segments: list[Segment]
