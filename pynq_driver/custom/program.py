"""A user's program in one core's instructions."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

from pynq_driver.common import display
from pynq_driver.crypto.schemes.runner import RunnerOwner, runner_of
from pynq_driver.custom.disassembler import Listing
from pynq_driver.custom.file import dump
from pynq_driver.custom.mapping import Mapper
from pynq_driver.custom.object_code import ObjectCode
from pynq_driver.custom.values import CYCLE_LIMIT, Result, checked_inputs, checked_limit
from pynq_driver.engine.supervisor import Executable
from pynq_driver.errors import InvalidArgument

if TYPE_CHECKING:
    from pynq_driver.custom.stepper import Stepper


class Program(ObjectCode):
    """A program for one core, made by `assemble`, `load_program` or `Function.compile`."""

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
        return Mapper(
            runner.supervisor, executable, checked, self._has_checks, runner.verify_results
        )

    def stepper(self, *inputs: int) -> Stepper:
        """The same job on the model, held before its first instruction."""
        from pynq_driver.custom.stepper import Stepper

        return Stepper(self, checked_inputs(self.inputs, inputs, self.bits))

    def disassemble(self) -> str:
        """Write it out as assembly."""
        return str(Listing(self))

    def to_bytes(self) -> bytes:
        """The program file that `load_program` reads."""
        return dump(self)

    def __repr__(self) -> str:
        signature = f"({', '.join(self.inputs)}) -> ({', '.join(self.outputs)})"
        return f"<Program {signature}: {len(self._code.bundles)} bundles for {self.core.name}>"

    def _repr_html_(self) -> str:
        return display.listing(repr(self)[1:-1], self.disassemble())
