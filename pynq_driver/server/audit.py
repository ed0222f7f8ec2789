"""The audit log: a line of JSON for each use or change of a named key, and for each refusal."""

from __future__ import annotations

import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from pynq_driver.server.log import log

ROTATED_BYTES = 64 << 20
ROTATED_FILES = 4
"""How many full files are kept beside the one that is being written."""


def default_path() -> Path:
    """Give a file in systemd's folder for the unit's logs, or else in the user's."""
    from platformdirs import user_log_dir

    return Path(os.environ.get("LOGS_DIRECTORY") or user_log_dir("pynq-ecc"), "audit.log")


def fields(**values: Any) -> bytes:
    """Write members of a line. JSON's escapes keep a name from breaking out of it."""
    return json.dumps(values)[1:-1].encode()


class Audit:
    """Appends to a file. A line that the file cannot take goes to the service's messages.

    Without a `path` it uses the default one, which it rotates so that it cannot fill the disk.
    """

    def __init__(self, path: Path | None = None) -> None:
        self.path, self._rotates = (path or default_path()).absolute(), path is None
        self.failure: str | None = None
        """Why the last line could not be written."""
        self._descriptor, self._size = -1, 0
        self._second, self._start = 0, b""
        if self._rotates:
            self.reopen()
        else:
            self._open()

    def _open(self) -> None:
        if self._rotates:
            self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
        # A pipe whose reader has stalled must not stop the service.
        flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK
        descriptor = os.open(self.path, flags, 0o600)
        self.close()
        self._descriptor, self._size = descriptor, os.fstat(descriptor).st_size

    def reopen(self) -> None:
        """Go on in the file that has the path now, as after logrotate."""
        try:
            self._open()
        except OSError as error:
            self._note_failure(error.strerror)

    def write(self, members: bytes) -> None:
        """Add a line with the time and these `fields`."""
        if (second := int(time.time())) != self._second:
            stamp = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(second))
            self._second, self._start = second, b"{%s, " % fields(time=stamp)
        line = self._start + members + b"}\n"
        try:
            if (written := os.write(self._descriptor, line)) < len(line):
                with suppress(OSError):  # Half a line would spoil the next one.
                    end = os.lseek(self._descriptor, 0, os.SEEK_CUR)
                    os.ftruncate(self._descriptor, end - written)
                raise OSError(None, "it has no room")
        except OSError as error:
            self._note_failure(error.strerror)
            log.warning("%s", line.decode().rstrip())
            return
        self.failure = None
        self._size += written
        if self._size > ROTATED_BYTES and self._rotates:
            self._rotate()

    def _note_failure(self, cause: str | None) -> None:
        if self.failure is None:
            self.failure = cause
            log.error("cannot write %r, so its lines come here: %s", str(self.path), cause)

    def _rotate(self) -> None:
        names = [str(self.path), *(f"{self.path}.{n + 1}" for n in range(ROTATED_FILES))]
        for older in range(ROTATED_FILES, 0, -1):
            with suppress(OSError):
                os.replace(names[older - 1], names[older])
        self.reopen()
        self._size = 0

    def close(self) -> None:
        """Close the file."""
        if self._descriptor >= 0:
            os.close(self._descriptor)
            self._descriptor = -1
