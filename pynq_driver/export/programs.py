"""The programs to export, each as the words that a host writes to load it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from inspect import signature
from typing import Any, NamedTuple, cast

from hw.spec.core import Core
from hw.spec.jobs import RunShape
from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.formulas import routines
from pynq_driver.crypto.formulas.faults import Fault
from pynq_driver.crypto.formulas.formula import Formula
from pynq_driver.crypto.schemes.ecdh.routines import exchange
from pynq_driver.crypto.schemes.families import family_of
from pynq_driver.custom.program import Program
from pynq_driver.custom.values import CYCLE_LIMIT, Check
from pynq_driver.engine.backends.bus import Words
from pynq_driver.engine.compiler.program import CompiledProgram
from pynq_driver.engine.compiler.routine import Routine
from pynq_driver.engine.supervisor.loader import Loader
from pynq_driver.engine.supervisor.port import Port, time_out_cycles
from pynq_driver.engine.supervisor.routes import executable_of
from pynq_driver.errors import InvalidArgument, InvalidProgram

JOBS = ("public_key", "sign", "verify", "exchange")
"""A curve's programs, in the order of the C driver's `ecc_curve`."""


class Piece(NamedTuple):
    """Words for consecutive addresses."""

    offset: int
    words: tuple[int, ...]


class Exported(NamedTuple):
    """A program for one job at a time. The C driver's `ecc_program` describes the numbers."""

    name: str
    summary: str
    inputs: Sequence[str]
    shape: RunShape
    pieces: Sequence[Piece]
    cycles: int
    time_out: int
    corrupt: int
    bad_input: int
    routine: Routine | None = None


def c_name(text: str) -> str:
    """Spell a name with what C allows in one."""
    return re.sub("[^a-z0-9]+", "_", text.lower().replace("-", "")).strip("_")


def formulas_of(curve: Curve) -> dict[str, Formula]:
    """Give the formula of each of a curve's `JOBS`."""
    rules: Any = family_of(curve).signature
    return dict(zip(JOBS, (routines.public_point, rules.sign, rules.verify, exchange), strict=True))


def built_in(curve: Curve, core: Core) -> dict[str, Exported]:
    """Compile a curve's `JOBS`. A core whose timing would show a key gets none that take one."""
    if curve.binary or curve.cofactor != 1:
        raise InvalidArgument(f"the C driver serves curves of prime order, and not {curve.name}")
    try:
        return {
            job: _on_curve(job, each, curve, core)
            for job, each in formulas_of(curve).items()
            if core.constant_time or not each(curve).private
        }
    except InvalidProgram as error:
        raise InvalidProgram(
            f"the {core.name} core cannot run {curve.name} without the host's help: {error}"
        ) from None


def product(curve: Curve, core: Core) -> Exported:
    """Compile one multiplication in a curve's field, as the simplest of jobs."""
    return _on_curve("product", routines.field_product, curve, core)


def _on_curve(job: str, equations: Formula, curve: Curve, core: Core) -> Exported:
    masked = equations(curve).private
    routine = (equations.masked if masked else equations)(curve)
    executable = executable_of(routine, core, 1)
    return Exported(
        f"{c_name(curve.name)}_{job}",
        str(equations.__doc__).splitlines()[0],
        ["mask"] * masked + list(signature(equations.equations).parameters)[1:],
        *_loaded(executable.program, core),
        cycles=executable.known_cycles or 0,
        time_out=time_out_cycles(executable.cycles),
        corrupt=Fault.CORRUPT,
        bad_input=Fault.BAD_POINT,
        routine=routine,
    )


def from_user(name: str, program: Program) -> Exported:
    """Export a user's program."""
    corrupt, bad_input = (Check.CORRUPT, Check.BAD_INPUT) if program._has_checks else (0, 0)
    return Exported(
        f"program_{c_name(name)}",
        f"Gives {', '.join(program.outputs) or 'nothing'}. Values have {program.bits} bits.",
        program.inputs,
        *_loaded(program._code, program.core),
        cycles=0,
        time_out=time_out_cycles(CYCLE_LIMIT),
        corrupt=corrupt,
        bad_input=bad_input,
    )


class _Recorder:
    """Stands in for the loader's port, and keeps what it would write."""

    def __init__(self) -> None:
        self.pieces: list[Piece] = []

    def load(self, pieces: Iterable[tuple[int, Words]]) -> None:
        self.pieces += [Piece(at, tuple(words.ravel().tolist())) for at, words in pieces]

    def configure(self, *_: object) -> None:
        """The shape gives the settings."""

    def check_claim(self) -> None:
        """Nobody else has this core."""


def _loaded(code: CompiledProgram, core: Core) -> tuple[RunShape, list[Piece]]:
    """Load a program into an empty core."""
    # With the longest first, the generator's table has one place in all of a curve's programs.
    order = sorted(range(len(code.segments)), key=lambda index: -len(code.segments[index].values))
    code = replace(
        code,
        segments=tuple(code.segments[index] for index in order),
        segment_of={address: order.index(index) for address, index in code.segment_of.items()},
    )
    recorder = _Recorder()
    shape = Loader(cast(Port, recorder), core).select(code)
    return shape, [piece for piece in recorder.pieces if piece.words]


def all_of(
    curves: Mapping[Curve, Mapping[str, Exported]], others: Sequence[Exported] = ()
) -> Iterator[Exported]:
    """List the programs of all curves, and then the others."""
    for jobs in curves.values():
        yield from jobs.values()
    yield from others
