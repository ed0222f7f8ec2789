"""The program file: JSON that holds a program's instructions, moduli and tables."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from hw.spec import isa
from hw.spec.core import Core
from hw.spec.cores import CORES
from hw.spec.isa import Bundle
from hw.spec.jobs import RunShape
from hw.spec.unit import Modulus
from pynq_driver.common.named_cores import get_core
from pynq_driver.custom.assembler import assemble
from pynq_driver.custom.declarations import IDENTIFIER
from pynq_driver.custom.program import Program
from pynq_driver.custom.syntax import LONGEST_NAME, check_size, decode
from pynq_driver.engine.compiler import program as compiled
from pynq_driver.engine.compiler.program import Segment
from pynq_driver.errors import AssemblyError, InvalidArgument, InvalidProgram

_FORMAT = "pynq-ecc program"
_VERSION = 1
_MOST_DIGITS = 9
_HEX = re.compile("[0-9a-fA-F]{1,256}")


def dump(program: Program) -> bytes:
    """Write a program file."""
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
    """Whether some contents are a program file.

    As against assembly, which cannot start with a brace.
    """
    return decode(data).lstrip().startswith("{")


def is_ours(data: bytes) -> bool:
    """Whether `dump` wrote it, for any version and core."""
    return f'"format": "{_FORMAT}"' in decode(data[:200])


def load_program(data: bytes | str, core: str | Core | None = None) -> Program:
    """The program in a program file's contents. `core` is needed only for one of your own."""
    if not isinstance(data, str | bytes):
        raise InvalidArgument(f"a program file is bytes or text, not {type(data).__name__}")
    check_size(data)
    try:
        contents = json.loads(decode(data), parse_int=_short_integer)
    except (ValueError, RecursionError) as error:
        raise InvalidProgram(f"this is not a program file, or it is cut short: {error}") from None
    if not isinstance(contents, dict) or contents.get("format") != _FORMAT:
        raise InvalidProgram("this is not a program file")
    _check_fields(contents, version=_is_number)
    if (version := contents["version"]) != _VERSION:
        raise InvalidProgram(f"the program file has version {version}, and this reads {_VERSION}")
    _check_fields(contents, core=_is_text, build=_is_text)
    chosen = get_core(core) if core else _named_core(contents["core"])
    if (contents["core"], contents["build"]) != (chosen.name, _build(chosen)):
        raise InvalidProgram(
            f"the program is for build {contents['build']} of the {contents['core']} core, "
            f"not for {_build(chosen)} of {chosen.name}: assemble its source again"
        )
    _check_program(contents, chosen)
    try:
        unchecked = _read(contents, chosen)
        # The assembler refuses all that a core could not run.
        program = assemble(unchecked.disassemble(), chosen)
    except AssemblyError as error:
        raise InvalidProgram(f"the program file is damaged: {error.cause}") from None
    except InvalidProgram as error:
        raise InvalidProgram(f"the program file is damaged: {error}") from None
    except (LookupError, ValueError):
        program = None
    words = [int(word, 16) for word in contents["instructions"]]
    if program is None or [bundle.encode() for bundle in program._code.bundles] != words:
        raise InvalidProgram("the program file is damaged: an instruction is not well formed")
    names: dict[str, Any] = {"inputs": unchecked.inputs, "outputs": unchecked.outputs}
    names |= {"labels": unchecked.labels}
    return replace(program, _lines=(), _source="", **names)


def _short_integer(digits: str) -> int:
    if len(digits) > _MOST_DIGITS:
        raise ValueError(f"a number has more than {_MOST_DIGITS} digits")
    return int(digits)


def _check_fields(contents: dict[str, Any], **tests: Callable[[Any], Any]) -> None:
    for name, test in tests.items():
        if not test(contents.get(name)):
            raise InvalidProgram(f'the program file is damaged: "{name}" is missing or malformed')


def _check_program(contents: dict[str, Any], core: Core) -> None:
    """Its fields become assembly text, so none may hold more than its kind of value."""

    def entries(table: Any) -> bool:
        return _is_list(table, _is_hex, core.table_entries)

    def is_address(value: Any) -> bool:
        return _is_number(value) and value < len(contents["instructions"])

    _check_fields(
        contents,
        bits=_is_number,
        secret=lambda value: isinstance(value, bool),
        inputs=lambda names: (
            _is_list(names, _is_name, core.registers) and len(set(names)) == len(names)
        ),
        outputs=lambda names: _is_list(names, _is_name, core.registers),
        first_output=_is_number,
        moduli=lambda values: _is_list(values, _is_hex, isa.MODULUS_SLOTS),
        tables=lambda tables: _is_list(tables, entries, core.table_entries),
        instructions=lambda words: _is_list(words, _is_hex, core.instructions),
        registers=lambda numbers: _is_mapping(numbers, _is_name, _is_number),
        labels=lambda addresses: _is_mapping(addresses, _is_name, is_address),
        loads=lambda segments: _is_mapping(segments, str.isdecimal, _is_number),
    )


def _is_number(value: Any) -> bool:
    return type(value) is int and value >= 0


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and len(value) <= LONGEST_NAME and value.isprintable()


def _is_name(value: Any) -> bool:
    """The assembler's, or a Python parameter's."""
    return _is_text(value) and (value.isidentifier() or bool(IDENTIFIER.fullmatch(value)))


def _is_hex(value: Any) -> bool:
    return isinstance(value, str) and bool(_HEX.fullmatch(value))


def _is_list(value: Any, test: Callable[[Any], bool], most: int) -> bool:
    return isinstance(value, list) and len(value) <= most and all(map(test, value))


def _is_mapping(value: Any, key_test: Callable[[Any], bool], test: Callable[[Any], bool]) -> bool:
    return isinstance(value, dict) and all(map(key_test, value)) and all(map(test, value.values()))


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
    inputs, outputs = (tuple(contents[key]) for key in ("inputs", "outputs"))
    counts = len(inputs), len(outputs), contents["first_output"]
    code = compiled.CompiledProgram(
        RunShape(0, 1, contents["secret"], *counts, words=0),
        tuple(Bundle.decode(int(word, 16)) for word in contents["instructions"]),
        tuple(Modulus(int(value, 16), bits) for value in contents["moduli"]),
        tuple(Segment(tuple(int(each, 16) for each in table), 0) for table in contents["tables"]),
        {int(address): segment for address, segment in contents["loads"].items()},
    )
    names = {key: contents[key] for key in ("registers", "labels")}
    return Program(core=core, bits=bits, inputs=inputs, outputs=outputs, _code=code, **names)
