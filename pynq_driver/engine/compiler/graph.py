"""A traced routine: field operations and counted loops, before any core is chosen."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any

from hw.spec import isa
from pynq_driver.engine.compiler.routine import Routine

BIT_POSITIONS = 1 << isa.DIGIT_IMMEDIATE.widths["offset"]
"""The core counts a digit's position modulo this."""


class Kind(Enum):
    """What a traced operation does."""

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
    PEER = auto()
    """Another job's element, or a stand-in if there is no such job. Only substitutes use this."""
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
    COMPRESS = auto()
    """SHA-256's compression function, on a chaining value and the halves of a block."""
    KEY = auto()
    """One of a key slot's values."""


@dataclass(frozen=True, eq=False)
class Node:
    """One traced operation, which also stands for its result."""

    kind: Kind
    arguments: tuple["Node", ...] = ()
    modulus: int | None = None
    """The field that the operation works in, if any."""
    detail: Any = None
    """A constant's value, a `Table` and its row, a `Digit`, or a fault's bits and their flag."""


@dataclass(frozen=True)
class Digit:
    """Which bits of a word an operation takes, in each turn of a loop."""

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
class Graph:
    """What tracing a routine's formula records."""

    parameters: tuple[Node, ...]
    body: tuple[Node | Loop, ...]
    results: tuple[Node, ...]


def with_body(routine: Routine, body: Iterable[Node | Loop]) -> Routine:
    """A traced routine, with other steps between its parameters and its results."""
    return replace(routine, graph=replace(routine.graph, body=tuple(body)))


def nodes(body: Sequence[Node | Loop]) -> Iterator[Node]:
    """List the operations of a body. Each once, those inside loops too."""
    for step in body:
        yield from nodes(step.body) if isinstance(step, Loop) else [step]


def pruned(routine: Routine) -> Routine:
    """Drop what is never used.

    Without the operations, outside loops, that no result or fault depends on.
    """
    needed, kept = set(routine.graph.results), []
    for step in reversed(routine.graph.body):
        if isinstance(step, Loop) or step.kind is Kind.FAULT or step in needed:
            kept.append(step)
            needed.update(_reads(step))
    return with_body(routine, reversed(kept))


def _reads(step: Node | Loop) -> Iterator[Node]:
    if isinstance(step, Loop):
        yield from (*step.initial, *step.following)
        for inner in step.body:
            yield from _reads(inner)
    else:
        yield from step.arguments
