"""The public names, their parameters and the commands' flags are those that surface.txt lists.

A line may gain optional parameters or flags. Any other change needs a step in CHANGELOG.md.
"""

import dataclasses
import inspect
import re
from importlib import import_module
from pathlib import Path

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


def test_the_surface_is_as_listed(capsys, tmp_path):
    found, listed = set(surface(capsys)), set(LISTED.read_text().splitlines())
    (tmp_path / LISTED.name).write_text("".join(f"{line}\n" for line in sorted(found)))
    assert found == listed, f"today's lines are in {tmp_path / LISTED.name}"
