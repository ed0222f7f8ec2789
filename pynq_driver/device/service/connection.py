"""A client's socket: one request at a time, opened anew whenever it cannot be trusted."""

from __future__ import annotations

import socket
from contextlib import suppress
from dataclasses import dataclass, field

from pynq_driver.device.service import wire
from pynq_driver.device.service.address import VARIABLE, Address, spelled
from pynq_driver.device.service.wire import DONE, FAILED, HEAD, MOST_BYTES, Malformed
from pynq_driver.errors import BackendUnavailable, Error, HardwareError

_GREETING_SECONDS = 120
"""A service may be starting, or in the middle of a turn on a simulator."""
_READ_BYTES = 1 << 16
_HELLO = wire.frame(wire.HELLO, wire.GREETING.pack(wire.MAGIC, wire.VERSION))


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
    key_names: tuple[str, ...] = field(compare=False, repr=False)


class Connection:
    """Sends a request, and later receives its reply. Its caller holds a lock.

    An exchange that was cut short, as by Ctrl-C, may have left half a frame on the socket. So the
    next request takes a new one, and no reply can reach the wrong call.
    """

    def __init__(self, address: Address) -> None:
        self._address, self._name = address, spelled(address)
        self._socket: socket.socket | None = None
        self.idle = False
        """Whether the socket is open, and has no request under way."""
        self.sent_programs: set[bytes] = set()
        """The digests of those that the service may be expected to know."""
        self.service = self._open()
        self.idle = True

    def _open(self) -> Service:
        self.drop()
        try:
            self._socket = opened = _connected(self._address)
            with suppress(BrokenPipeError):  # A service that is full has said so, and hung up.
                opened.sendall(_HELLO)
            kind, body = self._read_frame()
            opened.settimeout(None)
            if kind != FAILED:
                return self._service_in(body)
            cause = str(wire.rebuild_error(wire.unpack_json(body, list)))
        except Malformed:
            cause = "what answers there is not pynq-ecc's service"
        except OSError as error:
            cause = _advice(error, self._address)
        self.drop()
        raise BackendUnavailable(f"the service at {self._name} cannot be used: {cause}")

    def _service_in(self, body: bytes) -> Service:
        match wire.unpack_json(body, list):
            case [
                str(backend),
                str() | None as core,
                int() | None as build,
                float() | None as mhz,
                int(limit),
                list(names),
            ]:
                return Service(self._name, backend, core, build, mhz, limit, (*map(str, names),))
        raise Malformed("the frame lacks a service's description")

    def make_ready(self) -> None:
        """Open the socket anew. The service must still have the core that programs are for."""
        found, known = self._open(), self.service
        if (found.core_name, found.build_hash) != (known.core_name, known.build_hash):
            self.drop()
            raise HardwareError(f"the service at {self._name} has another core now: connect again")
        self.service, self.idle = found, True

    def send(self, request: bytes) -> None:
        """Send a whole frame."""
        if not self.idle:
            self.make_ready()
        self.idle = False
        try:
            self._socket.sendall(request)  # type: ignore[union-attr]
        except OSError:
            raise self.lost() from None

    def receive(self) -> bytes | None:
        """Give the body of the reply, or raise its error. None if the service lacks a program."""
        try:
            kind, body = self._read_frame()
            error = wire.rebuild_error(wire.unpack_json(body, list)) if kind == FAILED else None
        except OSError:
            raise self.lost() from None
        except Malformed:
            raise self.garbled() from None
        self.idle = True
        if error:
            raise error
        return body if kind == DONE else None

    def ask(self, request: bytes) -> bytes:
        """Send a request that names no program, and give the body of its reply."""
        self.send(request)
        if (body := self.receive()) is None:
            raise self.garbled()
        return body

    def _read_frame(self) -> tuple[int, bytes]:
        data = self._socket.recv(_READ_BYTES)  # type: ignore[union-attr]
        if len(data) < HEAD.size:
            data = self._read_on(data, HEAD.size)
        length, kind = HEAD.unpack_from(data)
        if len(data) != 4 + length:
            if not len(data) - 4 < length <= MOST_BYTES:
                raise Malformed("the frame has the wrong length")
            data = self._read_on(data, 4 + length)
        return kind, data[HEAD.size :]

    def _read_on(self, start: bytes, size: int) -> bytes:
        assert self._socket
        data = bytearray(start)
        while len(data) < size:
            if not (more := self._socket.recv(size - len(data))):
                raise ConnectionResetError
            data += more
        return bytes(data)

    def lost(self) -> Error:
        """Give up a socket that has closed, and make the error for it."""
        self.drop()
        return HardwareError(
            f"the service at {self._name} has stopped or restarted: the next call connects again"
        )

    def garbled(self) -> Error:
        """Give up a socket that has broken the format, and make the error for it."""
        self.drop()
        return HardwareError(f"the service at {self._name} sent a malformed reply")

    def drop(self) -> None:
        """Close the socket. After a fork, this leaves the parent's open."""
        self.idle, self.sent_programs = False, set()
        if self._socket:
            self._socket.close()

    __del__ = drop


def _connected(address: Address) -> socket.socket:
    if isinstance(address, tuple):
        opened = socket.create_connection(address, _GREETING_SECONDS)
        opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return opened
    if not hasattr(socket, "AF_UNIX"):
        raise OSError(f"this system has no Unix sockets: set {VARIABLE} to a port of ssh -L")
    opened = socket.socket(socket.AF_UNIX)
    try:
        opened.settimeout(_GREETING_SECONDS)
        opened.connect(address)
    except BaseException:
        opened.close()
        raise
    return opened


def _advice(error: OSError, address: Address) -> str:
    start = "start ssh -L" if isinstance(address, tuple) else "start it with `pynq-ecc serve`"
    match error:
        case FileNotFoundError() | ConnectionRefusedError():
            return f"nothing listens there: {start}"
        case PermissionError():
            return "this user may not open its socket: join the socket's group, and log in again"
        case TimeoutError():
            return f"it has not answered in {_GREETING_SECONDS} seconds"
        case ConnectionError():
            return "it closed the connection: it is stopping or full, or a tunnel leads nowhere"
    return error.strerror or str(error)
