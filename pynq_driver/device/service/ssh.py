"""A link to a service on another machine: `ssh` runs `pynq-ecc relay` there, and opens no port."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import IO

from pynq_driver.device.service import link, wire
from pynq_driver.device.service.link import READ_BYTES, Link, LinkError
from pynq_driver.errors import InvalidArgument

LOGIN_SECONDS = 60.0
"""Long enough to type a password."""
RETRY_SECONDS = 30.0
"""After a silence, calls fail at once for this long, so that `auto` can get on in software."""
_NETWORK_SECONDS = 10.0
_POLL_SECONDS = 0.2
# No part may begin with a dash, or hold what a shell or ssh's own configuration would expand.
_ADDRESS = re.compile(
    r"ssh://(?P<user>\w[\w.@+-]*@)?(?:(?P<host>\w[\w.-]*)|\[(?P<ipv6>[0-9A-Fa-f:][0-9A-Fa-f:.]+)\])"
    r"(?::(?P<port>\d{1,5}))?(?:/|(?P<path>/[^\x00-\x1f\x7f]+))?",
    re.ASCII,
)
# A PYNQ image puts its Python on the PATH only in a login shell.
_RELAY = 'env PATH="$PATH:/usr/local/share/pynq-venv/bin" pynq-ecc relay'


def ssh_command(address: str) -> list[str]:
    """Give the command that reaches ssh://[user@]host[:port][/socket]."""
    found = _ADDRESS.fullmatch(address)
    if not found or not 0 < int(found["port"] or 22) < 1 << 16:
        raise InvalidArgument(f"{address!r} is not of the form ssh://[user@]host[:port][/socket]")
    port = ["-p", found["port"]] if found["port"] else []
    destination = (found["user"] or "") + (found["host"] or found["ipv6"])
    socket = f" --socket {shlex.quote(found['path'])}" if found["path"] else ""
    return ["ssh", "-T", *port, "--", destination, _RELAY + socket]


class SshLink(Link):
    """The standard input and output of `ssh`.

    Windows cannot wait for a pipe with a time-out, so a thread serves each of the two.
    """

    def __init__(self, address: str) -> None:
        self._command = ssh_command(address)
        self._process: subprocess.Popen[bytes] | None = None
        self._retry_at = 0.0

    def open(self) -> None:
        if time.monotonic() < self._retry_at:
            raise LinkError(f"it fell silent, and is tried again after {RETRY_SECONDS:g} seconds")
        self._messages = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            self._process = process = subprocess.Popen(
                self._command,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._messages,
            )
        except OSError as error:
            self._messages.close()
            raise LinkError(f"ssh cannot be run: {error.strerror}. Install OpenSSH") from None
        self._parent, self._patience, self._unread = os.getpid(), LOGIN_SECONDS, b""
        self._outgoing: SimpleQueue[bytes] = SimpleQueue()
        self._incoming: SimpleQueue[bytes | None] = SimpleQueue()
        """What was read, and None whenever some more has been written."""
        for target, arguments in (
            (_write, (process.stdin, self._outgoing, self._incoming)),
            (_read, (process.stdout, self._incoming)),
        ):
            threading.Thread(target=target, args=arguments, daemon=True).start()

    def note_greeting(self) -> None:
        self._patience = link.SILENT_SECONDS + _NETWORK_SECONDS

    def send(self, data: bytes) -> None:
        self._outgoing.put(data)

    def read_frame(self) -> tuple[int, bytes]:
        while True:
            length, kind = wire.HEAD.unpack(self._read_up_to(wire.HEAD.size, b""))
            if not 0 < length <= wire.MOST_BYTES:
                raise LinkError(
                    "something other than pynq-ecc answered: a file such as .bashrc may print text"
                )
            body = self._read_up_to(length - 1, b"")
            if kind != wire.WORKING:
                return kind, body

    def receive(self, most: int) -> bytes:
        data = self._unread or self._next_chunk()
        self._unread = data[most:]
        return data[:most]

    def _next_chunk(self) -> bytes:
        silent, began = 0.0, time.monotonic()
        while silent < self._patience:
            try:
                chunk = self._incoming.get(timeout=_POLL_SECONDS)
            except Empty:
                silent += _POLL_SECONDS
                continue
            if chunk:
                return chunk
            if chunk is not None:
                cause = self._last_message()
                break
            silent = 0.0
        else:
            cause = f"ssh has brought no sign of life for {self._patience:g} seconds"
        if time.monotonic() - began >= min(self._patience, link.SILENT_SECONDS):
            self._retry_at = time.monotonic() + RETRY_SECONDS
        raise LinkError(cause)

    def _last_message(self) -> str:
        """Give the reason that ssh or the relay printed as it ended."""
        assert self._process
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_NETWORK_SECONDS)
        self._messages.seek(max(0, self._messages.seek(0, os.SEEK_END) - 1024))
        lines = self._messages.read().decode(errors="replace").strip().splitlines()
        return f"ssh ended with {lines[-1]!r}" if lines else "ssh ended, and gave no reason"

    def close(self) -> None:
        process, self._process = self._process, None
        if process is None:
            return
        self._messages.close()
        if os.getpid() == self._parent:
            self._outgoing.put(b"")
            process.terminate()
            try:
                process.wait(_NETWORK_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
        else:
            # While a child holds the pipe open, ssh would outlive a parent that was killed.
            assert process.stdin
            process.stdin.close()


def _write(
    pipe: IO[bytes], outgoing: SimpleQueue[bytes], progress: SimpleQueue[bytes | None]
) -> None:
    with suppress(OSError), pipe:
        while rest := memoryview(outgoing.get()):
            while rest:
                rest = rest[pipe.write(rest[:READ_BYTES]) :]
                progress.put(None)


def _read(pipe: IO[bytes], incoming: SimpleQueue[bytes | None]) -> None:
    with suppress(OSError), pipe:
        while chunk := pipe.read(READ_BYTES):
            incoming.put(chunk)
    incoming.put(b"")
