"""From a program file to a program that a core can run."""

from dataclasses import replace
from typing import Any

from hw.spec.core import Core
from hw.spec.cores import CORES
from pynq_driver.common.named_cores import get_core
from pynq_driver.custom import file, migration, retiming
from pynq_driver.custom.assembler import assemble
from pynq_driver.custom.disassembler import Listing
from pynq_driver.custom.object_code import ObjectCode
from pynq_driver.custom.program import Program
from pynq_driver.errors import AssemblyError, InvalidProgram


def load_program(data: bytes | str, core: str | Core | None = None) -> Program:
    """The program in a program file's contents. `core` is needed only for one of your own."""
    stored = file.parse(data)
    chosen = get_core(core) if core else _named_core(stored["core"])
    contents, late_moduli = migration.upgraded(stored, chosen)
    if (contents["core"], contents["build"]) != (chosen.name, file.build_of(chosen)):
        raise InvalidProgram(
            f"the program is for build {contents['build']} of the {contents['core']} core, "
            f"not for {file.build_of(chosen)} of {chosen.name}: assemble its source again"
        )
    file.check_program(contents, chosen)
    program = _checked(contents, chosen)
    retimed = retiming.retimed(program, late_moduli)
    return program if retimed is program else _reassembled(retimed)


def _named_core(name: str) -> Core:
    """A file is data: unlike a caller, it may not name Python to run, as `file.py:NAME`."""
    if name not in CORES:
        raise InvalidProgram(
            f"the program is for the core {name!r}, which is not one of the package's: "
            "give that core too (--core file.py:NAME)"
        )
    return CORES[name]


def _checked(contents: dict[str, Any], core: Core) -> Program:
    try:
        program = _reassembled(file.read(contents, core))
    except AssemblyError as error:
        raise InvalidProgram(f"cannot read the program file: {error.cause}") from None
    except InvalidProgram as error:
        raise InvalidProgram(f"cannot read the program file: {error}") from None
    except (LookupError, ValueError):
        program = None
    words = [int(word, 16) for word in contents["instructions"]]
    if program is None or [bundle.encode() for bundle in program._code.bundles] != words:
        raise InvalidProgram("cannot read the program file: an instruction is not well formed")
    return program


def _reassembled(code: ObjectCode) -> Program:
    """Pass it through the assembler, which refuses all that a user's program may not do."""
    program = assemble(str(Listing(code)), code.core)
    names: dict[str, Any] = {"inputs": code.inputs, "outputs": code.outputs, "labels": code.labels}
    return replace(program, _lines=(), _source="", **names)
