"""Keeps two users off one coprocessor, which PYNQ does not. A lock ends with its process."""

import os
import time
from pathlib import Path
from typing import IO

from overlay.forks import watch_forks
from pynq_driver.errors import BackendUnavailable

_GUARD_SECONDS = 10
"""For a killed owner's guard to stop the core."""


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
        for path in self._directory.glob("*.guard"):
            _lock_after_guard(path).close()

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

    def guard_lock(self, address: int) -> IO[str]:
        """Take the lock for a new guard of our block, once the last owner's guard has finished."""
        return _lock_after_guard(self._directory / f"{address:08x}.guard")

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
        if name not in self._files:
            self._files[name] = (self._directory / f"{name}.lock").open("a+")
        return _try_lock(self._files[name], exclusive)


def _try_lock(file: IO[str], exclusive: bool) -> bool:
    import fcntl  # Windows lacks it, and `auto` imports this module there too

    try:
        fcntl.flock(file, (fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _lock_after_guard(path: Path) -> IO[str]:
    file, deadline = path.open("a"), time.monotonic() + _GUARD_SECONDS
    while not _try_lock(file, exclusive=True):
        if time.monotonic() > deadline:
            file.close()
            raise BackendUnavailable(
                "the coprocessor's last owner has ended, but its pynq-ecc-guard process has not"
            )
        time.sleep(0.005)
    return file
