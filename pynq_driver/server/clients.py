"""The service's open connections, their buffers, and the limits on both.

Nothing here waits for a client. When connections or memory run out, the user who holds the most
gives some up. Both protocols have frames that start with their length, in four bytes.
"""

from __future__ import annotations

import resource
import select
import socket
import struct
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from itertools import count
from select import POLLHUP, POLLIN, POLLOUT
from typing import Any, NamedTuple, Protocol

from pynq_driver.server.log import Warnings

MOST_CONNECTIONS = 512
MOST_CONNECTIONS_OF_A_USER = 256
MOST_BUFFERED_BYTES = 32 << 20
"""In all unfinished requests and unread replies."""
SPARE_DESCRIPTORS = 24
"""Connections leave these to the device, the listeners, the key store and the logs."""
_READ_BYTES = 1 << 16
_LENGTH = struct.Struct(">I")


class Order(NamedTuple):
    """A request that takes time. Those of a round with the same `group` are served together."""

    group: Hashable
    serve: Callable[[Sequence[Any]], Iterable[Any]]
    """Takes the `details` of a group's orders to their outcomes."""
    details: Any
    reply: Callable[[Any], bytes] = bytes
    """Takes an outcome to a frame."""
    share: float = 1.0
    """The part of its user's turn that it may take."""


class Session(Protocol):
    """One connection's protocol."""

    most_bytes: int
    """In a request."""
    user: int
    """Whose turns and limits the connection counts against."""

    def take(self, request: bytes) -> bytes | Order:
        """Answer a frame, given without its length, or say what work it asks for."""

    def farewell(self, cause: str) -> bytes:
        """Make the frame that says why the connection is being closed."""

    def end(self) -> None:
        """Forget the client."""


class Client:
    """One connection."""

    def __init__(self, connection: socket.socket, session: Session, served_at: int) -> None:
        self.socket, self.session = connection, session
        self.descriptor = connection.fileno()
        self.inbox, self.outbox = bytearray(), bytearray()
        self.events, self.buffered = POLLIN, 0
        self.served_at = served_at
        """The step of the loop at which it last had a turn."""
        self.buffering_since = 0
        """Orders the clients by when they began to hold memory."""


