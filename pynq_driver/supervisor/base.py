"""What every supervisor offers, and the account that it keeps of each call."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from hw.spec.core import Core
from overlay.forks import watch_forks
from pynq_driver import display
from pynq_driver.backends.bus import Bus, Words
from pynq_driver.backends.words import from_words, to_words
from pynq_driver.compiler.routine import Routine
from pynq_driver.errors import HardwareError, InvalidArgument
from pynq_driver.programs import KeyRoutine
from pynq_driver.supervisor.breakdown import Breakdown, BusCost, Traffic, host_clock
from pynq_driver.supervisor.turn import Turn

if TYPE_CHECKING:
    from pynq_driver.supervisor.hardware import HardwareSupervisor

_Result = TypeVar("_Result")
Opener = Callable[[Core], Bus]


@dataclass(frozen=True)
class Run:
    """What one call cost."""

    backend: str
    """What computed it."""
    cycles: int | None
    """From the core's own counter; None in software."""
    bus_calls: int
    """Reads and writes made from Python. A block transfer is one."""
    seconds: float | None
    """The cycles at the core's clock, which off the board is an estimate."""
    breakdown: Breakdown = field(compare=False, repr=False)
    in_software: tuple[str, ...] = ()
    """The parts that the core lacks, and that the host did for it."""
    by_openssl: bool = False
    """Whether, in software, OpenSSL did all the work on private keys."""

    def _repr_html_(self) -> str:
        spent, on_core = self.breakdown, self.cycles is not None
        times = {"Compute": spent.compute}
        if on_core:
            bus = spent.transfer_in + spent.transfer_out
            times |= {
                "Transfers": bus,
                "Host": spent.host - spent.overlapped,
                "In all": spent.total,
            }
        rows = {
            "Cycles": self.cycles,
            "Bus calls": self.bus_calls or None,
            **{name: display.duration(seconds) for name, seconds in times.items()},
            "Left to the host": ", ".join(self.in_software) or None,
            "By OpenSSL": self.by_openssl or None,
        }
        simulated = on_core and self.backend != "board"
        remark = "The clock is estimated, and transfers are priced." if simulated else ""
        return display.facts(f"Run on {self.backend}", rows) + display.note(remark)


@dataclass(frozen=True)
class Outcome:
    faults: int
    values: tuple[int, ...] = field(repr=False)


@dataclass
class Tally:
    cycles: int = 0
    bus_calls: int = 0
    used_software: bool = False
    used_openssl: bool = False
    evaluated_secrets: bool = False
    traffic: Traffic = field(default_factory=Traffic)
    began: float = 0.0
    in_software: set[str] = field(default_factory=set)

    def clear(self) -> None:
        self.cycles, self.bus_calls, self.used_software = 0, 0, False
        self.traffic, self.began = Traffic(), host_clock()
        self.in_software.clear()
        self.used_openssl = self.evaluated_secrets = False


