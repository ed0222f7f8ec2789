"""Keeps two users off one coprocessor, which PYNQ does not. A lock ends with its process."""

import os
from pathlib import Path
from typing import IO

from overlay.forks import watch_forks
from pynq_driver.errors import BackendUnavailable


class Locks:
    """A share in the fabric, which keeps others from reloading it, and then one block."""

    def __init__(self, directory: Path) -> None:
        directory.mkdir(mode=0o700, exist_ok=True)
        self._directory = directory
        self._files: dict[str, IO[str]] = {}
        watch_forks(self)

    def share_fabric(self) -> None:
        if not self._take("fabric", exclusive=False):
            raise BackendUnavailable("another process is loading an overlay: try again")

    def own_fabric(self) -> None:
        if not self._take("fabric", exclusive=True):
            raise BackendUnavailable(
                "loading an overlay would replace a coprocessor that is in use: close its device"
            )

    def own_block(self, address: int) -> None:
        name = f"{address:08x}"
        taken = self._take(name, exclusive=True)
        file = self._files[name]
        if not taken:
            file.seek(0)
            holder = file.read()
            who = "this process" if holder == str(os.getpid()) else f"process {holder or '?'}"
            raise BackendUnavailable(
                f"the coprocessor is in use by {who}: close that device, or restart its kernel. "
                "Processes can share it as clients of the service: start `pynq-ecc serve "
                '--backend board`, and connect to "auto" or "service"'
            )
        file.truncate(0)
        print(os.getpid(), end="", file=file, flush=True)

    def close(self) -> None:
        import fcntl

        # A child that has only just been forked still has the files open.
        for file in self._files.values():
            fcntl.flock(file, fcntl.LOCK_UN)
        self.after_fork()

    def after_fork(self) -> None:
        """Closing a child's files leaves the parent's locks, and lets them end with the parent."""
        while self._files:
            self._files.popitem()[1].close()

    def _take(self, name: str, exclusive: bool) -> bool:
        import fcntl  # Windows lacks it, and `auto` imports this module there too

        if name not in self._files:
            self._files[name] = (self._directory / f"{name}.lock").open("a+")
        mode = fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH
        try:
            fcntl.flock(self._files[name], mode | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True
