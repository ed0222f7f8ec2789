"""Where each routine runs: compiled for the core, or evaluated on the host."""

from __future__ import annotations

from hw.spec.core import Core
from hw.spec.image_core import ImageCore
from pynq_driver.engine.compiler.cache import compile_routine
from pynq_driver.engine.compiler.routine import Routine
from pynq_driver.engine.supervisor.account import Tally
from pynq_driver.engine.supervisor.estimate import window_cycles
from pynq_driver.engine.supervisor.jobs import (
    Executable,
    Outcome,
    Work,
    pack_result,
    pieces,
    unpack_values,
)
from pynq_driver.errors import HardwareError, InvalidArgument, InvalidProgram

_KEPT = 256


def warn(message: str) -> None:
    """Log a warning."""
    import logging  # Slow to import on the board, and most processes never warn.

    logging.getLogger("pynq_driver").warning("%s", message)


class Routes:
    """Finds a routine's program for one core, having checked that the routine may run there."""

    def __init__(self, falls_back: bool, allow_variable_time: bool) -> None:
        self.allow_variable_time = allow_variable_time
        self._falls_back, self._closed = falls_back, False
        self._warned: set[str] = set()
        self.change_core(None)

    def change_core(self, core: Core | None) -> None:
        """Forget what was found for the last core."""
        self._core = core
        self._variable_time = bool(core and not core.constant_time)
        self.single: dict[Work, Executable] = {}
        """What `find` has given for one job, so that a warm call need not ask again."""
        self._for_blocks: dict[tuple[Work, int], Executable] = {}
        self._unserved: set[Routine] = set()

    def close(self) -> None:
        """Refuse everything from now on."""
        self._closed, self.single = True, {}

    def find(self, work: Work, jobs: int = 1) -> Executable | None:
        """Give what runs so many jobs side by side, or None if they fall to the host."""
        # Without the device's lock, a swap may come at any moment.
        single, for_blocks, unserved, core = (
            self.single,
            self._for_blocks,
            self._unserved,
            self._core,
        )
        if self._closed:
            raise HardwareError("the device is closed")
        if isinstance(work, Executable):
            return work
        if work.private:
            self.check_constant_time()
        if core is None or work in unserved:
            return None
        contexts = min(jobs, core.contexts)
        if executable := for_blocks.get((work, contexts)):
            return executable
        if len(single) + len(for_blocks) + len(unserved) >= _KEPT:
            for kept in (single, for_blocks, unserved):
                kept.clear()
        try:
            executable = _compiled(work, core, contexts)
        except InvalidProgram as error:
            if not self._falls_back:
                raise
            self.warn_once(f"pynq-ecc is computing in software: the curve is not served: {error}")
            unserved.add(work)
            return None
        if jobs == 1:
            single[work] = executable
        if contexts > 1:
            for_blocks[work, contexts] = executable
        return executable

    def fits(self, routine: Routine) -> bool:
        """Whether the core can run all of a routine."""
        try:
            return bool(self._core and compile_routine(routine, self._core, 1))
        except InvalidProgram:
            return False

    def check_constant_time(self) -> None:
        """Refuse private values on a core whose timing would show them, unless that is allowed."""
        if self._core and self._variable_time and not self.allow_variable_time:
            raise InvalidArgument(
                f"the {self._core.name} core's timing depends on secrets, so it refuses private "
                "keys; allow_variable_time (--allow-variable-time) overrides this"
            )

    def warn_once(self, message: str) -> None:
        """Log a warning, unless this device has logged it before."""
        if message not in self._warned:
            self._warned.add(message)
            warn(message)


def _compiled(routine: Routine, core: Core, contexts: int) -> Executable:
    if isinstance(core, ImageCore):
        from pynq_driver.engine.supervisor.images import (
            ImageExecutable,  # with a compiler of its own
        )

        return ImageExecutable(routine)
    try:
        program = compile_routine(routine, core, contexts)
    except InvalidProgram:
        if contexts == 1:
            raise
        # One that branches, or is too large for so many, runs its jobs one after the other.
        program = compile_routine(routine, core, 1)
    cycles = window_cycles(program, core, 1)
    executable = Executable(program, cycles, gives_public=routine.gives_public, bits=routine.bits)
    executable.routine = routine
    return executable


def evaluate_jobs(work: Work, jobs: bytes, count: int, tally: Tally) -> bytes:
    """Compute jobs on the host's integers, and lay out their results as the core would."""
    from pynq_driver.engine.compiler import evaluate  # with gmpy2, which a core's user never needs

    if isinstance(work, Executable):
        if tally.fault:
            raise HardwareError(tally.fault)
        raise InvalidArgument("instructions need a core, and software has none: try model")
    tally.used_software = True
    tally.evaluated_secrets |= work.secret
    each = pieces(jobs, len(jobs) // count) if jobs else [b""]
    outcomes = (evaluate.evaluate(work, unpack_values(job, work.words)) for job in each)
    return b"".join([pack_result(Outcome(*outcome), work.words) for outcome in outcomes])
