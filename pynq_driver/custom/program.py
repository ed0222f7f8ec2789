"""A user's program in one core's instructions."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from hw.spec import isa
from hw.spec.core import Core
from pynq_driver.common import display
from pynq_driver.common.arguments import as_integer
from pynq_driver.crypto.schemes.runner import RunnerOwner, runner_of
from pynq_driver.custom.disassembler import Listing
from pynq_driver.custom.mapping import Mapper
from pynq_driver.engine.compiler import program as compiled
from pynq_driver.engine.supervisor import Executable, Outcome
from pynq_driver.errors import DivisionByZero, InvalidArgument, ProgramFault

if TYPE_CHECKING:
    from pynq_driver.custom.stepper import Stepper

ZERO_DIVISOR = 1 << isa.FAULT_BITS - 1
"""The fault bit that an inversion of zero raises. The lower ones are the program's own."""
CYCLE_LIMIT = 1_000_000

Result = int | tuple[int, ...] | None


def default_bits(moduli: Iterable[int]) -> int:
    """Whole bytes that hold every modulus, and at least a bus word."""
    return max([32, *(-(-modulus.bit_length() // 8) * 8 for modulus in moduli)])


def checked_inputs(names: Sequence[str], values: Sequence[Any], bits: int) -> list[int]:
    """Check a program's inputs in number and range.

    No message shows a value, which may be a secret.
    """
    if len(values) != len(names):
        wanted = f"the inputs {', '.join(names)}" if names else "no inputs"
        raise InvalidArgument(f"the program takes {wanted}, and got {len(values)}")
    if all([type(value) is int and not value >> bits for value in values]):  # as in most rows
        return list(values)
    inputs = [as_integer(name, value) for name, value in zip(names, values, strict=True)]
    for name, value in zip(names, inputs, strict=True):
        if value < 0 or value >> bits:
            raise InvalidArgument(f"{name} must be from 0 to 2^{bits} - 1")
    return inputs


def checked_limit(cycle_limit: Any) -> int:
    """Check a cycle limit that a user gave."""
    if (limit := as_integer("the cycle limit", cycle_limit)) < 1:
        raise InvalidArgument("the cycle limit must be at least 1")
    return limit


def result_of(outcome: Outcome) -> Result:
    """One output stands alone, as a Python function's would."""
    if outcome.faults & ZERO_DIVISOR:
        raise DivisionByZero("the program inverted zero, which has no inverse")
    if outcome.faults:
        raise ProgramFault(outcome.faults)
    return outcome.values[0] if len(outcome.values) == 1 else outcome.values or None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Program:
    """Made by `assemble`, `load_program` or `Function.compile`."""

    core: Core
    bits: int
    """The length of its inputs and outputs."""
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    registers: Mapping[str, int]
    """The number of each that has a name."""
    labels: Mapping[str, int]
    _code: compiled.CompiledProgram
    _kinds: Mapping[int, int | None] = field(default_factory=dict)
    """For a register known to hold field elements, the index of their modulus."""
    _lines: tuple[int, ...] = ()
    _source: str = ""

    def __call__(self, device: RunnerOwner, *inputs: int, cycle_limit: int = CYCLE_LIMIT) -> Result:
        """Run one job. If it has not stopped at `cycle_limit`, the core is reset."""
        return self._on(device, "program", cycle_limit).one(inputs)

    def map(
        self, device: RunnerOwner, rows: Iterable[Any], *, cycle_limit: int = CYCLE_LIMIT
    ) -> list[Result]:
        """Run a job for each row of inputs, as `Function.map` does, but one after another."""
        return self._on(device, "program.map", cycle_limit).many(rows)

    def _on(self, device: RunnerOwner, name: str, cycle_limit: int) -> Mapper:
        runner = runner_of(device, name, secret=bool(self._code.shape.secret))
        if (core := runner.supervisor.core) is None:
            raise InvalidArgument("instructions need a core, and software has none: try model")
        if core != self.core:
            raise InvalidArgument(
                f"the program is for the {self.core.name} core, and the device has "
                f"{core.name}: assemble it for that one"
            )
        limit = checked_limit(cycle_limit)
        executable = Executable(self._code, self._code.shape.group_cycles(1), limit=limit)
        checked = partial(checked_inputs, self.inputs, bits=self.bits)
        return Mapper(runner.supervisor, executable, checked, result_of, runner.verify_results)

    def stepper(self, *inputs: int) -> Stepper:
        """The same job on the model, held before its first instruction."""
        from pynq_driver.custom.stepper import Stepper

        return Stepper(self, checked_inputs(self.inputs, inputs, self.bits))

    @property
    def instructions(self) -> tuple[int, ...]:
        """Its encoded bundles, as if it were alone in the core."""
        return tuple(self._code.encode(0, range(len(self._code.moduli)), self._code.bases))

    def disassemble(self) -> str:
        """Write it out as assembly."""
        return str(Listing(self))

    def to_bytes(self) -> bytes:
        """The program file that `load_program` reads."""
        from pynq_driver.custom.file import dump

        return dump(self)

    def __repr__(self) -> str:
        signature = f"({', '.join(self.inputs)}) -> ({', '.join(self.outputs)})"
        return f"<Program {signature}: {len(self._code.bundles)} bundles for {self.core.name}>"

    def _repr_html_(self) -> str:
        return display.listing(repr(self)[1:-1], self.disassemble())
