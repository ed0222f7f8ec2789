"""Assembles and runs a paper's k * P, where it branches or its every cycle is laid out."""

from hw.spec.core import Core
from pynq_driver.crypto.curves.checks import Point
from pynq_driver.crypto.formulas.faults import Fault, point_of
from pynq_driver.custom.assembler import assemble
from pynq_driver.engine.compiler.program import CompiledProgram
from pynq_driver.engine.supervisor import Executable, Supervisor
from pynq_driver.errors import AssemblyError, InvalidArgument, InvalidProgram

INFINITY = f"""
    LOAD t1, constants
    MOVE x, t1
    MOVE y, t1
    FAULT t1, bits={Fault.INFINITY:d}, when=0 | STOP"""
"""Ends a job whose result is infinity. The first of its `constants` must be zero."""


def assembled(source: str, core: Core, *, written_for: Core) -> CompiledProgram:
    """Assemble a program that relies on the ranges and timing of one core's units."""
    for unit in written_for.units:
        if not any(isinstance(each, type(unit)) for each in core.units):
            raise InvalidProgram(
                f"the kP of {written_for.name} needs a {type(unit).__name__}: "
                "a core with other units takes scalar_method=None"
            )
    try:
        return assemble(source, core)._code
    except AssemblyError as error:
        raise InvalidProgram(f"the kP of {written_for.name} does not fit: {error.cause}") from None


def run_multiplication(
    supervisor: Supervisor, program: CompiledProgram, k: int, point: Point, expected_cycles: int
) -> Point | None:
    """Run a program from k, x and y to a point, or to the fault that says infinity."""
    assert supervisor.core
    if k < 0 or k >> (bits := min(supervisor.core.width, 32 * program.shape.words)):
        raise InvalidArgument(f"the {supervisor.core.name} core takes scalars of {bits} bits")
    return point_of(*supervisor.run(Executable(program, expected_cycles), k, *point))
