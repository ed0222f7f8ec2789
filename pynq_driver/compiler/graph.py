"""A traced routine: field operations and counted loops, before any core is chosen."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any

from hw.spec import isa

BIT_POSITIONS = 1 << isa.DIGIT_IMMEDIATE.widths["offset"]
"""The core counts a digit's position modulo this."""


class Kind(Enum):
    INPUT = auto()
    CARRIED = auto()
    """A loop's variable. After the loop it holds its last value."""
    CONSTANT = auto()
    LOOKUP = auto()
    ENTER = auto()
    """A plain integer becomes a field element."""
    LEAVE = auto()
    """A field element becomes its least residue."""
    UNCONVERTED = auto()
    """A register is read as a field element, as it stands. Only substitutes use this."""
    ADD = auto()
    SUB = auto()
    MUL = auto()
    INVERT = auto()
    TAKE = auto()
    DIVIDE = auto()
    IS_ZERO = auto()
    EQUAL = auto()
    SELECT = auto()
    DIGIT = auto()
    FAULT = auto()


@dataclass(frozen=True, eq=False)
class Node:
    kind: Kind
    arguments: tuple["Node", ...] = ()
    modulus: int | None = None
    """The field that the operation works in, if any."""
    detail: Any = None
    """A constant's value, a `Table`, a `Digit`, or a fault's bits and the flag that raises them."""


@dataclass(frozen=True)
class Digit:
    width: int
    step: int
    offset: int
    mirrored: bool

    def of(self, word: int, turn: int) -> int:
        bits = word >> (self.offset + turn * self.step) % BIT_POSITIONS
        if self.mirrored and bits >> self.width & 1:
            bits = ~bits
        return bits & (1 << self.width) - 1


@dataclass(frozen=True, eq=False)
class Table:
    """Public field elements: 2^width for each turn of a loop."""

    entries: tuple[int, ...] = field(repr=False)
    width: int


@dataclass(frozen=True, eq=False)
class Loop:
    """Runs `body` with the turn counting down from `count - 1` to 0."""

    count: int
    variables: tuple[Node, ...]
    initial: tuple[Node, ...]
    body: tuple["Node | Loop", ...]
    following: tuple[Node, ...]
    condition: Node | None = None
    """If given, the body runs once if this is odd, in the turn of the loop around it."""


@dataclass(frozen=True, eq=False)
class Routine:
    """What one job computes. Its inputs and outputs are plain integers of at most `bits` bits."""

    name: str
    bits: int
    secret: bool
    parameters: tuple[Node, ...] = field(repr=False)
    body: tuple[Node | Loop, ...] = field(repr=False)
    results: tuple[Node, ...] = field(repr=False)
    curve: Any = field(default=None, repr=False)
    """For a protocol step, its curve: the host can then stand in for what a core lacks."""

    @property
    def words(self) -> int:
        """Bus words for each value."""
        return -(-self.bits // 32)

    @property
    def inputs(self) -> int:
        return len(self.parameters)

    @property
    def outputs(self) -> int:
        return len(self.results)


def nodes(body: Sequence[Node | Loop]) -> Iterator[Node]:
    """Each once, those inside loops too."""
    for step in body:
        yield from nodes(step.body) if isinstance(step, Loop) else [step]


def pruned(routine: Routine) -> Routine:
    """Without the operations, outside loops, that no result or fault depends on."""
    needed, kept = set(routine.results), []
    for step in reversed(routine.body):
        if isinstance(step, Loop) or step.kind is Kind.FAULT or step in needed:
            kept.append(step)
            needed.update(_reads(step))
    return replace(routine, body=tuple(reversed(kept)))


def _reads(step: Node | Loop) -> Iterator[Node]:
    if isinstance(step, Loop):
        yield from (*step.initial, *step.following)
        for inner in step.body:
            yield from _reads(inner)
    else:
        yield from step.arguments
