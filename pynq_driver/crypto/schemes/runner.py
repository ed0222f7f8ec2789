"""A device's options for work on keys, and the road that each routine takes under them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from pynq_driver.crypto.formulas.formula import OnCurve
from pynq_driver.engine.compiler.routine import Routine
from pynq_driver.engine.supervisor import Block, Outcome, Supervisor, Tally
from pynq_driver.engine.supervisor.jobs import count_jobs, pack_result, pieces, unpack_values
from pynq_driver.errors import InvalidArgument, InvalidProgram

RunJob = Callable[[Routine, bytes, Tally], bytes]
_KEPT_ROADS = 256


class Runner:
    """What keys are bound to: a supervisor, and the protections that their work runs under."""

    def __init__(
        self,
        supervisor: Supervisor,
        *,
        use_openssl: bool = False,
        verify_results: bool = False,
        blinding: bool = False,
    ) -> None:
        self.supervisor = supervisor
        self.verify_results, self.blinding = bool(verify_results), bool(blinding)
        self.may_use_openssl = use_openssl and (supervisor.falls_back or not supervisor.core)
        self.roads: dict[Routine, RunJob] = {}
        """What `road` has found. It must be emptied when the core is swapped."""

    def check_private_use(self) -> None:
        """Raise if this device must not be given a private key."""
        core = self.supervisor.core
        if core and not core.constant_time and self.blinding:
            raise InvalidArgument(f"blinding needs a constant-time core, and {core.name} is not")
        self.supervisor.routes.check_constant_time()

    def road(self, routine: Routine) -> RunJob:
        """Give what runs one job of a routine: the supervisor, or the host as the core's helper."""
        if found := self.roads.get(routine):
            return found
        supervisor = self.supervisor
        if routine.private:
            self.check_private_use()
        if len(self.roads) >= _KEPT_ROADS:
            self.roads.clear()
        assisted = self._needs_host(routine)
        found = partial(_run_assisted, supervisor) if assisted else supervisor.run_job
        self.roads[routine] = found
        return found

    def _needs_host(self, routine: Routine) -> bool:
        core, formula = self.supervisor.core, routine.formula
        if core is None or not (isinstance(formula, OnCurve) and formula.divisible):
            return False
        if core.scalar_method is None and self.supervisor.routes.fits(routine):
            return False
        from pynq_driver.papers.assisted import needs_host

        try:
            return needs_host(routine, core)
        except InvalidProgram:
            if self.supervisor.falls_back:
                return False
            raise

    def is_assisted(self, routine: Routine) -> bool:
        """Whether the host does a part of this routine for the core."""
        return self.road(routine) != self.supervisor.run_job

    def start_block(
        self, routine: Routine, jobs: bytes, tally: Tally, contexts: int | None = None
    ) -> Block:
        """`Supervisor.start_block`, by the routine's road."""
        if not self.is_assisted(routine):
            return self.supervisor.start_block(routine, jobs, tally, contexts)
        block = Block(routine, jobs, count_jobs(routine, jobs), tally)
        each = pieces(jobs, len(jobs) // block.count)
        block.results = b"".join([self.road(routine)(routine, job, tally) for job in each])
        return block

    def takes_openssl(self, routine: Routine, tally: Tally) -> bool:
        """Whether this work on a private key falls to the host, and OpenSSL may have it."""
        if not self.may_use_openssl or (self.is_assisted(routine) and not tally.redoing):
            return False
        return self.supervisor.on_host(routine, tally)

    def note_openssl(self, tally: Tally) -> None:
        """Account for work that OpenSSL does in place of a job."""
        tally.used_software = tally.used_openssl = True
        if self.blinding:
            self.supervisor.routes.warn_once(
                "pynq-ecc's blinding does not apply to keys that OpenSSL takes: "
                "they have OpenSSL's own protections"
            )


class RunnerOwner:
    """A device, as the layers below it see one."""

    _runner: Runner


def runner_of(device: RunnerOwner, name: str, *, secret: bool) -> Runner:
    """Check the device that a program of this name was called with, and give its runner."""
    if not isinstance(device, RunnerOwner):
        raise InvalidArgument(
            f"call it as {name}(device, ...); to share code between programs, use a plain function"
        )
    if secret:
        device._runner.check_private_use()
    return device._runner


def _run_assisted(supervisor: Supervisor, routine: Routine, job: bytes, tally: Tally) -> bytes:
    from pynq_driver.papers.assisted import run_assisted

    if tally.redoing:
        return supervisor.run_job(routine, job, tally)
    with supervisor.call(tally):
        outcome: Outcome = run_assisted(supervisor, routine, *unpack_values(job, routine.words))
    return pack_result(outcome, routine.words)
