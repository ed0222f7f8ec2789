"""The token's connections. Each has a thread, so one that stalls holds up no other."""

from __future__ import annotations

import select
import socket
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial

from pynq_driver.device.service.delegate import Delegate
from pynq_driver.device.service.peers import peer_of
from pynq_driver.server.log import Warnings, log
from pynq_driver.server.pkcs11.calls import Client
from pynq_driver.server.pkcs11.constants import CKR
from pynq_driver.server.pkcs11.lifeline import LIFELINE
from pynq_driver.server.pkcs11.messages import FRAME, failure

MOST_CLIENTS = 256
MOST_BYTES = 64 << 10
"""In one request."""
_VERSION = b"\0"


class _Connection:
    def __init__(self, opened: socket.socket) -> None:
        self.socket, self.peer = opened, peer_of(opened)
        self.stalled_since: float | None = time.monotonic()
        """None while an initialized client is idle, or waits for us."""


class Token:
    """Serves the keys of the service at `address`.

    `hold_lifeline` takes over a connection from the service, and returns when that has stopped.
    """

    def __init__(self, address: str, hold_lifeline: Callable[[socket.socket], None]) -> None:
        self._address, self._hold_lifeline = address, hold_lifeline
        self._connections: list[_Connection] = []
        self._lock = threading.Lock()
        self._woken, self._wake = socket.socketpair()
        self._wake.setblocking(False)
        self._warnings = Warnings()

    def run(self, listener: socket.socket, *, until_unused: bool) -> None:
        """Accept clients for ever, or until the last connection has ended."""
        while self._connections or not until_unused:
            ready, _, _ = select.select([listener, self._woken], [], [])
            if self._woken in ready:
                self._woken.recv(4096)
            if listener in ready:
                try:
                    self.admit(listener.accept()[0])
                except (OSError, RuntimeError) as error:
                    self._report("cannot take a client", str(error))
                    time.sleep(0.1)

    def admit(self, opened: socket.socket) -> None:
        """Start to serve a connection, and make room for it if need be."""
        opened.setblocking(True)
        connection = _Connection(opened)
        with self._lock:
            self._connections.append(connection)
            if len(self._connections) > MOST_CLIENTS:
                self._drop_one()
        try:
            threading.Thread(target=self._serve, args=[connection], daemon=True).start()
        except RuntimeError:
            self._forget(connection)
            raise

    def _drop_one(self) -> None:
        """The user with the most loses the one that has stalled longest, or else the newest."""
        ((user, held),) = Counter(each.peer.user for each in self._connections).most_common(1)
        theirs = [each for each in reversed(self._connections) if each.peer.user == user]
        dropped = min(theirs, key=lambda each: each.stalled_since or float("inf"))
        self._connections.remove(dropped)
        with suppress(OSError):
            dropped.socket.shutdown(socket.SHUT_RDWR)
        self._report("is full", f"dropped a client of user {user}, who has {held - 1} more")

    def _forget(self, connection: _Connection) -> None:
        with self._lock, suppress(ValueError), closing(connection.socket):
            self._connections.remove(connection)
        with suppress(BlockingIOError):
            self._wake.send(b"\0")

    def _serve(self, connection: _Connection) -> None:
        try:
            if (first := connection.socket.recv(1)) == LIFELINE:
                connection.stalled_since = None
                self._hold_lifeline(connection.socket)
            elif first:
                connection.socket.sendall(_VERSION)
                service = Delegate(self._address, connection.peer, "pkcs11")
                client = Client(service, partial(self._report, "failed a call"))
                with closing(service):
                    self._converse(connection, client)
        except OSError:
            pass  # The client has gone.
        except Exception:
            log.exception("the token dropped a client after an error of its own")
        finally:
            self._forget(connection)

    def _converse(self, connection: _Connection, client: Client) -> None:
        send, receive = connection.socket.sendall, connection.socket.recv
        while head := receive(FRAME.size):
            connection.stalled_since = connection.stalled_since or time.monotonic()
            if len(head) < FRAME.size:
                head += receive(FRAME.size - len(head), socket.MSG_WAITALL)
            if len(head) < FRAME.size:
                return
            code, options, length = FRAME.unpack(head)
            if options + length > MOST_BYTES:
                self._report(
                    "dropped a client", f"user {connection.peer.user} sent too long a request"
                )
                return send(_framed(code, failure(CKR.DEVICE_MEMORY)))
            if len(body := receive(options + length, socket.MSG_WAITALL)) < options + length:
                return
            connection.stalled_since = None
            reply = _framed(code, client.answer(body[options:]))
            connection.stalled_since = time.monotonic()
            send(reply)
            if client.initialized:
                connection.stalled_since = None

    def _report(self, kind: str, trouble: str) -> None:
        self._warnings.warn(kind, f"the token {kind}: {trouble}")


def _framed(code: int, message: bytes) -> bytes:
    return FRAME.pack(code, 0, len(message)) + message