class Supervisor(ABC):
    """`run` and `run_blocks` are used inside `call`, and may be used inside `run_blocks`."""

    BLOCK_JOBS = 384
    """The most that the core takes unattended. A multiple of its contexts wastes none."""

    def __init__(self, backend: str, core: Core | None, clock_mhz: float | None) -> None:
        self.backend, self.core, self.clock_mhz = backend, core, clock_mhz
        self.last_run: Run | None = None
        self.fallbacks = 0
        self.allow_variable_time = True
        self.use_openssl = self.verify_results = self.blinding = False
        self.bus_cost = BusCost()
        self.tally = Tally()
        self._lock = threading.RLock()
        self._closed = False
        watch_forks(self)

    @property
    def hardware(self) -> "HardwareSupervisor | None":
        """What takes compiled programs, if there is a core."""
        return None

    def call(self) -> AbstractContextManager[object]:
        """Hold the device for one public call, and account for it in `last_run`."""
        if self._in_call():
            self._check_open()
            return nullcontext()
        return Turn(self._accounted())

    def _accounted(self) -> Generator[None, None, None]:
        with self._hold():
            self._check_open()
            hardware = self.hardware
            if hardware:
                hardware.tidy()
            self.tally.clear()
            try:
                yield
            finally:
                if hardware:
                    hardware.tidy()
                self.last_run = self._account()

    def _hold(self) -> AbstractContextManager[object]:
        return nullcontext() if self._in_call() else Turn(self._locked())

    def _locked(self) -> Generator[None, None, None]:
        try:
            with (self.hardware or self)._lock:
                yield
        finally:
            # Under a debugger or a profiler, an interrupt can come just before `with` releases it.
            if self._in_call():
                (self.hardware or self)._lock.release()

    def _in_call(self) -> bool:
        """Whether this thread holds the device. `auto` and its core have one lock between them."""
        return (self.hardware or self)._lock._is_owned()  # type: ignore[attr-defined]

    def _check_open(self) -> None:
        if self._closed:
            raise HardwareError("the device is closed")

    def after_fork(self) -> None:
        if self._held_elsewhere():
            self._lock = threading.RLock()

    def _held_elsewhere(self) -> bool:
        if free := self._lock.acquire(blocking=False):
            self._lock.release()
        return not free

    def guarded(self, work: Callable[[], _Result]) -> _Result:
        """A `call` whose faults go to `after_fault`. `work` must bear being done again."""
        with self.call():
            try:
                return work()
            except HardwareError as fault:
                return self.after_fault(fault, work)

    def after_fault(self, fault: HardwareError, redo: Callable[[], _Result]) -> _Result:
        """Wipe the core, and raise the fault. Only `auto` has somewhere else to `redo` the work."""
        with suppress(HardwareError):
            self.reload()
        raise fault

    def reload(self) -> None:
        """Reset the core, so that no damage to a resident program or table reaches the next job."""
        if hardware := self.hardware:
            hardware.start_afresh()

    def _account(self) -> Run:
        tally = self.tally
        seconds = None
        if self.clock_mhz is not None and not tally.used_software:
            seconds = tally.cycles / self.clock_mhz / 1e6
        price = None if self.backend == "board" else self.bus_cost
        breakdown = tally.traffic.breakdown(host_clock() - tally.began, seconds, price)
        if seconds is None:
            return Run("software", None, tally.bus_calls, None, breakdown)
        helped = tuple(sorted(tally.in_software))
        return Run(self.backend, tally.cycles, tally.bus_calls, seconds, breakdown, helped)

    def run(self, routine: Routine, *inputs: int) -> Outcome:
        if len(inputs) != routine.inputs or any(v < 0 or v >> routine.bits for v in inputs):
            raise InvalidArgument(
                f"{routine.name} takes {routine.inputs} integers of at most {routine.bits} bits"
            )
        if isinstance(routine, KeyRoutine):
            self.check_private_use()
        return self._run(routine, inputs)

    def prefers_openssl(self, routine: Callable[[], Routine]) -> bool:
        """Whether this work on a private key falls to the host, and OpenSSL may have it."""
        return False

    def in_openssl(self, work: Callable[[], _Result]) -> _Result:
        """Account for work that OpenSSL does in place of a job."""
        self.tally.used_software = self.tally.used_openssl = True
        return work()

    def check_private_use(self) -> None:
        core = self.core
        if core and not core.constant_time and self.blinding:
            raise InvalidArgument(f"blinding needs a constant-time core, and {core.name} is not")
        if core and not core.constant_time and not self.allow_variable_time:
            raise InvalidArgument(
                f"the {core.name} core's timing depends on secrets, so it refuses private keys; "
                "allow_variable_time (--allow-variable-time) overrides this"
            )

    @abstractmethod
    def _run(self, routine: Routine, inputs: tuple[int, ...]) -> Outcome: ...

    def run_blocks(self, routine: Routine, blocks: Iterable[Words]) -> Generator[Words, None, None]:
        """For each block of jobs, one to a row, its results: the fault word, then the outputs."""
        for block in blocks:
            results = np.empty((len(block), 1 + routine.outputs * routine.words), np.uint32)
            for job, result in zip(block, results, strict=True):
                outcome = self.run(routine, *from_words(job, routine.words))
                result[0] = outcome.faults
                result[1:] = to_words(outcome.values, routine.words).ravel()
            yield results

    def swap(self, core: Core, open_bus: "Opener", reopen: "Opener") -> None:
        """Go on with another core. If that fails, `reopen` brings the present one back."""
        if self._in_call():
            raise InvalidArgument("the core cannot be swapped from inside a batch")
        with self._hold():
            self._check_open()
            if hardware := self.hardware:
                try:
                    hardware.replace_bus(core, open_bus, reopen)
                finally:
                    self._closed = hardware._closed
                self.core, self.clock_mhz = hardware.core, hardware.clock_mhz

    def close(self) -> None:
        """Closing again finishes a close that was interrupted."""
        with self._hold():
            self._closed = True
            self._release()

    @abstractmethod
    def _release(self) -> None: ...
