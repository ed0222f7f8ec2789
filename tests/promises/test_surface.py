"""The public names, their parameters and the commands' flags are those that surface.txt lists.

Lines are only ever added. When a name gains an optional parameter, or a command a flag, the new
line joins the old one, and the old one must go on describing calls that work.
"""

import dataclasses
import inspect
import re
from importlib import import_module
from itertools import takewhile
from pathlib import Path

import pytest

from tests.commands.test_docs import help_of

MODULES = ("pynq_driver", "pynq_driver.cores", "pynq_driver.teach")
OF_THE_PAPERS = {
    "pynq_driver.papers.ananyi": (
        *("ADDITION", "DOUBLING", "Assembly", "assemble"),
        *("Executed", "disassemble", "step_image", "step_programs"),
    ),
    **{f"hw.spec.cores.{name}": (name,) for name in ("binary", "divider", "lowpower")},
}
MADE_BY_USERS = {
    *("Behaviour", "BinaryCurve", "BusCost", "Core", "Curve", "DivstepInverter", "ElGamal"),
    *("LazyAdder", "Modulus", "RingMultiplier", "Sm2Initiator", "Sm2Responder", "Unit"),
    *("UnitBench", "UnitComponent", "FoldingMultiplier", "MontgomeryMultiplier"),
}
"""The other classes' constructors are the library's own."""
LISTED = Path(__file__).with_name("surface.txt")


def parameters(function):
    """Names and kinds alone: `=` marks an optional one."""
    bare = [
        each.replace(
            annotation=each.empty, default=each.empty if each.default is each.empty else ...
        )
        for each in inspect.signature(function).parameters.values()
        if each.name != "self"
    ]
    return str(inspect.Signature(bare)).replace("Ellipsis", "")


def members(name, cls):
    ours = [base for base in cls.__mro__ if base.__module__.split(".")[0] in ("pynq_driver", "hw")]
    fields = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
    found = {each.name: None for each in fields}
    for base in reversed(ours):
        found |= vars(base)
    for member, value in found.items():
        if not member.startswith("_"):
            yield f"{name}.{member}{parameters(value) if inspect.isfunction(value) else ''}"


def surface(capsys):
    exported = {module: import_module(module).__all__ for module in MODULES}
    for module, names in (exported | OF_THE_PAPERS).items():
        for short in names:
            name, value = f"{module}.{short}", getattr(import_module(module), short)
            called = value.__init__ if short in MADE_BY_USERS else value
            yield name + (parameters(called) if inspect.isfunction(called) else "")
            if inspect.isclass(value):
                yield from members(name, value)
    for command in re.findall(r"^    (\w+)", help_of(capsys), re.MULTILINE):
        flags = re.findall(r"^  (--[\w-]+)", help_of(capsys, command), re.MULTILINE)
        yield " ".join(["pynq-ecc", command, *sorted(flags)])


def parts(line):
    """A line's name, and its flags or parameters."""
    if line.startswith("pynq-ecc "):
        _, command, *flags = line.split()
        return f"pynq-ecc {command}", flags
    name, _, rest = line.rstrip(")").partition("(")
    return name, rest.split(", ") if rest else []


def keeps_working(old, new):
    """Whether every call that the old flags or parameters allow is allowed by the new."""
    if all(each.startswith("--") for each in (*old, *new)):
        return set(old) <= set(new)
    old_order, new_order = (list(takewhile("*".__ne__, each)) for each in (old, new))
    added = set(new) - set(old) - {"*"}
    return (
        new_order[: len(old_order)] == old_order
        and set(old) - {"*"} <= set(new)
        and all(each.endswith("=") for each in added)
    )


def test_the_surface_is_as_listed(capsys, tmp_path):
    found, listed = sorted(surface(capsys)), LISTED.read_text().splitlines()
    (tmp_path / LISTED.name).write_text("\n".join(sorted({*found, *listed})) + "\n")
    assert [line for line in found if line not in listed] == [], f"all lines are in {tmp_path}"
    today = dict(map(parts, found))
    kept = (name in today and keeps_working(old, today[name]) for name, old in map(parts, listed))
    assert [line for line, works in zip(listed, kept, strict=True) if not works] == []


@pytest.mark.parametrize(
    ("old", "new", "works"),
    [
        ("f(a, *, b=)", "f(a, c=, *, b=, d=)", True),
        ("f()", "f(*, b=)", True),
        ("f(a, b=)", "f(a, c=, b=)", False),
        ("f(a, b=)", "f(a, *, b=)", False),
        ("f(a, *, b=)", "f(a)", False),
        ("f(a)", "f(a, *, b)", False),
        ("pynq-ecc sign --key", "pynq-ecc sign --key --out", True),
        ("pynq-ecc sign --key --out", "pynq-ecc sign --key", False),
    ],
)
def test_a_breaking_change_is_noticed(old, new, works):
    assert keeps_working(parts(old)[1], parts(new)[1]) == works
