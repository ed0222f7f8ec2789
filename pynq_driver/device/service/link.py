"""The byte stream between a client and the service, with a limit on every wait.

Normal work can take minutes on a simulator, so no fixed time-out would do. A busy service touches
its socket's file every second instead, and a client waits for as long as that heartbeat goes on.
"""

from __future__ import annotations

import os
import socket
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from pynq_driver.device.service.address import SSH
from pynq_driver.device.service.peers import ROOT, id_of, name_of, peer_of
from pynq_driver.device.service.wire import HEAD, MOST_BYTES, Malformed

USER_VARIABLE = "PYNQ_ECC_SERVICE_USER"
"""Names one more user whose service a client trusts, besides root and its own."""
SILENT_SECONDS = 20.0
"""How long a client waits for a service that neither answers nor has a heartbeat."""
_POLL_SECONDS = 0.2
READ_BYTES = 1 << 16

_Result = TypeVar("_Result")


class LinkError(OSError):
    """A failure whose message tells users the cause. Other `OSError`s mean that it was closed."""


class Link(ABC):
    """A stream to one address, which can be opened again after it has been closed."""

    @abstractmethod
    def open(self) -> None:
        """Connect."""

    @abstractmethod
    def send(self, data: bytes) -> None:
        """Send all of some bytes."""

    @abstractmethod
    def receive(self, most: int) -> bytes:
        """Give some bytes, or none at the end of the stream."""

    @abstractmethod
    def close(self) -> None:
        """Disconnect. After a fork, this must leave the parent connected."""

    @abstractmethod
    def note_greeting(self) -> None:
        """Learn that the service has answered since `open`."""

    def read_frame(self) -> tuple[int, bytes]:
        """Give the kind and the body of the one frame that is due."""
        data = self.receive(READ_BYTES)
        if len(data) < HEAD.size:
            data = self._read_up_to(HEAD.size, data)
        length, kind = HEAD.unpack_from(data)
        if len(data) != 4 + length:
            if not len(data) - 4 < length <= MOST_BYTES:
                raise Malformed("the frame has the wrong length")
            data = self._read_up_to(4 + length, data)
        return kind, data[HEAD.size :]

    def _read_up_to(self, size: int, start: bytes) -> bytes:
        data = bytearray(start)
        while len(data) < size:
            if not (more := self.receive(size - len(data))):
                if data:
                    raise LinkError("it hung up in the middle of a reply: its log says why")
                raise ConnectionResetError
            data += more
        return bytes(data)


class UnixLink(Link):
    """A Unix socket whose listener is trusted. `on_heartbeat` is called during a long wait."""

    _socket: socket.socket

    def __init__(self, path: str, on_heartbeat: Callable[[], object] = lambda: None) -> None:
        self._path, self._on_heartbeat = path, on_heartbeat
        self._inode: int | None = None
        self._stopped_at: int | None = None
        """The last heartbeat of a service that then fell silent, until it answers again."""

    def open(self) -> None:
        if not hasattr(socket, "AF_UNIX"):
            raise LinkError(f"this system has no Unix sockets: use the address {SSH}user@host")
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(_POLL_SECONDS)
        try:
            self._inode = os.stat(self._path).st_ino
            try:
                self._connect()
            except TimeoutError:
                self._keep_trying(self._connect)
        except (FileNotFoundError, ConnectionRefusedError):
            raise LinkError("nothing listens there: start it with `pynq-ecc serve`") from None
        except PermissionError:
            raise LinkError(
                "this user may not open its socket, or a folder above it. The socket is open to "
                "the service's --group, which a new member must log in again to use"
            ) from None
        _check_listener(peer_of(self._socket).user)

    def _connect(self) -> None:
        try:
            self._socket.connect(self._path)
        except BlockingIOError:  # The queue of new connections is full.
            time.sleep(_POLL_SECONDS)
            raise TimeoutError from None

    def send(self, data: bytes) -> None:
        try:
            sent = self._socket.send(data)
        except TimeoutError:
            sent = 0
        while sent < len(data):
            sent += self._keep_trying(partial(self._socket.send, memoryview(data)[sent:]))

    def receive(self, most: int) -> bytes:
        try:
            return self._socket.recv(most)
        except TimeoutError:
            pass
        return self._keep_trying(partial(self._socket.recv, most))

    def _keep_trying(self, attempt: Callable[[], _Result]) -> _Result:
        # Attempts are counted and no clock is read, as this process may itself be suspended.
        beat = self._heartbeat()
        silent = SILENT_SECONDS if beat and beat == self._stopped_at else 0.0
        while silent < SILENT_SECONDS:
            try:
                return attempt()
            except TimeoutError:
                silent += _POLL_SECONDS
            if (latest := self._heartbeat()) != beat:
                beat, silent = latest, 0.0
                self._on_heartbeat()
        self._stopped_at = beat
        raise LinkError(f"it has given no sign of life for {SILENT_SECONDS:g} seconds or more")

    def _heartbeat(self) -> int | None:
        """None if the file is gone, or has become that of another service."""
        try:
            status = os.stat(self._path)
        except OSError:
            return None
        return status.st_mtime_ns if status.st_ino == self._inode else None

    def note_greeting(self) -> None:
        self._stopped_at = None

    def close(self) -> None:
        if hasattr(self, "_socket"):
            self._socket.close()


def _check_listener(user: int) -> None:
    """Whoever listens gets the client's private keys, and decides its verdicts."""
    if user in (ROOT, os.geteuid()):
        return
    if not (named := os.environ.get(USER_VARIABLE)) or user != id_of("user", named):
        name = name_of("user", user)
        raise LinkError(
            f"the user {name} listens there, and not root or you. If you trust that user with "
            f"your keys, set {USER_VARIABLE}={name}"
        )
