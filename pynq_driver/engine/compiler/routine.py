"""A routine: what one job computes. It is traced only when its operations are needed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from hw.spec.core import Core

CORRUPT = 16
"""The fault bit of a job whose result fails a check. The compiler checks shared inverses."""


class Target(NamedTuple):
    """What a routine is compiled for."""

    core: Core
    contexts: int


@dataclass(frozen=True, eq=False, kw_only=True)
class Routine:
    """A function from plain integers to plain integers, each of at most `bits` bits."""

    name: str
    inputs: int
    outputs: int
    bits: int
    secret: bool
    formula: Callable[..., Sequence[Any]] | None = field(default=None, repr=False)
    """Takes a `Word` for each input, and returns one for each output.

    It is called when the routine is first compiled for a target or evaluated, and may ask
    `language.target()`.
    """
    graph: Any = field(default=None, repr=False)
    """In place of a formula: a `Graph` that is already traced, and serves every target."""
    identity: str | None = field(default=None, repr=False)
    """Spells all that the formula depends on beyond this package's source, such as its curve.

    Only a routine that has one is kept on disk once it is compiled.
    """
    private: bool = field(default=False, repr=False)
    """Whether it takes a private key, so that a core whose timing would show it may refuse."""
    gives_public: bool = field(default=False, repr=False)
    """Whether its results are for everyone, and so need no wipe though it is `secret`."""
    in_fabric: frozenset[str] = field(default=frozenset(), repr=False)
    """What it takes off the host: the message's "hash", and the "nonce"."""
    keyed: bool = field(default=False, repr=False)
    """Whether its jobs name a key slot, as `key_slots` describes, in place of holding a key."""
    on_host: "Callable[[Routine, Sequence[int]], tuple[Routine, Sequence[int]]] | None" = field(
        default=None, repr=False
    )
    """Takes it and a job's inputs to those that the host evaluates in their place.

    They have the same result, and freshly blinded scalars, as the host's time depends on values.
    """

    @property
    def words(self) -> int:
        """Bus words for each value."""
        return -(-self.bits // 32)
