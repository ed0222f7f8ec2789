"""What the board code needs of the operating system, beyond what a PYNQ device gives it."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Protocol

from pynq_driver.engine.backends.board.guard import Guard


class InterruptLine(Protocol):
    """One of the PS's interrupt inputs."""

    def wait(self, seconds: float) -> None:
        """Return once the line is high, or after `seconds`. It may return early."""

    def close(self) -> None: ...


class Host(Protocol):
    """Linux on a board. A PYNQ device with an `ecc_host` attribute brings its own."""

    name: str
    lock_directory: Path
    shortest_sleep: float
    """In seconds. A job that ends sooner is polled for."""

    def now(self) -> float: ...

    def sleep(self, seconds: float) -> None: ...

    def open_interrupt(self, irq: int) -> InterruptLine: ...

    def last_download(self) -> tuple[Path, str] | None:
        """The path and SHA-1 of the bitstream in the fabric, if a record of this boot has them."""

    def recorded_digest(self) -> str | None:
        """The SHA-1 on record, even if that is of an earlier boot, or of a load under way."""

    def forget_download(self) -> None:
        """Delete the record, of whichever boot."""

    def download_stamp(self) -> object:
        """Something cheap to get, that changes whenever that record does."""

    def fabric_configured(self) -> bool:
        """Whether the fabric holds a design, be it on record or not."""

    def fabric_in_use(self) -> bool:
        """Whether another live process has the fabric mapped."""

    def start_guard(self, address: int, lock: IO[str]) -> Guard | None:
        """Guard the core at an address, if it outlives this process. This takes over `lock`."""


@dataclass(frozen=True)
class Loaded:
    """The bitstream that the fabric holds."""

    path: Path
    digest: str

    @classmethod
    def on(cls, host: Host) -> "Loaded | None":
        # PYNQ writes its record before the load, which may then fail.
        record = host.last_download() if host.fabric_configured() else None
        return None if record is None else cls(*record)

    def matches(self, bitstream: Path) -> bool:
        """Whether a file, as it is now, is what was loaded."""
        try:
            return hashlib.sha1(bitstream.read_bytes()).hexdigest() == self.digest
        except OSError:
            return False
