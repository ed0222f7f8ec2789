"""Keys that the service holds. They are the usual key objects, around a secret that is not here.

Hashing, and the ciphers of decryption, stay in the client. So a file of any size can be signed or
decrypted, and only digests and points are sent.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NoReturn

from pynq_driver.crypto.curves.checks import Point
from pynq_driver.crypto.keys import private_key_of
from pynq_driver.crypto.schemes.columns import unpack_pair
from pynq_driver.crypto.schemes.family import Secret, SignatureOptions
from pynq_driver.crypto.schemes.hashes import as_bytes, hash_of_digest
from pynq_driver.crypto.schemes.operation import Errors, Operation, Steps
from pynq_driver.crypto.schemes.runner import Runner
from pynq_driver.device.service import wire
from pynq_driver.device.service.client import ClientSupervisor
from pynq_driver.device.service.programs import digest_of
from pynq_driver.engine.supervisor import Tally
from pynq_driver.errors import Error, InvalidArgument, InvalidKey

_LONGEST_POINT_BYTES = 256


def named_key(runner: Runner, name: str, load_key: Callable[[bytes], Any]) -> Any:
    """Give the service's key of this name. `load_key` opens its public key's file."""
    assert isinstance(runner.supervisor, ClientSupervisor)
    if not isinstance(name, str) or len(name) > 255:
        raise InvalidArgument("a key's name is a string of at most 255 characters")
    file = runner.supervisor.ask(wire.frame(wire.KEY, wire.pack_json([name])))
    public = load_key(file)
    secret = _NamedSecret(runner, public, name, digest_of(file).hex())
    kind: Any = type(private_key_of(secret))
    key = _named(kind)(secret)
    secret.family, key._public = _Family(public._family), public
    return key


@cache
def _named(kind: type) -> type:
    def shown(key: Any) -> str:
        return (
            f"<{kind.__name__} {key._secret.name!r} on {key._secret.family.name}, in the service>"
        )

    return type(f"Named{kind.__name__}", (kind,), {"__slots__": (), "__repr__": shown})


class _NamedSecret(Secret):
    """The fingerprint keeps a name from meaning another key once the service has restarted."""

    family: Any

    def __init__(self, runner: Runner, public: Any, name: str, fingerprint: str) -> None:
        super().__init__(runner, public._family)
        self.name, self.fingerprint, self.public_half = name, fingerprint, public
        self.curve: Any = getattr(public, "curve", None)

    def derive_public(self, twice: bool) -> Any:
        return self.public_half._value

    def times(self, point: Point) -> Point:
        """Multiply a point by the key, as SM2's decryption does."""
        return unpack_pair(_Use(self, self.family.encode, "multiply").one(point))

    def _refuse(self) -> NoReturn:
        raise InvalidKey(f"the service holds the key {self.name!r}, and it cannot be exported")

    # Each family's private value, which is what every way of exporting reads.
    d = string = property(_refuse)


class _Family:
    """A family whose schemes leave the work on a secret to the service."""

    def __init__(self, family: Any) -> None:
        self._family = family
        self.signature, self.agreement = _Signatures(), _Agreements()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._family, name)


class _Signatures:
    def signer(self, secret: _NamedSecret, options: SignatureOptions) -> Operation:
        family, public = secret.public_half._family, secret.public()
        if not hasattr(family.signature, "digest_signer"):
            # The scheme hashes the message with a part of the secret.
            identity = None if options.id is None else repr(options.id)[:64]
            return _Use(secret, _whole_message, "sign", *options._replace(id=identity))
        hash = family.signature.message_hash(family, public, options.hash, options.id)
        chosen = options._replace(hash=hash.name, id=None)
        return _Use(secret, hash.digest, "sign_digest", hash.size, *chosen)

    def digest_signer(
        self, secret: _NamedSecret, options: SignatureOptions, size: int
    ) -> Operation:
        hash_of_digest(options.hash, size, secret.curve)
        return _Use(secret, bytes, "sign_digest", size, *options)


