"""The service's one thread: it takes a request from each client that has one, and serves them.

That is a round. Nothing here waits for a client, so one that stalls or never reads holds up only
itself. Both protocols have frames that start with their length, in four bytes.
"""

from __future__ import annotations

import logging
import select
import socket
import struct
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from select import POLLIN, POLLOUT
from typing import Any, NamedTuple, Protocol

MOST_CONNECTIONS = 512
MOST_CONNECTIONS_OF_A_USER = 256
MOST_BUFFERED_BYTES = 32 << 20
"""In all unfinished requests and unread replies. Past it, the client with the most is dropped."""
_READ_BYTES = 1 << 16
_LENGTH = struct.Struct(">I")
_CREDENTIALS = struct.Struct("3i")

log = logging.getLogger("pynq_driver.device.service")


class Order(NamedTuple):
    """A request that needs the core. Those of a round with one `party` are served together."""

    party: Hashable
    serve: Callable[[Sequence[Any]], Iterable[Any]]
    """Takes the `details` of a party's orders to their outcomes."""
    details: Any
    reply: Callable[[Any], bytes] = bytes
    """Takes an outcome to a frame."""


class Session(Protocol):
    """One connection's protocol."""

    most_bytes: int

    def take(self, request: bytes) -> bytes | Order:
        """Answer a frame, given without its length, or say what work it asks for."""

    def refusal(self, cause: str) -> bytes:
        """Make the frame that says why a request was not served."""

    def end(self) -> None:
        """Forget the client."""


class _Client:
    def __init__(self, connection: socket.socket, session: Session, user: int | None) -> None:
        self.socket, self.session, self.user = connection, session, user
        self.descriptor = connection.fileno()
        self.inbox, self.outbox = bytearray(), bytearray()
        self.events, self.buffered = POLLIN, 0


