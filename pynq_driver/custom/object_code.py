"""A user's program as data, for the tools that list, step through and save it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from hw.spec.core import Core
from pynq_driver.engine.compiler.program import CompiledProgram


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ObjectCode:
    """One core's instructions, with the names that their source gave."""

    core: Core
    bits: int
    """The length of its inputs and outputs."""
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    registers: Mapping[str, int]
    """The number of each that has a name."""
    labels: Mapping[str, int]
    _code: CompiledProgram
    _has_checks: bool = False
    """Whether the fault bits of `Check` have that meaning."""
    _kinds: Mapping[int, int | None] = field(default_factory=dict)
    """For a register known to hold field elements, the index of their modulus."""
    _lines: tuple[int, ...] = ()
    _source: str = ""

    @property
    def instructions(self) -> tuple[int, ...]:
        """Its encoded bundles, as if it were alone in the core."""
        return tuple(self._code.encode(0, range(len(self._code.moduli)), self._code.bases))
