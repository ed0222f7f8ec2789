"""The service's side of its own protocol."""

from __future__ import annotations

from contextlib import suppress

from pynq_driver.device.service import wire
from pynq_driver.device.service.wire import DONE, RUN, USE, Malformed
from pynq_driver.errors import Error, HardwareError, InvalidArgument
from pynq_driver.server.jobs import Jobs
from pynq_driver.server.keyring import Keyring, Used
from pynq_driver.server.loop import Order
from pynq_driver.server.tenancy import Tenancy


class Requests:
    """One client's session. `description` is the reply to its greeting."""

    most_bytes = wire.MOST_BYTES

    def __init__(self, description: bytes, jobs: Jobs, keyring: Keyring, tenancy: Tenancy) -> None:
        self._description, self._jobs, self._keyring = description, jobs, keyring
        self._tenancy = tenancy
        self._greeted = False
        self._programs: set[bytes] = set()

    def take(self, request: bytes) -> bytes | Order:
        """Answer a request, or say what work it asks for."""
        kind, body = request[0] if request else None, request[1:]
        try:
            if not self._greeted:
                return self._greet(kind, body)
            if kind == RUN:
                return self._jobs.order_run(self, self._programs, body)
            if kind == USE:
                use = self._keyring.use(*wire.unpack_items(body))
                return Order(use.operation, self._keyring.serve, use, _reply)
            if kind == wire.PIECES:
                return self._jobs.order_pieces(self, body)
            if kind == wire.RESET:
                return self._jobs.order_reset()
            if kind == wire.WIPE:
                self._tenancy.wipe_after(self)
                return wire.frame(DONE)
            if kind == wire.KEY:
                name = next(iter(wire.unpack_json(body, list, 4096)), None)
                return wire.frame(DONE, self._keyring.public_file(name))
            raise Malformed(f"no request is of kind {kind}")
        except Error as error:
            return wire.failure(error)

    def _greet(self, kind: int | None, body: bytes) -> bytes:
        magic, version = wire.unpack_head(wire.GREETING, body)
        if (kind, magic) != (wire.HELLO, wire.MAGIC):
            raise Malformed("a connection must begin with a greeting")
        if version != wire.VERSION:
            raise InvalidArgument(
                f"it speaks version {wire.VERSION} of the protocol, and this client {version}: "
                "install the same release of pynq-ecc for both"
            )
        self._greeted = True
        return wire.frame(DONE, self._description)

    def refusal(self, cause: str) -> bytes:
        """Make the frame that says why a request was not served."""
        return wire.failure(HardwareError(cause))

    def end(self) -> None:
        """Wipe what the client has left in the core."""
        if self._tenancy.tenant is self:
            with suppress(Error):  # The next tenant's turn tries again.
                self._tenancy.hand_to(None)


def _reply(used: Used) -> bytes:
    values, errors, tally = used
    notes = b""
    if errors or tally.in_software:
        values = [value or b"" for value in values]
        described = {row: wire.describe_error(error) for row, error in errors.items()}
        notes = wire.pack_json([described, sorted(tally.in_software)])
    return wire.frame(DONE, wire.pack_account(tally) + wire.pack_items(notes, values))
