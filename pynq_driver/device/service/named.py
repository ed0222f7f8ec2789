"""Keys that the service holds. They are the usual key objects, around a secret that is not here.

Long messages are hashed, and ciphertexts deciphered, in the client. So a file of any size can be
signed or decrypted, and only digests, points and short messages are sent.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

from pynq_driver.crypto.keys import private_key_of
from pynq_driver.crypto.schemes.dsa.messages import MessageBatch, core_can_hash
from pynq_driver.crypto.schemes.family import Family, PublicHalf, SignatureOptions
from pynq_driver.crypto.schemes.hashes import as_bytes, hash_of_digest
from pynq_driver.crypto.schemes.operation import Errors, Operation, Steps
from pynq_driver.crypto.schemes.runner import Runner
from pynq_driver.crypto.schemes.secret import Secret
from pynq_driver.device.service import wire
from pynq_driver.device.service.client import ClientSupervisor
from pynq_driver.device.service.programs import digest_of
from pynq_driver.engine.supervisor import Tally
from pynq_driver.errors import HardwareError, InvalidArgument, InvalidKey

_LONGEST_POINT_BYTES = 256


def named_key(runner: Runner, name: str, load_key: Callable[[bytes], Any]) -> Any:
    """Give the service's key of this name. `load_key` opens its public key's file."""
    assert isinstance(runner.supervisor, ClientSupervisor)
    if not isinstance(name, str) or len(name) > 255:
        raise InvalidArgument("a key's name is a string of at most 255 characters")
    file = runner.supervisor.ask(wire.frame(wire.KEY, wire.pack_json([name])))
    public = load_key(file)
    return private_key_of(runner, ServiceSecret(public, name, digest_of(file).hex()))


class ServiceSecret(Secret):
    """A private key that the service holds by name. Its operations are requests to the service.

    The fingerprint keeps the name from meaning another key once the service has restarted.
    """

    def __init__(self, public: PublicHalf, name: str, fingerprint: str) -> None:
        self.family, self._public = public._family, public._value
        self.name, self.fingerprint = name, fingerprint

    def public(self, runner: Runner) -> Any:
        return self._public

    def signer(self, runner: Runner, options: SignatureOptions, batch: bool = False) -> Operation:
        scheme = self.family.signature
        if not hasattr(scheme, "digest_signer"):
            # The scheme hashes the message with a part of the secret.
            identity = None if options.id is None else repr(options.id)[:64]
            return _Use(runner, self, _whole_message, "sign", *options._replace(id=identity))
        hash = scheme.message_hash(self.family, self._public, options.hash, options.id)
        chosen = options._replace(hash=hash.name, id=None)
        on_digests = _Use(runner, self, hash.digest, "sign_digest", hash.size, *chosen)
        if batch and core_can_hash(hash, scheme.owner(self.family.curve, options.id)):
            return MessageBatch(_Use(runner, self, bytes, "sign_batch", *chosen), on_digests)
        return on_digests

    def digest_signer(self, runner: Runner, options: SignatureOptions, size: int) -> Operation:
        hash_of_digest(options.hash, size, self.family.curve)
        return _Use(runner, self, bytes, "sign_digest", size, *options)

    def agreement(self, runner: Runner, batch: bool = False, cofactor: bool = True) -> Operation:
        encoded = partial(_encoded_point, runner, self.family)
        return _Use(runner, self, encoded, "exchange", batch, bool(cofactor))

    def multiplier(self, runner: Runner) -> Operation:
        return _Use(runner, self, partial(_encoded_point, runner, self.family), "multiply")

    def export(self) -> NoReturn:
        raise InvalidKey(f"the service holds the key {self.name!r}, and it cannot be exported")


def _encoded_point(runner: Runner, family: Family, point: Any) -> bytes:
    # The service checks every point, so bytes need no check here.
    if type(point) is bytes and len(point) <= _LONGEST_POINT_BYTES:
        return point
    return family.encode(family.public_value(runner, point))


def _whole_message(message: Any) -> bytes:
    if len(message := as_bytes("a message", message)) > wire.MOST_PAYLOAD:
        raise InvalidArgument(
            f"the service signs at most {wire.MOST_PAYLOAD >> 20} MiB with this key, "
            "whose scheme needs the whole message"
        )
    return message


class _Use(Operation):
    """One kind of work on a named key. The service prepares it from a description."""

    def __init__(
        self, runner: Runner, secret: ServiceSecret, row: Callable[[Any], bytes], *work: Any
    ) -> None:
        super().__init__(runner)
        if not all(isinstance(each, str | int | None) for each in work):
            raise InvalidArgument("an option for a named key must be a string, a bool or None")
        self._client: Any = runner.supervisor
        self._any_length = row is _whole_message
        self.row = row  # type: ignore[method-assign, assignment]
        protections = runner.verify_results, bool(runner.blinding)
        self._description = wire.pack_json([secret.name, secret.fingerprint, *protections, *work])

    def after_fault(self, fault: HardwareError, redo: Callable[[], Any], tally: Tally) -> NoReturn:
        """Raise the fault: the service has dealt with it, and this process has no key to redo."""
        raise fault

    def run_row(self, row: bytes, tally: Tally) -> bytes:
        values, errors = self._ask(wire.USE, (row,), tally)
        if errors:
            raise errors[0]
        return values[0]

    def steps(self, rows: Sequence[bytes], tally: Tally) -> Steps:
        yield from ()  # The jobs are the service's.
        values: list[bytes] = []
        errors: Errors = {}
        rows = list(rows)
        while rest := rows[len(values) : len(values) + wire.MOST_ITEMS]:
            while self._any_length and len(rest) > 1 and sum(map(len, rest)) > wire.MOST_PAYLOAD:
                del rest[len(rest) // 2 :]
            found, failed = self._ask(wire.USE_IN_BATCH, rest, tally)
            self._client.in_batch = True
            errors |= {len(values) + row: error for row, error in failed.items()}
            values += found
        # An array's rows must all have one length.
        blank = bytes(len(max(values, key=len))) if errors else b""
        for row in errors:
            values[row] = blank
        return values, errors

    def _ask(
        self, kind: int, rows: Sequence[bytes], tally: Tally
    ) -> tuple[Sequence[bytes], Errors]:
        """Give the values of as many of the first rows as fit in one turn."""
        reply = self._client.ask(wire.frame(kind, wire.pack_items(self._description, rows)))
        try:
            wire.add_account(tally, reply)
            notes, values = wire.unpack_items(reply, wire.ACCOUNT.size)
            if len(values) <= len(rows):
                return values, _errors_in_notes(notes, len(values), tally) if notes else {}
        except wire.Malformed:
            pass
        raise self._client.connection.garbled()


def _errors_in_notes(notes: bytes, count: int, tally: Tally) -> Errors:
    """Give the rows' errors, and account for the parts that the service's host did."""
    match wire.unpack_json(notes, list):
        case [dict(errors), list(parts)] if errors.keys() <= {*map(str, range(count))}:
            tally.in_software |= {*map(str, parts)}
            return {int(row): wire.rebuild_error(error) for row, error in errors.items()}
    raise wire.Malformed("the frame lacks its items' errors")
