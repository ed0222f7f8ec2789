"""Tables for the manual and for an export's README, made from the definitions and their notes."""

import ast
import inspect
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import pairwise
from types import ModuleType
from typing import Any

from hw.spec import isa, registers
from hw.spec.core import Core
from hw.spec.fields import Layout
from hw.spec.unit import SETUP_ENTRY_WORDS
from pynq_driver.crypto.formulas.faults import Fault
from pynq_driver.export.programs import Exported


@cache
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
    """Write a table in Markdown."""
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in (heading, *rows)]
    return "\n".join([lines[0], "|---" * len(heading) + "|", *lines[1:]])


def members(kind: Any, heading: Sequence[str], form: str = "{}") -> str:
    """Write a table of an enumeration's values, names and notes."""
    rows = [
        (form.format(int(member)), f"`{name}`", notes(kind)[name])
        for name, member in kind.__members__.items()
    ]
    return table(heading, rows)


def instances(module: ModuleType, kind: type) -> Iterator[tuple[str, Any, str]]:
    """List a module's constants of one type, each with its name and its note."""
    for name, value in vars(module).items():
        if isinstance(value, kind):
            yield name, value, notes(module)[name]


def fields(layout: Layout) -> str:
    """Spell a layout's fields and their bits."""
    spans = ((name, layout.offsets[name], width) for name, width in layout.widths.items())
    return ", ".join(f"`{name}` {at}" + f"-{at + n - 1}" * (n > 1) for name, at, n in spans)


def piece_contents(offset: int, core: Core) -> str:
    """Say what a program loads at an offset."""
    if offset in registers.MODULI:
        index = registers.MODULI_INDEX.unpack((offset - registers.MODULI.offset) // 4)
        return f"the {core.units[index['unit']].role}'s setup for modulus {index['slot']}"
    if offset in registers.TABLE:
        index = registers.TABLE_INDEX.unpack((offset - registers.TABLE.offset) // 4)
        return f"word {index['word']} of the table's entries from {index['address']}"
    return "the instructions"


def moduli_section(core: Core) -> Iterator[str]:
    """Describe the window MODULI, paragraph by paragraph."""
    unit, slot = (4 << registers.MODULI_INDEX.offsets[name] for name in ("unit", "slot"))
    yield (
        f"A program works modulo up to {isa.MODULUS_SLOTS} moduli, each in a *slot*. For each slot "
        "that it names, write every\nunit's *setup*: a few numbers, which are its *entries*. "
        "A run that names a slot which was never\nwritten ends with the status `CORRUPT`. An entry "
        f"has {SETUP_ENTRY_WORDS} words, low word first, from the offset\n"
        f"`{registers.MODULI.offset:#x} + {unit:#x} * unit + {slot:#x} * slot + "
        f"{4 * SETUP_ENTRY_WORDS:#x} * entry`. These are the entries on `{core.name}`,\n"
        f"for a modulus p. A register has {core.width} bits."
    )
    rows: list[tuple[object, ...]] = []
    layouts = []
    for number, each in enumerate(core.units):
        module: Any = inspect.getmodule(type(each).setup)
        role = f"{number}, {each.role}"
        if (entries := getattr(module, "Entry", None)) and notes(entries):
            rows += [(role, int(one), f"`{one.name}`", notes(entries)[one.name]) for one in entries]
            if primes := ", ".join(map(hex, getattr(each, "primes", ()))):
                layouts.append(f"The {each.role}'s special primes are, from number 0:\n{primes}.")
            for name in entries.__members__:
                if isinstance(layout := vars(module).get(name), Layout):
                    layouts.append(f"The {each.role}'s `{name}` has {fields(layout)}.")
        else:
            rows.append((role, "all", "", f"What `{type(each).__name__}.setup` gives."))
    yield table(("Unit", "Entry", "Name", "Holds"), rows)
    yield from layouts


def jobs_section(programs: Iterable[Exported]) -> Iterator[str]:
    """Describe some programs' jobs, and the built-in ones' fault bits."""
    yield (
        "A job is its inputs in this order, each with the same number of words, low word first. "
        "Its result is\none word of fault bits, and then its outputs. `mask` is a fresh random "
        "number that is not zero, and no\nlonger in bytes than the order. d is the private key, "
        "(x, y) a point, k the nonce, and z the digest,\ncut to the order's length."
    )
    rows = (
        (
            f"`{each.name}`",
            ", ".join(each.inputs),
            each.shape.words,
            each.summary.replace("*", "\\*"),
        )
        for each in programs
    )
    yield table(("Program", "Inputs", "Words", "Gives"), rows)
    yield "A built-in job with any of these fault bits gives zeros for its outputs."
    yield members(Fault, ("Mask", "Fault", "Meaning"), "{:#04x}")
