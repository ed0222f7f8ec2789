"""The constant-time check, for a user's program."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from hw.spec.core import Core
from pynq_driver.common.named_cores import get_core
from pynq_driver.custom.disassembler import Listing
from pynq_driver.custom.function import Function
from pynq_driver.custom.program import Program
from pynq_driver.engine.compiler.taint import Sink, findings
from pynq_driver.errors import InvalidArgument


@dataclass(frozen=True)
class Leak:
    """One instruction at which the cycles may come to depend on a secret."""

    address: int
    instruction: str
    line: int | None
    """Of the assembly that it comes from, if it comes from any."""
    inputs: tuple[str, ...]
    """The secret ones that may arrive here."""
    reaches: str
    """`"branch"`, `"unit"` or `"undefined"`."""
    cause: str

    def __str__(self) -> str:
        line = f"line {self.line}, " if self.line else ""
        return f"{line}bundle {self.address} ({self.instruction}): {self.cause}"


@dataclass(frozen=True, repr=False)
class TimingReport:
    """Made by `check_constant_time`. It is true if there is no leak."""

    secret: tuple[str, ...]
    leaks: tuple[Leak, ...]

    def __bool__(self) -> bool:
        return not self.leaks

    def __repr__(self) -> str:
        verdict = "may leak" if self.leaks else "constant time"
        head = f"{verdict}; secret inputs: {', '.join(self.secret) or 'none'}"
        return "\n  ".join([head, *map(str, self.leaks)])


def check_constant_time(
    program: Program | Function,
    *,
    secret: str | Iterable[str] | None = None,
    core: str | Core | None = None,
) -> TimingReport:
    """Show, without running it, that no secret can change a program's cycles.

    `secret` names the secret inputs, by default all. A `Function` is compiled for `core`, by
    default `fast`. A `Program` is checked for its own core.
    """
    if isinstance(program, Function):
        program = program.compile("fast" if core is None else core)
    elif not isinstance(program, Program):
        raise InvalidArgument(f"expected a Program or a Function, not {type(program).__name__}")
    elif core is not None and (chosen := get_core(core)) != program.core:
        raise InvalidArgument(
            f"the program is for the {program.core.name} core, not {chosen.name}: "
            "assemble it for that one"
        )
    names = _secret_inputs(program, secret)
    return TimingReport(names, tuple(_leaks(program, names)))


def _secret_inputs(program: Program, secret: str | Iterable[str] | None) -> tuple[str, ...]:
    if secret is None:
        return program.inputs
    several = isinstance(secret, Iterable) and not isinstance(secret, str)
    given = list(secret) if several else [secret]
    # What was given is not shown: it may be the secret itself, in place of its name.
    if not all(isinstance(name, str) and name in program.inputs for name in given):
        known = ", ".join(program.inputs) or "none"
        raise InvalidArgument(f"secret takes the names of inputs, and the inputs are {known}")
    return tuple(name for name in program.inputs if name in given)


def _leaks(program: Program, secret: tuple[str, ...]) -> Iterator[Leak]:
    listing = Listing(program)
    for address, sink, detail, indices, leftovers in findings(program._code, program.core):
        inputs = tuple(name for index in indices if (name := program.inputs[index]) in secret)
        sources = [*inputs, *["what an earlier job left behind"] * leftovers]
        if sink is Sink.UNDEFINED:
            cause = f"{detail}, so what the core does is undefined"
        elif sources:
            what = f"the variable-time {detail}" if sink is Sink.UNIT else "a branch"
            cause = f"{what} depends on {', '.join(sources)}"
        else:
            continue
        line = (program._lines[address] or None) if program._lines else None
        yield Leak(address, listing.instruction(address), line, inputs, sink.name.lower(), cause)
