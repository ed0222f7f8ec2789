"""What every supervisor offers, and the account that it keeps of each call."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from hw.spec.core import Core
from pynq_driver.backends.bus import Words
from pynq_driver.compiler.graph import Routine
from pynq_driver.errors import HardwareError, InvalidArgument

if TYPE_CHECKING:
    from pynq_driver.supervisor.hardware import HardwareSupervisor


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


@dataclass(frozen=True)
class Outcome:
    faults: int
    values: tuple[int, ...] = field(repr=False)


@dataclass
class Tally:
    cycles: int = 0
    bus_calls: int = 0
    used_software: bool = False

    def clear(self) -> None:
        self.cycles, self.bus_calls, self.used_software = 0, 0, False


class Supervisor(ABC):
    """`run` and `run_blocks` are used inside `call`, and may be used inside `run_blocks`."""

    BLOCK_JOBS = 384
    """The most that the core takes unattended. A multiple of its contexts wastes none."""

    def __init__(self, backend: str, core: Core | None, clock_mhz: float | None) -> None:
        self.backend, self.core, self.clock_mhz = backend, core, clock_mhz
        self.last_run: Run | None = None
        self.fallbacks = 0
        self.tally = Tally()
        self._lock = threading.RLock()
        self._depth = 0
        self._closed = False

    @property
    def hardware(self) -> "HardwareSupervisor | None":
        """What takes compiled programs, if there is a core."""
        return None

    @contextmanager
    def call(self) -> Iterator[None]:
        """Hold the device for one public call, and account for it in `last_run`."""
        with self._lock:
            if self._closed:
                raise HardwareError("the device is closed")
            if self._depth == 0:
                self.tally.clear()
            self._depth += 1
            try:
                yield
            finally:
                self._depth -= 1
                if self._depth == 0:
                    self.last_run = self._account()

    def _account(self) -> Run:
        tally = self.tally
        if self.clock_mhz is None or tally.used_software:
            return Run("software", None, tally.bus_calls, None)
        return Run(self.backend, tally.cycles, tally.bus_calls, tally.cycles / self.clock_mhz / 1e6)

    def run(self, routine: Routine, *inputs: int) -> Outcome:
        if len(inputs) != routine.inputs or any(v < 0 or v >> routine.bits for v in inputs):
            raise InvalidArgument(
                f"{routine.name} takes {routine.inputs} integers of at most {routine.bits} bits"
            )
        return self._run(routine, inputs)

    @abstractmethod
    def _run(self, routine: Routine, inputs: tuple[int, ...]) -> Outcome: ...

    @abstractmethod
    def run_blocks(self, routine: Routine, blocks: Iterable[Words]) -> Generator[Words, None, None]:
        """For each block of jobs, one to a row, its results: the fault word, then the outputs."""

    def close(self) -> None:
        with self._lock:
            if not self._closed:
                self._closed = True
                self._release()

    @abstractmethod
    def _release(self) -> None: ...