class Clients:
    """The open connections, by their descriptors, which it keeps registered with `poll`."""

    def __init__(self, poll: select.poll) -> None:
        self.open: dict[int, Client] = {}
        self.dropped = 0
        """How many connections were refused or closed because of a limit."""
        self._poll, self._warnings = poll, Warnings()
        self._buffered, self._order = 0, count()

    def admit(self, client: Client) -> None:
        """Add a new connection. At a limit, it or an idle one of a greedier user is closed."""
        self.open[client.descriptor] = client
        self._poll.register(client.descriptor, POLLIN)
        user = client.session.user
        if len(self.open) > min(MOST_CONNECTIONS_OF_A_USER, _capacity()):
            self._drop_departed(client)
        if self._connections()[user] > MOST_CONNECTIONS_OF_A_USER:
            self._evict(client, f"it takes {MOST_CONNECTIONS_OF_A_USER} connections of one user")
        self.fit_capacity(client)

    def fit_capacity(self, newcomer: Client | None = None) -> None:
        """Close connections until they leave the spare descriptors free."""
        while len(self.open) > (capacity := _capacity()):
            held = self._connections()
            greediest = max(held, key=held.__getitem__)
            if newcomer and held[newcomer.session.user] == held[greediest]:
                victim, newcomer = newcomer, None
            else:
                victim = min(self._of(greediest), key=lambda each: each.served_at)
            self._evict(victim, f"it takes {capacity} connections, and this user holds the most")

    def _drop_departed(self, newcomer: Client) -> None:
        """Connections that were closed since the round began must not count against a limit."""
        for descriptor, events in self._poll.poll(0):
            if events & POLLHUP and (client := self.open.get(descriptor, newcomer)) is not newcomer:
                self.drop(client)

    def _connections(self) -> Counter[int]:
        return Counter(client.session.user for client in self.open.values())

    def _of(self, user: int) -> list[Client]:
        return [client for client in self.open.values() if client.session.user == user]

    def request_of(self, client: Client) -> bytes | None:
        """Give a ready client's next request, if it has read its replies and sent a whole one."""
        try:
            if client.outbox:
                del client.outbox[: client.socket.send(client.outbox)]
            elif client.inbox:
                return self._assemble(client)
            elif len(data := client.socket.recv(_READ_BYTES)) > 4 and (
                _LENGTH.unpack_from(data)[0] == len(data) - 4
            ):
                return data[4:]
            else:
                client.inbox += data
                return self._assemble(client)
        except BlockingIOError:
            pass
        except OSError:
            self.drop(client)
            return None
        self._account_for(client)
        return None

    def _assemble(self, client: Client) -> bytes | None:
        inbox, most = client.inbox, client.session.most_bytes
        while len(inbox) < (end := _end_of_frame(inbox)):
            if end - 4 > most:
                self._evict(client, f"a request has at most {most:,} bytes")
                return None
            if not (data := client.socket.recv(_READ_BYTES)):
                raise ConnectionResetError
            inbox += data
        request, client.inbox = bytes(inbox[4:end]), inbox[end:]
        self._account_for(client)
        return request if client.descriptor >= 0 else None

    def send(self, client: Client, reply: bytes) -> None:
        """Send a reply, and keep what the socket has no room for."""
        try:
            sent = client.socket.send(reply)
        except BlockingIOError:
            sent = 0
        except OSError:
            self.drop(client)
            return
        if sent < len(reply):
            client.outbox += reply[sent:]
            self._account_for(client)

    def _account_for(self, client: Client) -> None:
        """Count a client's buffers, and choose the event that makes it ready."""
        # A request that has already been read is due as soon as there is room for its reply.
        owed = client.outbox or len(client.inbox) >= _end_of_frame(client.inbox)
        if (events := POLLOUT if owed else POLLIN) != client.events:
            client.events = events
            self._poll.modify(client.descriptor, events)
        before, client.buffered = client.buffered, len(client.inbox) + len(client.outbox)
        if not before:
            client.buffering_since = next(self._order)
        self._buffered += client.buffered - before
        while self._buffered > MOST_BUFFERED_BYTES:
            self._free_memory()

    def _free_memory(self) -> None:
        """Of the user who holds the most, close the connection that has held some the longest."""
        held: Counter[int] = Counter()
        for client in self.open.values():
            held[client.session.user] += client.buffered
        holders = [each for each in self._of(max(held, key=held.__getitem__)) if each.buffered]
        self._evict(
            min(holders, key=lambda each: each.buffering_since),
            f"it keeps {MOST_BUFFERED_BYTES:,} bytes of unfinished requests and unread replies, "
            "and this user holds the most",
        )

    def _evict(self, client: Client, cause: str) -> None:
        self.dropped += 1
        user = client.session.user
        self._warnings.warn((user, cause), f"closed a connection of user {user}: {cause}")
        self.drop(client, cause)

    def drop(self, client: Client, cause: str | None = None) -> None:
        """Close a connection, and tell the client the cause if there is one."""
        if self.open.pop(client.descriptor, None) is None:
            return
        self._poll.unregister(client.descriptor)
        self._buffered -= client.buffered
        with client.socket, suppress(OSError):
            if cause and not client.outbox:  # It would be taken for the rest of a reply.
                client.socket.send(client.session.farewell(cause))
        client.descriptor, client.inbox, client.outbox = -1, bytearray(), bytearray()
        client.session.end()


def _capacity() -> int:
    files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if files == resource.RLIM_INFINITY:
        return MOST_CONNECTIONS
    return max(1, min(MOST_CONNECTIONS, files - SPARE_DESCRIPTORS))


def _end_of_frame(inbox: bytearray) -> int:
    return 4 + _LENGTH.unpack_from(inbox)[0] if len(inbox) >= 4 else 4
