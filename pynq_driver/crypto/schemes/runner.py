"""The device that an operation runs on, and the protections that it runs under."""

from __future__ import annotations

from copy import copy

from pynq_driver.engine.compiler.routine import Routine
from pynq_driver.engine.supervisor import Supervisor, Tally
from pynq_driver.engine.supervisor.routes import fits
from pynq_driver.errors import InvalidArgument


class Runner:
    """A supervisor, with the protections against faults and leaks that operations apply on it."""

    def __init__(
        self,
        supervisor: Supervisor,
        *,
        use_openssl: bool = False,
        verify_results: bool = False,
        blinding: bool | None = None,
    ) -> None:
        self.supervisor = supervisor
        self.verify_results, self.blinding = bool(verify_results), bool(blinding)
        self.masks = blinding is None or self.blinding
        """Whether jobs on secrets take random masks. `blinding` also splits the secrets."""
        self.may_use_openssl = use_openssl and (supervisor.falls_back or not supervisor.core)

    def with_protections(self, *, verify_results: bool, blinding: bool) -> Runner:
        """Give a runner that has these protections as well as this one's."""
        runner = copy(self)
        runner.verify_results |= verify_results
        runner.blinding |= blinding
        runner.masks |= blinding
        return runner

    def check_private_use(self) -> None:
        """Raise if this device must not be given a private key."""
        core = self.supervisor.core
        if core and not core.constant_time and self.blinding:
            raise InvalidArgument(f"blinding needs a constant-time core, and {core.name} is not")
        self.supervisor.routes.check_constant_time()

    def core_runs(self, routine: Routine, batch: bool) -> bool:
        """Whether the core has a hash unit, and room and arithmetic for a routine that uses it."""
        core = self.supervisor.core
        return bool(core and core.hashes and fits(routine, core, core.contexts if batch else 1))

    @property
    def allows_slots(self) -> bool:
        """Whether the protections suit a key slot, whose routines mask a key and never split it."""
        return self.masks and not self.blinding

    @property
    def uses_slots(self) -> bool:
        """Whether jobs may name key slots. Those that a client of the service makes may not."""
        return self.allows_slots and self.supervisor.backend != "service"

    def takes_openssl(self, routine: Routine, tally: Tally) -> bool:
        """Whether this work on a private key falls to the host, and OpenSSL may have it."""
        return self.may_use_openssl and self.supervisor.on_host(routine, tally)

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
