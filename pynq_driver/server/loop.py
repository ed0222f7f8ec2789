"""The service's main loop, which serves its clients in rounds.

In a round, each user who has requests waiting gets one turn, however many connections they come
from. A turn holds one full request or several small ones.
"""

from __future__ import annotations

import select
import socket
import time
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import partial
from operator import attrgetter
from select import POLLIN

from pynq_driver.device.service.peers import Peer, peer_of
from pynq_driver.server.clients import Client, Clients, Order, Session
from pynq_driver.server.log import Warnings

MOST_REQUESTS_IN_A_TURN = 32
_LEAST_SHARE = 1 / MOST_REQUESTS_IN_A_TURN
_MOST_ARRIVALS_IN_A_ROUND = 64
_ACCEPT_PAUSE_SECONDS = 0.5
_SERVED_AT = attrgetter("served_at")

Action = Callable[[], object]


class Loop:
    """Serves the clients of listening sockets, on the thread that calls `run`."""

    def __init__(self) -> None:
        self.stopping = False
        self.idle = False
        """Whether it is waiting for clients."""
        self.steps = 0
        """Grows with each round and each group of orders, and so shows that it is not stuck."""
        self._poll = select.poll()
        self.clients = Clients(self._poll)
        self._listeners: dict[int, tuple[socket.socket, Callable[[Peer], Session]]] = {}
        self._soon: deque[Action] = deque()
        self._later: dict[Hashable, tuple[float, Action]] = {}
        self._warnings = Warnings()
        self._woken, self._waker = socket.socketpair()
        self._waker.setblocking(False)
        self._poll.register(self._woken, POLLIN)

    def listen(self, listener: socket.socket, make_session: Callable[[Peer], Session]) -> None:
        """Serve a socket's clients, each with a session of its own."""
        self._listeners[listener.fileno()] = listener, make_session
        self._poll.register(listener, POLLIN)

    def run(self) -> None:
        """Serve until `stop`."""
        while not self.stopping:
            self.serve_round()

    def stop(self) -> None:
        """End after the work that is on the core. A signal handler or any thread may call this."""
        self.stopping = True
        self.call_soon(lambda: None)

    def call_soon(self, action: Action) -> None:
        """Have something done after a round. A signal handler or any thread may call this."""
        self._soon.append(action)
        with suppress(OSError):  # It has ended, or is about to wake anyway.
            self._waker.send(b"\0")

    def call_later(self, owner: Hashable, seconds: float, action: Action) -> None:
        """Have something done after a delay, in place of what `owner` asked for before."""
        self._later[owner] = time.monotonic() + seconds, action

    def close(self) -> None:
        """Drop every client."""
        for client in list(self.clients.open.values()):
            self.clients.drop(client)
        self._woken.close()
        self._waker.close()

    def serve_round(self) -> None:
        """Wait until some client is ready, and give a turn to each user who has one that is."""
        self.idle = True
        events = self._poll.poll(self._milliseconds_to_wait() if self._later else None)
        self.idle = False
        self.steps += 1
        ready, others, clients = [], [], self.clients.open
        for descriptor, _ in events:
            if descriptor in clients:
                ready.append(clients[descriptor])
            else:
                others.append(descriptor)
        for group in self._take_requests(ready).values():
            if self.stopping:
                return
            self._serve(group)
        for descriptor in others:
            if descriptor in self._listeners:
                self._accept(*self._listeners[descriptor])
            else:
                self._woken.recv(4096)
                while self._soon:
                    self._soon.popleft()()
        if self._later:
            self._call_what_is_due()

    def _take_requests(self, ready: list[Client]) -> dict[Hashable, list[tuple[Client, Order]]]:
        """Fill each user's turn, beginning with the connections that have waited the longest."""
        groups: dict[Hashable, list[tuple[Client, Order]]] = {}
        spent: dict[int, float] = {}
        if len(ready) > 1:
            ready.sort(key=_SERVED_AT)
        for client in ready:
            session, share = client.session, 0.0
            if (before := spent.get(user := session.user, 0.0)) >= 1:
                continue
            client.served_at = self.steps
            if (request := self.clients.request_of(client)) is not None:
                try:
                    taken = session.take(request)
                except Exception as error:
                    self._fail([client], error)
                else:
                    share = len(request) / session.most_bytes
                    if isinstance(taken, bytes):
                        self.clients.send(client, taken)
                    else:
                        share += taken.share
                        groups.setdefault(taken.group, []).append((client, taken))
            spent[user] = before + (share if share > _LEAST_SHARE else _LEAST_SHARE)
        return groups

    def _serve(self, group: list[tuple[Client, Order]]) -> None:
        try:
            outcomes = group[0][1].serve([order.details for _, order in group])
            for index, outcome in enumerate(outcomes):
                client, order = group[index]
                self.clients.send(client, order.reply(outcome))
                self.steps += 1
        except Exception as error:
            self._fail([client for client, _ in group], error)

    def _fail(self, clients: Sequence[Client], error: Exception) -> None:
        """Only the class is told, as a foreign error's message could hold a client's values."""
        cause = f"a request ended in an unexpected {type(error).__name__}"
        self._warnings.warn(type(error), cause)
        for client in clients:
            self.clients.drop(client, cause)

    def _accept(self, listener: socket.socket, make_session: Callable[[Peer], Session]) -> None:
        for _ in range(_MOST_ARRIVALS_IN_A_ROUND):
            try:
                connection, _ = listener.accept()
            except BlockingIOError:
                return
            except OSError as error:
                self._pause(listener, error)
                return
            try:
                connection.setblocking(False)
                session = make_session(peer_of(connection))
            except OSError:  # The client has gone already.
                connection.close()
            else:
                self.clients.admit(Client(connection, session, self.steps))

    def _pause(self, listener: socket.socket, error: OSError) -> None:
        """Stop polling a listener for a while: it stays ready, and the loop would spin."""
        self._warnings.warn(error.errno, f"cannot accept a connection for now: {error.strerror}")
        self.clients.fit_capacity()
        self._poll.unregister(listener)
        resume = partial(self._poll.register, listener, POLLIN)
        self.call_later(listener, _ACCEPT_PAUSE_SECONDS, resume)

    def _milliseconds_to_wait(self) -> float:
        return 1000 * max(0, min(due for due, _ in self._later.values()) - time.monotonic())

    def _call_what_is_due(self) -> None:
        now = time.monotonic()
        for owner in [owner for owner, (due, _) in self._later.items() if due <= now]:
            self._later.pop(owner)[1]()
