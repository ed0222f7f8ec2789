"""What the pictures of the processor are given."""

from typing import Any

from hw.spec.core import Core
from hw.spec.isa import Slot
from pynq_driver.common.arguments import as_integer
from pynq_driver.common.named_cores import get_core
from pynq_driver.custom.function import Function
from pynq_driver.custom.program import Program
from pynq_driver.errors import InvalidArgument


def as_program(subject: Any, core: str | Core | None, default: str | Core = "fast") -> Program:
    """Give the program that a student's subject stands for."""
    if isinstance(subject, Function):
        return subject.compile(core or default)
    if not isinstance(subject, Program):
        raise InvalidArgument(
            f"this needs a program, from ecc.assemble or @ecc.program, not {type(subject).__name__}"
        )
    if core is not None and get_core(core) != subject.core:
        raise InvalidArgument(f"the program is for the {subject.core.name} core: assemble it anew")
    return subject


def is_added(program: Program, address: int, slot: Slot) -> bool:
    """Whether the assembler put this operation in, to load a constant or to convert a value."""
    if not (program._lines and program._kinds):
        return False
    line = program._lines[address]
    if not line or program._source.split("\n")[line - 1].lstrip().startswith("."):
        return True
    return "d" in slot.op.fields and slot.d not in program._kinds


def window(start: Any, cycles: Any, length: int | None = None) -> range:
    """The cycles to show, of a run of this length."""
    start, cycles = as_integer("start", start), as_integer("cycles", cycles)
    if start < 0 or cycles < 1:
        raise InvalidArgument("start must be at least 0, and cycles at least 1")
    if length is not None and start >= length:
        raise InvalidArgument(f"start is {start:,}, and there are only {length:,} cycles")
    return range(start, start + cycles if length is None else min(start + cycles, length))
