"""Where each routine runs: on the core, on the core with the host's help, or on the host."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from hw.spec.core import Core
from pynq_driver.engine.compiler.cache import compile_routine
from pynq_driver.engine.compiler.routine import Routine
from pynq_driver.engine.supervisor.account import Tally
from pynq_driver.engine.supervisor.estimate import program_cycles, window_cycles
from pynq_driver.engine.supervisor.jobs import (
    Executable,
    Outcome,
    Work,
    pack_result,
    pieces,
    unpack_values,
)
from pynq_driver.errors import HardwareError, InvalidArgument, InvalidProgram

Assistant = Callable[[Any, Routine, bytes], bytes]
"""Takes the supervisor, a routine and a job to its result, with only a part of it on the core."""
Compile = Callable[[Routine, Core, int], Executable]
Route = Executable | Assistant | None
"""A program for the core, the host's help for the core, or None for the host alone."""


def warn(message: str) -> None:
    """Log a warning."""
    import logging  # Slow to import on the board, and most processes never warn.

    logging.getLogger("pynq_driver").warning("%s", message)


class Routes:
    """The table from a routine to its `Route`, on one core."""

    def __init__(self, falls_back: bool, allow_variable_time: bool) -> None:
        self.allow_variable_time = allow_variable_time
        self.assistant_for: Callable[[Routine, Core], Assistant | None] = lambda *_: None
        """Finds the host's help for a routine that the core cannot run whole. `Device` sets it."""
        self._falls_back, self._closed = falls_back, False
        self._warned: set[str] = set()
        self.change_core(None, executable_of)

    def change_core(self, core: Core | None, compile: Compile) -> None:
        """Begin an empty table, for a core and its compiler."""
        self._core = core
        self.find: Callable[..., Route] = lru_cache(maxsize=256)(
            partial(self._choose, core, compile)
        )
        """Gives the route of some work, for one job or for so many `contexts` at once."""

    def close(self) -> None:
        """Refuse everything from now on."""
        self._closed = True
        self.change_core(self._core, executable_of)

    def _choose(
        self, core: Core | None, compile: Compile, routine: Work, contexts: int = 1
    ) -> Route:
        if self._closed:
            raise HardwareError("the device is closed")
        if isinstance(routine, Executable):
            return routine
        if core is None:
            return None
        if routine.private:
            self.check_constant_time()
        try:
            return self.assistant_for(routine, core) or compile(routine, core, contexts)
        except InvalidProgram as error:
            if not self._falls_back:
                raise
            self.warn_once(f"pynq-ecc is computing in software: the curve is not served: {error}")
            return None

    def check_constant_time(self) -> None:
        """Refuse private values on a core whose timing would show them, unless that is allowed."""
        if self._core and not self._core.constant_time and not self.allow_variable_time:
            raise InvalidArgument(
                f"the {self._core.name} core's timing depends on secrets, so it refuses private "
                "keys; allow_variable_time (--allow-variable-time) overrides this"
            )

    def warn_once(self, message: str) -> None:
        """Log a warning, unless this device has logged it before."""
        if message not in self._warned:
            self._warned.add(message)
            warn(message)


def fits(routine: Routine, core: Core, contexts: int) -> bool:
    """Whether a core can run all of a routine, if need be in fewer `contexts`."""
    try:
        return bool(executable_of(routine, core, contexts))
    except InvalidProgram:
        return False


def executable_of(routine: Routine, core: Core, contexts: int) -> Executable:
    """Compile a routine for so many contexts of a core, or raise `InvalidProgram`."""
    try:
        program = compile_routine(routine, core, contexts)
    except InvalidProgram:
        if contexts == 1:
            raise
        # A routine that branches, or is too large for so many contexts, runs its jobs in turn.
        program = compile_routine(routine, core, 1)
    cycles = window_cycles(program, core, 1)
    executable = Executable(program, cycles, gives_public=routine.gives_public, bits=routine.bits)
    executable.routine = routine
    if core.constant_time and not program.branches:
        executable.known_cycles = program_cycles(program, core, 1)
    return executable


def evaluate_jobs(work: Work, jobs: bytes, count: int, tally: Tally) -> bytes:
    """Compute jobs on the host's integers, and lay out their results as the core would."""
    from pynq_driver.engine.compiler import evaluate  # Imported late, as it loads gmpy2.

    if isinstance(work, Executable):
        if tally.fault:
            raise HardwareError(tally.fault)
        raise InvalidArgument("instructions need a core, and software has none: try model")
    tally.used_software = True
    tally.evaluated_secrets |= work.secret
    each = pieces(jobs, len(jobs) // count) if jobs else [b""]
    outcomes = (evaluate.evaluate_blinded(work, unpack_values(job, work.words)) for job in each)
    return b"".join([pack_result(Outcome(*outcome), work.words) for outcome in outcomes])
