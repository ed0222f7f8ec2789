"""The program file: JSON that holds a program's instructions, moduli and tables."""

import json
import re
from collections.abc import Callable
from typing import Any

from hw.spec import isa
from hw.spec.core import Core
from hw.spec.isa import Bundle
from hw.spec.jobs import RunShape
from hw.spec.unit import Modulus
from pynq_driver.custom.declarations import IDENTIFIER
from pynq_driver.custom.object_code import ObjectCode
from pynq_driver.custom.syntax import LONGEST_NAME, check_size, decode
from pynq_driver.engine.compiler import program as compiled
from pynq_driver.engine.compiler.program import Segment
from pynq_driver.errors import InvalidArgument, InvalidProgram

_FORMAT = "pynq-ecc program"
_VERSION = 2
_MOST_DIGITS = 9
_HEX = re.compile("[0-9a-fA-F]{1,256}")


def dump(program: ObjectCode) -> bytes:
    """Write a program file."""
    code = program._code
    contents = {
        "format": _FORMAT,
        "version": _VERSION,
        "core": program.core.name,
        "build": build_of(program.core),
        "bits": program.bits,
        "secret": bool(code.shape.secret),
        "checks": program._has_checks,
        "inputs": program.inputs,
        "outputs": program.outputs,
        "first_output": code.shape.first_output,
        "registers": program.registers,
        "labels": program.labels,
        "moduli": [f"{modulus.value:x}" for modulus in code.moduli],
        "plain_bits": [modulus.plain_bits for modulus in code.moduli],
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


def parse(data: bytes | str) -> dict[str, Any]:
    """Read a program file's fields, and check those that say what it is for."""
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
    if not 1 <= (version := contents["version"]) <= _VERSION:
        raise InvalidProgram(
            f"the program file has version {version}, and this reads 1 to {_VERSION}"
        )
    _check_fields(contents, core=_is_text, build=_is_text)
    return contents


def _short_integer(digits: str) -> int:
    if len(digits) > _MOST_DIGITS:
        raise ValueError(f"a number has more than {_MOST_DIGITS} digits")
    return int(digits)


def _check_fields(contents: dict[str, Any], **tests: Callable[[Any], Any]) -> None:
    for name, test in tests.items():
        if not test(contents.get(name)):
            raise InvalidProgram(f'cannot read the program file: "{name}" is missing or malformed')


def check_program(contents: dict[str, Any], core: Core) -> None:
    """Check the other fields. They become assembly text, so each must be of its own type."""

    def entries(table: Any) -> bool:
        return _is_list(table, _is_hex, core.table_entries)

    def is_address(value: Any) -> bool:
        return _is_number(value) and value < len(contents["instructions"])

    _check_fields(
        contents,
        bits=_is_number,
        secret=lambda value: isinstance(value, bool),
        checks=lambda value: value is None or isinstance(value, bool),
        inputs=lambda names: (
            _is_list(names, _is_name, core.registers) and len(set(names)) == len(names)
        ),
        outputs=lambda names: _is_list(names, _is_name, core.registers),
        first_output=_is_number,
        moduli=lambda values: _is_list(values, _is_hex, isa.MODULUS_SLOTS),
        plain_bits=lambda values: (
            _is_list(values, _is_number, isa.MODULUS_SLOTS)
            and len(values) == len(contents["moduli"])
        ),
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


def build_of(core: Core) -> str:
    """Spell a core's build hash as a file holds it."""
    return f"{core.build_hash:08x}"


def read(contents: dict[str, Any], core: Core) -> ObjectCode:
    """Decode checked fields. Whether a core could run the result is still open."""
    bits, moduli = contents["bits"], [int(value, 16) for value in contents["moduli"]]
    inputs, outputs = (tuple(contents[key]) for key in ("inputs", "outputs"))
    counts = len(inputs), len(outputs), contents["first_output"]
    code = compiled.CompiledProgram(
        RunShape(0, 1, contents["secret"], *counts, words=0),
        tuple(Bundle.decode(int(word, 16)) for word in contents["instructions"]),
        tuple(map(Modulus, moduli, contents["plain_bits"])),
        tuple(Segment(tuple(int(each, 16) for each in table), 0) for table in contents["tables"]),
        {int(address): segment for address, segment in contents["loads"].items()},
    )
    names = {key: contents[key] for key in ("registers", "labels")}
    names["_has_checks"] = bool(contents.get("checks"))
    return ObjectCode(core=core, bits=bits, inputs=inputs, outputs=outputs, _code=code, **names)
