"""The service's side of its own protocol."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from pynq_driver.device.service import wire
from pynq_driver.device.service.peers import ROOT, Peer
from pynq_driver.device.service.wire import DONE, RUN, USE, Malformed
from pynq_driver.errors import Error, HardwareError, InvalidArgument
from pynq_driver.server.access import Access
from pynq_driver.server.clients import Order
from pynq_driver.server.jobs import Jobs
from pynq_driver.server.key_work import Served
from pynq_driver.server.loans import Loans
from pynq_driver.server.management import MOST_REQUEST_BYTES, manage
from pynq_driver.server.tenancy import Tenancy

_MOST_INTRODUCTION_BYTES = _MOST_NAME_BYTES = 4096


class Shared(NamedTuple):
    """The parts of the service that all sessions use."""

    description: bytes
    """The reply to a greeting."""
    protections: frozenset[str]
    """Those that every client must apply."""
    jobs: Jobs
    tenancy: Tenancy
    open_access: Callable[[Peer, str], Access]
    open_loans: Callable[[], Loans]
    status: Callable[[], dict[str, Any]]


class Requests:
    """One client's session."""

    most_bytes = wire.MOST_BYTES

    def __init__(self, shared: Shared, peer: Peer) -> None:
        self._shared, self._peer, self.user = shared, peer, peer.user
        self._access: Access | None = None
        """None until the client has greeted."""
        self._lacking: frozenset[str] = frozenset()
        """The service's protections that the client does not apply."""
        self._programs: set[bytes] = set()
        self._loans = shared.open_loans()

    def take(self, request: bytes) -> bytes | Order:
        """Answer a request, or say what work it asks for."""
        kind, body, access = request[0] if request else None, request[1:], self._access
        try:
            if access is None:
                return self._greet(kind, body)
            if kind == USE or kind == wire.USE_IN_BATCH:
                description, items = wire.unpack_items(body)
                return access.use(description, items, _reply, kind != USE)
            if self._lacking and kind in (RUN, wire.PIECES):
                raise HardwareError(
                    f"the service has restarted with {' and '.join(sorted(self._lacking))}, which "
                    "this device lacks: connect again"
                )
            if kind == RUN:
                return self._shared.jobs.order_run(self, self._programs, body)
            return self._take_other(access, kind, body)
        except Error as error:
            return wire.failure(error)

    def _take_other(self, access: Access, kind: int | None, body: bytes) -> bytes | Order:
        shared = self._shared
        match kind:
            case wire.LEND:
                return self._loans.use(*wire.unpack_items(body), _reply)
            case wire.PIECES:
                return shared.jobs.order_pieces(self, body)
            case wire.RESET:
                return shared.jobs.order_reset()
            case wire.WIPE:
                shared.tenancy.wipe_after(self)
                return wire.frame(DONE)
            case wire.END_BATCH:
                access.end_batch()
                return wire.frame(DONE)
            case wire.KEY:
                name = next(iter(wire.unpack_json(body, list, _MOST_NAME_BYTES)), None)
                if not isinstance(name, str):
                    raise Malformed("the frame lacks a key's name")
                return wire.frame(DONE, access.key(name, "read").public_der)
            case wire.MANAGE:
                request = wire.unpack_json(body, dict, MOST_REQUEST_BYTES)
                return Order(self, _managed, (access, request))
            case wire.STATUS:
                return wire.frame(DONE, wire.pack_json(shared.status()))
        raise Malformed(f"no request is of kind {kind}")

    def _greet(self, kind: int | None, body: bytes) -> bytes:
        magic, version = wire.unpack_head(wire.GREETING, body)
        if (kind, magic) != (wire.HELLO, wire.MAGIC):
            raise Malformed("a connection must begin with a greeting")
        if version != wire.VERSION:
            raise InvalidArgument(
                f"it speaks version {wire.VERSION} of the protocol, and this client {version}: "
                "install the same release of pynq-ecc for both"
            )
        said = wire.unpack_json(body[wire.GREETING.size :], dict, _MOST_INTRODUCTION_BYTES)
        # A new client states none, and adopts those that the reply names.
        if isinstance(applied := said.get("protections"), list):
            self._lacking = frozenset(p for p in self._shared.protections if p not in applied)
        peer, way = self._acting_for(said.get("on_behalf_of"))
        self._access, self.user = self._shared.open_access(peer, way), peer.user
        return wire.frame(DONE, self._shared.description)

    def _acting_for(self, behalf: Any) -> tuple[Peer, str]:
        match behalf:
            case None:
                return self._peer, "socket"
            case _ if self._peer.user not in (ROOT, os.geteuid()):
                # Those two can read the keys' files anyway.
                access = self._shared.open_access(self._peer, "socket")
                access.record("delegate", result="refused")
                access.close()
                raise InvalidArgument("only root and the service's user may act for another user")
            case [int(user), list(groups), int(process), str(way)] if all(
                type(each) is int and 0 <= each < 1 << 32 for each in (user, *groups)
            ):
                return Peer(user, frozenset(groups), process), way
        raise Malformed("the frame lacks a user to act for")

    def farewell(self, cause: str) -> bytes:
        """Make the frame that says why the connection is being closed."""
        return wire.failure(HardwareError(cause), wire.CLOSING)

    def end(self) -> None:
        """Wipe what the client has left in the core."""
        if self._access:
            self._access.close()
        self._loans.close()
        self._shared.tenancy.leave(self)


def _managed(details: Sequence[tuple[Access, dict[str, Any]]]) -> list[bytes]:
    try:
        return [wire.frame(DONE, wire.pack_json(manage(*details[0])))]
    except Error as error:
        return [wire.failure(error)]


def _reply(served: Served) -> bytes:
    values, errors, tally = served
    notes = b""
    if errors or tally.in_software:
        values = [b"" if row in errors else value for row, value in enumerate(values)]
        described = {row: wire.describe_error(error) for row, error in errors.items()}
        notes = wire.pack_json([described, sorted(tally.in_software)])
    return wire.frame(DONE, wire.pack_account(tally) + wire.pack_items(notes, values))
