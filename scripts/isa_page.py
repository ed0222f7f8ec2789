"""Prints docs/isa.md from the definitions in hw/spec. `make isa-page` refreshes the page."""

import ast
import inspect
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from types import ModuleType
from typing import Any

from hw.spec import isa, registers
from hw.spec.cores import PROCESSORS
from hw.spec.fields import Layout


def notes(owner: Any) -> dict[str, str]:
    """The string that follows each assignment in a module or a class, on one line."""
    body: Any = ast.parse(inspect.getsource(owner)).body
    return {
        ast.unparse(first.targets[0]): " ".join(second.value.value.split())
        for first, second in pairwise(body[0].body if inspect.isclass(owner) else body)
        if isinstance(first, ast.Assign)
        and isinstance(second, ast.Expr)
        and isinstance(second.value, ast.Constant)
        and isinstance(second.value.value, str)
    }


def table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in (heading, *rows)]
    return "\n".join([lines[0], "|---" * len(heading) + "|", *lines[1:]])


def members(kind: Any, heading: Sequence[str], form: str = "{}") -> str:
    meanings = notes(kind)
    rows = [
        (form.format(int(member)), f"`{name}`", meanings[name])
        for name, member in kind.__members__.items()
    ]
    return table(heading, rows)


def instances(module: ModuleType, kind: type) -> Iterator[tuple[str, Any, str]]:
    meanings = notes(module)
    for name, value in vars(module).items():
        if isinstance(value, kind):
            yield f"`{name}`", value, meanings[name]


def layouts(module: ModuleType) -> str:
    def fields(layout: Layout) -> Iterator[str]:
        low = 0
        for name, width in layout.widths.items():
            yield f"`{name}` {low}" + f"-{low + width - 1}" * (width > 1)
            low += width

    rows = [(name, ", ".join(fields(each)), note) for name, each, note in instances(module, Layout)]
    return table(("Layout", "Fields and their bits", "Meaning"), rows)


def operation_row(op: isa.Op) -> tuple[object, ...]:
    having = [f"`{name}`" for name, core in PROCESSORS.items() if core.has(op)]
    cores = "all" if len(having) == len(PROCESSORS) else ", ".join(having) or "none"
    return int(op), f"`{op.name}`", ", ".join(op.fields), op.meaning, cores


def page() -> str:
    windows = [
        (f"{window.offset:#07x}", name, f"{window.words:,}", note)
        for name, window, note in instances(registers, registers.Window)
    ]
    sections = [
        "# Instruction set and registers",
        "`make isa-page` writes this page from `hw/spec`, and a test keeps the two alike.\n"
        f"It describes version {isa.ISA_VERSION}, as the hardware runs it. "
        "[Assembly](programming.md#in-assembly) adds the waits and conversions.",
        str(isa.__doc__).partition("\n\n")[2].strip(),
        "## Operations",
        f"Codes below {int(isa.Op.ADD)} are built in: they run in the last lane, with a latency of "
        f"{isa.BUILT_IN_LATENCY}.\nUnits provide the rest, on one of {isa.MODULUS_SLOTS} moduli.",
        table(("Code", "Operation", "Registers", "Does", "Cores"), map(operation_row, isa.Op)),
        "## Control",
        f"{isa.Control.__doc__}\nLoops nest {isa.STACK_DEPTH} deep, and so do calls.",
        members(isa.Control, ("Code", "Control", "Does")),
        "## Encoding",
        layouts(isa),
        f"LOAD's `size` keeps {', '.join(map(str, isa.LOAD_WORDS))} words of 32 bits, in order.",
        "## Address map",
        f"The AXI4-Lite slave decodes {registers.SPAN >> 10} KB, and answers every access. "
        "One that is not allowed\nreads zero, changes nothing and sets `REFUSED`. "
        "While the core is busy, only `CONTROL` is open.",
        table(("Offset", "Window", "Words", "Holds"), windows),
        "## Control registers",
        members(registers.Register, ("Offset", "Register", "Meaning"), "{:#04x}"),
        members(registers.Status, ("Mask", "Status", "Meaning"), "{:#04x}"),
        members(registers.Command, ("Code", "Command", "Does")),
        layouts(registers),
    ]
    return "\n\n".join(sections)


if __name__ == "__main__":
    print(page())
