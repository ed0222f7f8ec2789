"""Starts the process that stops the core and wipes its buffers if their owner is killed.

The kernel frees a buffer once nobody has XRT's device file open, whatever the core is doing. The
guard shares that open file, so the memory stays allocated until the core has stopped.
"""

import json
import os
import socket
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from overlay.forks import watch_forks

COMMAND = [sys.executable, "-I", "-S", str(Path(__file__).with_name("guard_process.py"))]
# The shell ends at once, so the guard is no child of ours, and is spared a kill of our descendants.
# It inherits the ignored signals, which a shutdown sends to all of a service's processes.
_DETACHED = ["/bin/sh", "-c", 'trap "" HUP INT QUIT TERM; "$@" &', "sh"]
_START_SECONDS = 60


class Guard:
    """The owner's end of a guard. `settings` are the keywords of `guard_process.stop_core`.

    The guard holds `lock` until it has finished, which keeps the next owner waiting.
    """

    def __init__(self, settings: Mapping[str, Any], lock: IO[str]) -> None:
        self._settings, self._lock = settings, lock
        self._addresses: set[int] = set()
        self._start()
        watch_forks(self)

    def hold(self, address: int, mapped_at: int) -> None:
        """Return once the guard keeps the buffer with this bus address and virtual address."""
        self._addresses.add(address)
        files = _files_behind(mapped_at)
        try:
            self._tell(files)
        except ConnectionError:  # Somebody has killed it.
            self._socket.close()
            self._start()
            self._tell(files)

    def forget(self, address: int) -> None:
        """Note that the owner has freed a buffer."""
        self._addresses.discard(address)

    def dismiss(self) -> None:
        """End the guard without any access to the core."""
        import fcntl

        if not self._lock.closed:
            with suppress(OSError):
                self._socket.send(b"null", socket.MSG_NOSIGNAL)
            fcntl.flock(self._lock, fcntl.LOCK_UN)
        self.after_fork()

    def close(self) -> None:
        """End the guard. Buffers that the owner could not free are left to it, as after a kill."""
        if not self._addresses:
            self.dismiss()
        self.after_fork()

    def after_fork(self) -> None:
        """Close this process's files. The guard acts once no process has the socket open."""
        self._socket.close()
        self._lock.close()

    def _start(self) -> None:
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._socket.settimeout(_START_SECONDS)
        with theirs:
            files = theirs.fileno(), self._lock.fileno()
            subprocess.run(
                [*_DETACHED, *COMMAND, *map(str, files), json.dumps(self._settings)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                pass_fds=files,
                start_new_session=True,
                check=True,
            )

    def _tell(self, files: list[int]) -> None:
        socket.send_fds(self._socket, [json.dumps(list(self._addresses)).encode()], files)
        if not self._socket.recv(1):
            raise ConnectionError("the process that guards the buffers has ended")


def _files_behind(mapped_at: int) -> list[int]:
    """This process's descriptors for the file that is mapped at a virtual address."""
    name, files = None, []
    for line in Path("/proc/self/maps").read_bytes().splitlines():
        span, *fields = line.split(maxsplit=5)
        start, end = (int(each, 16) for each in span.split(b"-"))
        if start <= mapped_at < end:
            name = fields[-1]
    for number in os.listdir(b"/proc/self/fd"):
        with suppress(FileNotFoundError):  # such as the listing's own
            if os.readlink(b"/proc/self/fd/" + number) == name:
                files.append(int(number))
    return files
