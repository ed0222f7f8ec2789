"""The operating system of a virtual board. Its time is the simulation's."""

import math
from pathlib import Path
from typing import IO, Protocol

from overlay.virtual.fabric import Fabric


class Chip(Protocol):
    """What the host needs of its board."""

    fabric: Fabric

    @property
    def clock_mhz(self) -> float: ...


class VirtualHost:
    """The `Host` of a virtual board."""

    name = "virtual"
    shortest_sleep = 0.0

    def __init__(self, board: Chip, directory: Path) -> None:
        self.lock_directory = directory / "locks"
        self.downloaded: tuple[Path, str] | None = None
        self._board = board
        self._seconds = 0.0
        self._simulator: object = None
        self._cycle = 0

    def now(self) -> float:
        if (simulator := self._board.fabric.simulator) is not None:
            if simulator is not self._simulator:
                self._simulator, self._cycle = simulator, 0
            cycle = simulator.cycle
            self._seconds += (cycle - self._cycle) / (self._board.clock_mhz * 1e6)
            self._cycle = cycle
        return self._seconds

    def sleep(self, seconds: float, wake_on: int | None = None) -> None:
        """Let time pass, up to the PS's interrupt number `wake_on` if there is one."""
        deadline = self.now() + seconds
        fabric = self._board.fabric
        if fabric.simulator is not None:
            fabric.simulator.run(math.ceil(seconds * self._board.clock_mhz * 1e6))
        if wake_on in fabric.controllers and fabric.controllers[wake_on].output:
            return
        # The simulator stops once its irq is high. The core is then idle, so the rest is skipped.
        self._seconds = max(self.now(), deadline)

    def open_interrupt(self, irq: int) -> "VirtualLine":
        return VirtualLine(self, irq)

    def last_download(self) -> tuple[Path, str] | None:
        return self.downloaded

    def recorded_digest(self) -> str | None:
        return self.downloaded[1] if self.downloaded else None

    def forget_download(self) -> None:
        self.downloaded = None

    def download_stamp(self) -> object:
        return self.downloaded

    def fabric_configured(self) -> bool:
        return self.downloaded is not None

    def fabric_in_use(self) -> bool:
        return False

    def start_guard(self, address: int, lock: IO[str]) -> None:
        """The simulated core and its memory end with this process, so they need no guard."""
        lock.close()


class VirtualLine:
    """An interrupt line of a virtual board."""

    def __init__(self, host: VirtualHost, irq: int) -> None:
        self._host, self._irq = host, irq

    def wait(self, seconds: float) -> None:
        self._host.sleep(seconds, self._irq)

    def close(self) -> None:
        """It holds nothing to release."""
