"""What an arithmetic unit declares. The compiler schedules by it and the model computes by it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from hw.spec.isa import Op

if TYPE_CHECKING:
    from hw.spec.core import Core

READ_CYCLES = 2
"""From a bundle's issue until its operands reach a unit."""
SETUP_ENTRIES = 4
SETUP_ENTRY_WORDS = 32

Setup = tuple[int, ...]
"""What a unit stores for one modulus: up to SETUP_ENTRIES integers."""


@dataclass(frozen=True)
class Modulus:
    """A field's modulus, with what a unit must know of the values that meet it."""

    value: int
    plain_bits: int
    """The longest plain integer that a program brings into this field."""


@dataclass(frozen=True)
class Behaviour:
    """One operation on one modulus."""

    latency: int
    """Cycles from issue until a bundle can be issued that reads the result."""
    compute: Callable[..., int] | None = None
    """The exact result, from the operands that the operation reads."""
    limit: int = 0
    """Operands a and b must be below this."""
    bound: int = 0
    """The result is then below this."""
    occupies: tuple[int, ...] = (0,)
    """The cycles after issue in which the unit can start no other operation."""
    duration: Callable[..., int] | None = None
    """For an operation that signals when it is done: the cycles it takes on these operands."""
    longest: int | None = None
    """The most that `duration` can be. It may be left out if that is constant."""
    takes_plain: bool = True
    """For MUL: whether a may be any integer of the modulus's `plain_bits` while b is reduced."""
    replaces_result: bool = False
    """Whether it works in the register that TAKE reads, which then gives this result instead."""

    def worst_duration(self, op: Op) -> int:
        """Give the most cycles that an operation which signals its end can take."""
        assert self.duration is not None
        return self.longest or self.duration(*[1] * len(op.fields))


@dataclass(frozen=True)
class Unit(ABC):
    """An arithmetic unit's declaration: its operations, their timing, and its hardware."""

    lane: int
    role: ClassVar[str]
    """Its name in a profile."""
    ops: ClassVar[frozenset[Op]]
    constant_time: ClassVar[bool] = True
    """False if a `duration` depends on the operands."""
    binary: ClassVar[bool] = False
    """True if it works in GF(2^m): its moduli are then `Polynomial`s, and otherwise never."""

    @abstractmethod
    def setup(self, core: "Core", modulus: Modulus) -> Setup:
        """Prepare for a modulus, or raise ValueError with the reason that it is not served."""

    @abstractmethod
    def behaviour(self, core: "Core", op: Op, setup: Setup) -> Behaviour | None:
        """Give an operation's result and timing.

        None if the unit lacks this operation for this modulus.
        """

    @abstractmethod
    def build(self, core: "Core") -> Any:
        """The hardware: a `hw.units.base.UnitComponent`. Only this may import Amaranth."""

    def radix(self, core: "Core", modulus: Modulus) -> int:
        """A multiplier's number domain: it holds x as x * radix."""
        return 1