class _Agreements:
    def agreement(
        self, secret: _NamedSecret, *, batch: bool = False, cofactor: bool = True
    ) -> Operation:
        runner, family = secret.runner, secret.public_half._family

        def encoded(peer: Any) -> bytes:
            """The service checks every point, so bytes need no check here."""
            if type(peer) is bytes and len(peer) <= _LONGEST_POINT_BYTES:
                return peer
            return family.encode(family.public_value(runner, peer))

        return _Use(secret, encoded, "exchange", batch, bool(cofactor))


def _whole_message(message: Any) -> bytes:
    if len(message := as_bytes("a message", message)) > wire.MOST_PAYLOAD:
        raise InvalidArgument(
            f"the service signs at most {wire.MOST_PAYLOAD >> 20} MiB with this key, "
            "whose scheme needs the whole message"
        )
    return message


class _NoRedoing:
    """A supervisor, but for faults: the service has dealt with those, and the host has no key."""

    def __init__(self, supervisor: Any) -> None:
        self._supervisor = supervisor

    def __getattr__(self, name: str) -> Any:
        return getattr(self._supervisor, name)

    def after_fault(self, fault: Error, *_: Any) -> NoReturn:
        raise fault


class _Use(Operation):
    """One kind of work on a named key. The service prepares it from a description."""

    def __init__(self, secret: _NamedSecret, row: Callable[[Any], bytes], *work: Any) -> None:
        super().__init__(runner := secret.runner)
        if not all(isinstance(each, str | int | None) for each in work):
            raise InvalidArgument("an option for a named key must be a string, a bool or None")
        self._client: Any = runner.supervisor
        self._any_length = row is _whole_message
        self.supervisor = _NoRedoing(self._client)  # type: ignore[assignment]
        self.row = row  # type: ignore[method-assign, assignment]
        protections = runner.verify_results, runner.blinding
        self._description = wire.pack_json([secret.name, secret.fingerprint, *protections, *work])

    def one(self, item: Any, is_row: bool = False) -> Any:
        client = self._client
        tally = client.begin()
        row = item if is_row else self.row(item)
        try:
            values, errors = self._ask((row,), tally)
            if errors:
                raise errors[0]
            return values[0]
        finally:
            client.end(tally)

    def steps(self, rows: Sequence[bytes], tally: Tally) -> Steps:
        yield from ()  # The jobs are the service's.
        values: list[bytes] = []
        errors: Errors = {}
        rows = list(rows)
        while rest := rows[len(values) : len(values) + wire.MOST_ITEMS]:
            while self._any_length and len(rest) > 1 and sum(map(len, rest)) > wire.MOST_PAYLOAD:
                del rest[len(rest) // 2 :]
            found, failed = self._ask(rest, tally)
            errors |= {len(values) + row: error for row, error in failed.items()}
            values += found
        # An array's rows must all have one length.
        blank = bytes(len(max(values, key=len))) if errors else b""
        for row in errors:
            values[row] = blank
        return values, errors

    def _ask(self, rows: Sequence[bytes], tally: Tally) -> tuple[Sequence[bytes], Errors]:
        """Give the values of the first rows: of as many as fit in one turn."""
        reply = self._client.ask(wire.frame(wire.USE, wire.pack_items(self._description, rows)))
        try:
            wire.charge(tally, reply)
            notes, values = wire.unpack_items(reply, wire.ACCOUNT.size)
            if len(values) <= len(rows):
                return values, _noted(notes, len(values), tally) if notes else {}
        except wire.Malformed:
            pass
        raise self._client.connection.garbled()


def _noted(notes: bytes, count: int, tally: Tally) -> Errors:
    """Give the rows' errors, and account for the parts that the service's host did."""
    match wire.unpack_json(notes, list):
        case [dict(errors), list(parts)] if errors.keys() <= {*map(str, range(count))}:
            tally.in_software |= {*map(str, parts)}
            return {int(row): wire.rebuild_error(error) for row, error in errors.items()}
    raise wire.Malformed("the frame lacks its items' errors")
