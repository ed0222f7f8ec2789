"""Jobs on the host's processor: by choice, or where the coprocessor cannot take them."""

import logging
from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from pynq_driver.backends.bus import Words
from pynq_driver.compiler.evaluate import evaluate
from pynq_driver.compiler.routine import Routine
from pynq_driver.errors import HardwareError
from pynq_driver.supervisor.base import Outcome, Run, Supervisor
from pynq_driver.supervisor.hardware import HardwareSupervisor

_Result = TypeVar("_Result")
_log = logging.getLogger("pynq_driver")


class SoftwareSupervisor(Supervisor):
    def __init__(self) -> None:
        super().__init__("software", None, None)
        self._warned: set[str] = set()

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            _log.warning("%s", message)

    def _run(self, routine: Routine, inputs: tuple[int, ...]) -> Outcome:
        self.tally.used_software = True
        self.tally.evaluated_secrets |= routine.secret
        return Outcome(*evaluate(routine, inputs))

    def prefers_openssl(self, routine: Callable[[], Routine]) -> bool:
        return self.use_openssl

    def in_openssl(self, work: Callable[[], _Result]) -> _Result:
        if self.blinding:
            self._warn_once(
                "pynq-ecc's blinding does not apply to keys that OpenSSL takes: "
                "they have OpenSSL's own protections"
            )
        return super().in_openssl(work)

    def _account(self) -> Run:
        by_openssl = self.tally.used_openssl and not self.tally.evaluated_secrets
        return replace(super()._account(), by_openssl=by_openssl)

    def _release(self) -> None:
        pass


class FallbackSupervisor(SoftwareSupervisor):
    """The coprocessor where there is one and it serves the job, else software.

    Each cause is logged once, and each fault unless it only repeats the last call's. `fallbacks`
    counts the calls that ran in software.
    """

    def __init__(self, hardware: HardwareSupervisor | None, reason: str | None) -> None:
        super().__init__()
        self._hardware = hardware
        self._redoing = False
        self._fault: str | None = None
        self._last_fault: str | None = None
        if hardware is not None:
            self.backend, self.core = hardware.backend, hardware.core
            self.clock_mhz, self.tally = hardware.clock_mhz, hardware.tally
        if reason is not None:
            self._report(reason)

    @property
    def hardware(self) -> HardwareSupervisor | None:
        return self._hardware

    def _report(self, reason: str) -> None:
        self._warn_once(f"pynq-ecc is computing in software: {reason}")

    def after_fault(self, fault: HardwareError, redo: Callable[[], _Result]) -> _Result:
        if self._hardware is None or self._redoing:
            raise fault
        with suppress(HardwareError):
            self.reload()
        if str(fault) not in (self._fault, self._last_fault):
            _log.warning("pynq-ecc is redoing a job in software after a fault: %s", fault)
        self._fault, self._redoing = str(fault), True
        try:
            return redo()
        finally:
            self._redoing = False

    def reload(self) -> None:
        if not self._redoing:
            super().reload()

    def _serving(self, routine: Routine) -> HardwareSupervisor | None:
        if self._redoing:
            return None
        if self._hardware is not None and (reason := self._hardware.why_not(routine)):
            self._report(f"the curve is not served: {reason}")
            return None
        return self._hardware

    def prefers_openssl(self, routine: Callable[[], Routine]) -> bool:
        return self.use_openssl and not (self._hardware and self._serving(routine()))

    def _run(self, routine: Routine, inputs: tuple[int, ...]) -> Outcome:
        if hardware := self._serving(routine):
            return hardware.run(routine, *inputs)
        return super()._run(routine, inputs)

    def run_blocks(self, routine: Routine, blocks: Iterable[Words]) -> Generator[Words, None, None]:
        if hardware := self._serving(routine):
            return hardware.run_blocks(routine, blocks)
        return super().run_blocks(routine, blocks)

    def _account(self) -> Run:
        self.fallbacks += self.tally.used_software
        self._last_fault, self._fault = self._fault, None
        self._redoing = False  # Ctrl-C can skip the end of `after_fault`
        return super()._account()

    def _release(self) -> None:
        if self._hardware is not None:
            self._hardware.close()
