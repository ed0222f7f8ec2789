"""The program file: JSON that holds a program's instructions, moduli and tables."""

import json
from dataclasses import replace
from typing import Any

from hw.spec import isa
from hw.spec.core import Core
from hw.spec.cores import CORES
from hw.spec.isa import Bundle
from hw.spec.jobs import RunShape
from hw.spec.unit import Modulus
from pynq_driver.compiler import program as compiled
from pynq_driver.compiler.blocks import Segment
from pynq_driver.custom.assembler import assemble
from pynq_driver.custom.program import Program, as_core
from pynq_driver.custom.syntax import decode
from pynq_driver.errors import AssemblyError, InvalidArgument, InvalidProgram

_FORMAT = "pynq-ecc program"
_VERSION = 1


def dump(program: Program) -> bytes:
    code = program._code
    contents = {
        "format": _FORMAT,
        "version": _VERSION,
        "core": program.core.name,
        "build": _build(program.core),
        "bits": program.bits,
        "secret": bool(code.shape.secret),
        "inputs": program.inputs,
        "outputs": program.outputs,
        "first_output": code.shape.first_output,
        "registers": program.registers,
        "labels": program.labels,
        "moduli": [f"{modulus.value:x}" for modulus in code.moduli],
        "tables": [[f"{value:x}" for value in segment.values] for segment in code.segments],
        "loads": code.segment_of,
        "instructions": [f"{bundle.encode():0{isa.BUNDLE.width // 4}x}" for bundle in code.bundles],
    }
    return f"{json.dumps(contents, indent=1)}\n".encode()


def is_program_file(data: bytes) -> bool:
    """As against assembly, which cannot start with a brace."""
    return decode(data).lstrip().startswith("{")


def is_ours(data: bytes) -> bool:
    """Whether `dump` wrote it, for any version and core."""
    return f'"format": "{_FORMAT}"' in decode(data[:200])


def load_program(data: bytes | str, core: str | Core | None = None) -> Program:
    """The program in a program file's contents. `core` is needed only for one of your own."""
    if not isinstance(data, str | bytes):
        raise InvalidArgument(f"a program file is bytes or text, not {type(data).__name__}")
    try:
        contents = json.loads(decode(data))
    except (ValueError, RecursionError) as error:
        raise InvalidProgram(f"this is not a program file, or it is cut short: {error}") from None
    if not isinstance(contents, dict) or contents.get("format") != _FORMAT:
        raise InvalidProgram("this is not a program file")
    if (version := contents.get("version")) != _VERSION:
        raise InvalidProgram(f"the program file has version {version}, and this reads {_VERSION}")
    chosen = as_core(core) if core else _named_core(str(contents.get("core")))
    if (contents.get("core"), contents.get("build")) != (chosen.name, _build(chosen)):
        raise InvalidProgram(
            f"the program is for build {contents.get('build')} of the {contents.get('core')} core, "
            f"not for {_build(chosen)} of {chosen.name}: assemble its source again"
        )
    try:
        unchecked = _read(contents, chosen)
        # The assembler refuses all that a core could not run.
        program = assemble(unchecked.disassemble(), chosen)
    except AssemblyError as error:
        raise InvalidProgram(f"the program file is damaged: {error.cause}") from None
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InvalidProgram(f"the program file is damaged: {error!r}") from None
    if program._code.bundles != unchecked._code.bundles:
        raise InvalidProgram("the program file is damaged: an instruction is not well formed")
    names: dict[str, Any] = {"inputs": unchecked.inputs, "outputs": unchecked.outputs}
    return replace(program, _lines=(), _source="", labels=unchecked.labels, **names)


def _named_core(name: str) -> Core:
    """A file is data: unlike a caller, it may not name Python to run, as `file.py:NAME`."""
    if name not in CORES:
        raise InvalidProgram(
            f"the program is for the core {name!r}, which is not one of the package's: "
            "give that core too (--core file.py:NAME)"
        )
    return CORES[name]


def _build(core: Core) -> str:
    return f"{core.build_hash:08x}"


def _read(contents: dict[str, Any], core: Core) -> Program:
    bits = contents["bits"]
    inputs, outputs = (tuple(map(str, contents[key])) for key in ("inputs", "outputs"))
    counts = len(inputs), len(outputs), contents["first_output"]
    code = compiled.Program(
        RunShape(0, 1, bool(contents["secret"]), *counts, words=0),
        tuple(Bundle.decode(int(word, 16)) for word in contents["instructions"]),
        tuple(Modulus(int(value, 16), bits) for value in contents["moduli"]),
        tuple(Segment(tuple(int(each, 16) for each in table), 0) for table in contents["tables"]),
        {int(address): segment for address, segment in contents["loads"].items()},
    )
    names = {key: contents[key] for key in ("registers", "labels")}
    return Program(core=core, bits=bits, inputs=inputs, outputs=outputs, _code=code, **names)