class Loop:
    """Serves each listening socket's clients with the sessions that its function makes."""

    def __init__(self, listeners: dict[socket.socket, Callable[[], Session]]) -> None:
        self._listeners = {each.fileno(): (each, session) for each, session in listeners.items()}
        self._clients: dict[int, _Client] = {}
        self._users: Counter[int | None] = Counter()
        self._buffered = 0
        self.stopping = False
        self._woken, self._waker = socket.socketpair()
        self._poll = select.poll()
        for descriptor in (self._woken.fileno(), *self._listeners):
            self._poll.register(descriptor, POLLIN)

    def run(self) -> None:
        """Serve until `stop`."""
        while not self.stopping:
            self.serve_round()

    def stop(self) -> None:
        """End after the work that is on the core. A signal handler or any thread may call this."""
        self.stopping = True
        with suppress(OSError):  # It has ended already.
            self._waker.send(b"\0")

    def close(self) -> None:
        """Drop every client."""
        for client in list(self._clients.values()):
            self._drop(client)
        self._woken.close()
        self._waker.close()

    def serve_round(self) -> None:
        """Wait until some client is ready, and serve one request of each that is."""
        parties: dict[Hashable, list[tuple[_Client, Order]]] = {}
        arrivals = []
        for descriptor, _ in self._poll.poll():
            if (client := self._clients.get(descriptor)) is None:
                arrivals.append(descriptor)
            elif (request := self._request_of(client)) is not None:
                try:
                    taken = client.session.take(request)
                except Exception as error:
                    taken = _mishap(client, error)
                if isinstance(taken, bytes):
                    self._send(client, taken)
                else:
                    parties.setdefault(taken.party, []).append((client, taken))
        for party in parties.values():
            if self.stopping:
                return
            try:
                outcomes = party[0][1].serve([order.details for _, order in party])
                for (client, order), outcome in zip(party, outcomes, strict=True):
                    self._send(client, order.reply(outcome))
            except Exception as error:
                for client, _ in party:
                    self._drop(client, _mishap(client, error))
        # Only now, or a newcomer could take the descriptor of one that left in this round.
        for descriptor in arrivals:
            if descriptor in self._listeners:
                self._accept(*self._listeners[descriptor])

    def _accept(self, listener: socket.socket, make_session: Callable[[], Session]) -> None:
        for _ in range(MOST_CONNECTIONS):
            try:
                connection, _ = listener.accept()
            except OSError:
                return
            connection.setblocking(False)
            client = _Client(connection, make_session(), _user_of(connection))
            self._clients[client.descriptor] = client
            self._users[client.user] += 1
            self._poll.register(client.descriptor, POLLIN)
            if (
                len(self._clients) > MOST_CONNECTIONS
                or self._users[client.user] > MOST_CONNECTIONS_OF_A_USER
            ):
                cause = (
                    f"it takes {MOST_CONNECTIONS} connections, "
                    f"and {MOST_CONNECTIONS_OF_A_USER} of one user: close a device"
                )
                self._drop(client, client.session.refusal(cause))

    def _request_of(self, client: _Client) -> bytes | None:
        """Give a ready client's next request, if it has read its replies and sent a whole one."""
        try:
            if client.outbox:
                del client.outbox[: client.socket.send(client.outbox)]
            elif client.inbox:
                return self._assembled(client)
            elif len(data := client.socket.recv(_READ_BYTES)) > 4 and (
                _LENGTH.unpack_from(data)[0] == len(data) - 4
            ):
                return data[4:]
            else:
                client.inbox += data
                return self._assembled(client)
        except BlockingIOError:
            pass
        except OSError:
            self._drop(client)
            return None
        self._watch(client)
        return None

    def _assembled(self, client: _Client) -> bytes | None:
        inbox, most = client.inbox, client.session.most_bytes
        while len(inbox) < (end := _end_of_frame(inbox)):
            if end - 4 > most:
                cause = f"a request has at most {most:,} bytes, and this one {end - 4:,}"
                self._drop(client, client.session.refusal(cause))
                return None
            if not (data := client.socket.recv(_READ_BYTES)):
                raise ConnectionResetError
            inbox += data
        request, client.inbox = bytes(inbox[4:end]), inbox[end:]
        self._watch(client)
        return request

    def _send(self, client: _Client, reply: bytes) -> None:
        try:
            sent = client.socket.send(reply)
        except BlockingIOError:
            sent = 0
        except OSError:
            self._drop(client)
            return
        if sent < len(reply):
            client.outbox += reply[sent:]
            self._watch(client)

    def _watch(self, client: _Client) -> None:
        """Account for a client's buffers, and choose what makes it ready."""
        # A request that has already been read is due as soon as there is room for its reply.
        owed = client.outbox or len(client.inbox) >= _end_of_frame(client.inbox)
        if (events := POLLOUT if owed else POLLIN) != client.events:
            client.events = events
            self._poll.modify(client.descriptor, events)
        before, client.buffered = client.buffered, len(client.inbox) + len(client.outbox)
        self._buffered += client.buffered - before
        while self._buffered > MOST_BUFFERED_BYTES:
            self._drop(max(self._clients.values(), key=lambda each: each.buffered))

    def _drop(self, client: _Client, last_words: bytes = b"") -> None:
        if self._clients.get(client.descriptor) is not client:
            return
        del self._clients[client.descriptor]
        self._poll.unregister(client.descriptor)
        self._users[client.user] -= 1
        self._buffered -= client.buffered
        with client.socket, suppress(OSError):
            client.socket.send(last_words)
        client.session.end()


def _end_of_frame(inbox: bytearray) -> int:
    return 4 + _LENGTH.unpack_from(inbox)[0] if len(inbox) >= 4 else 4


def _user_of(connection: socket.socket) -> int | None:
    """None where the system does not tell."""
    if not hasattr(socket, "SO_PEERCRED"):
        return None
    packed = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    return _CREDENTIALS.unpack(packed)[1]


def _mishap(client: _Client, error: Exception) -> bytes:
    """Only the class is told, as a foreign error's message could hold another client's values."""
    cause = f"a request ended in an unexpected {type(error).__name__}"
    log.error("%s", cause)
    return client.session.refusal(cause)
