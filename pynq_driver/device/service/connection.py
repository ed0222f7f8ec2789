"""A client's connection: one request at a time, opened again after any failure."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar
from weakref import WeakSet

from pynq_driver.device.service import wire
from pynq_driver.device.service.address import SSH
from pynq_driver.device.service.link import Link, LinkError, UnixLink
from pynq_driver.device.service.wire import DONE, Malformed
from pynq_driver.errors import BackendUnavailable, Error, HardwareError

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Service:
    """What a running service says of itself."""

    address: str
    backend: str
    """The back end of its own device."""
    core_name: str | None
    build_hash: int | None = field(repr=False)
    clock_mhz: float | None = field(repr=False)
    cycle_limit: int = field(repr=False)
    """The most that one request may take."""
    protections: frozenset[str] = field(repr=False)
    """Those of "verify_results" and "blinding" that it requires of every client."""


class Disconnected(HardwareError):
    """The service has closed the connection."""


class Connection:
    """Sends a request, and later receives its reply. Its caller holds a lock.

    An exchange that was cut short, as by Ctrl-C, may have left half a frame on the link. So the
    next request opens it again, and no reply can reach the wrong call. `introduction` is what each
    greeting says of the client.
    """

    def __init__(self, address: str, **introduction: Any) -> None:
        self._address, self._introduction = address, introduction
        self._link = _link_to(address)
        self.idle = False
        """Whether the link is open, and has no request under way."""
        self.sent_programs: WeakSet[Any] = WeakSet()
        """The programs that the service may be expected to know."""
        self.service = self._open()
        self.idle = True

    def agree_on_protections(self, **wanted: Any) -> dict[str, Any]:
        """Add the service's protections to those that a client wants. It must apply them all."""
        agreed = wanted | dict.fromkeys(wanted.keys() & self.service.protections, True)
        # A service that restarts with more of them must know which this client lacks.
        self._introduction["protections"] = [name for name, on in agreed.items() if on]
        return agreed

    def _open(self) -> Service:
        self.drop()
        try:
            self._link.open()
            with suppress(ConnectionError):  # A service that is full has said so, and hung up.
                self._link.send(wire.greeting(self._introduction))
            kind, body = self._link.read_frame()
            self._link.note_greeting()
            if kind == DONE:
                return self._service_in(body)
            cause = str(_error_in(body))
        except Malformed:
            cause = "what answers there is not pynq-ecc's service"
        except ConnectionError:
            cause = "it closed the connection, and may be stopping"
        except OSError as error:
            cause = error.strerror or str(error)
        self.drop()
        raise BackendUnavailable(f"the service at {self._address} cannot be used: {cause}")

    def _service_in(self, body: bytes) -> Service:
        match wire.unpack_json(body, list):
            case [
                str(backend),
                str() | None as core,
                int() | None as build,
                float() | None as mhz,
                int(limit),
                list(protections),
            ]:
                required = frozenset(map(str, protections))
                return Service(self._address, backend, core, build, mhz, limit, required)
        raise Malformed("the frame lacks a service's description")

    def make_ready(self) -> None:
        """Open the link again. The service must still have the core that programs are for."""
        found, known = self._open(), self.service
        if (found.core_name, found.build_hash) != (known.core_name, known.build_hash):
            self.drop()
            raise HardwareError(
                f"the service at {self._address} has another core now: connect again"
            )
        self.service, self.idle = found, True

    def send(self, request: bytes) -> None:
        """Send a whole frame."""
        if not self.idle:
            self.make_ready()
        self.idle = False
        try:
            self._link.send(request)
        except ConnectionError:
            pass  # `receive` finds the reason, if the service gave one as it hung up.
        except OSError as error:
            raise self._lost(error) from None

    def receive(self) -> bytes | None:
        """Give the body of the reply, or raise its error. None if the service lacks a program."""
        try:
            kind, body = self._link.read_frame()
            if kind == DONE:
                self.idle = True
                return body
            error = None if kind == wire.UNKNOWN_PROGRAM else _error_in(body)
        except OSError as failure:
            raise self._lost(failure) from None
        except Malformed:
            raise self.garbled() from None
        if kind == wire.CLOSING:
            self.drop()
            raise Disconnected(f"the service at {self._address} closed the connection: {error}")
        self.idle = True
        if error:
            raise error
        return None

    def ask(self, request: bytes) -> bytes:
        """Send a request that names no program, and give the body of its reply."""
        self.send(request)
        if (body := self.receive()) is None:
            raise self.garbled()
        return body

    def _lost(self, error: OSError) -> Error:
        self.drop()
        if isinstance(error, LinkError):
            return Disconnected(f"the service at {self._address} was lost: {error}")
        return Disconnected(
            f"the service at {self._address} has stopped or restarted: the next call connects again"
        )

    def garbled(self) -> Error:
        """Give up a link that has broken the format, and make the error for it."""
        self.drop()
        return HardwareError(f"the service at {self._address} sent a malformed reply")

    def drop(self) -> None:
        """Close the link. After a fork, this leaves the parent's open."""
        self.idle, self.sent_programs = False, WeakSet()
        if hasattr(self, "_link"):  # It has none if its address was refused.
            self._link.close()

    __del__ = drop


def across_a_restart(request: Callable[[], _Result]) -> _Result:
    """Make a request that is safe to repeat, and repeat it if the connection turns out closed."""
    try:
        return request()
    except Disconnected:
        return request()


def _error_in(body: bytes) -> Error:
    return wire.rebuild_error(wire.unpack_json(body, list))


def _link_to(address: str) -> Link:
    if not address.startswith(SSH):
        return UnixLink(address)
    from pynq_driver.device.service.ssh import SshLink

    return SshLink(address)
