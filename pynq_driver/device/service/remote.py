"""Work on a private key that the service does, at a client's request.

Long messages are hashed, and ciphertexts deciphered, in the client. So a file of any size can be
signed or decrypted, and only digests, points and short messages are sent.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from pynq_driver.crypto.schemes.dsa.messages import MessageBatch, core_can_hash
from pynq_driver.crypto.schemes.family import Family, SignatureOptions
from pynq_driver.crypto.schemes.hashes import as_bytes, hash_of_digest
from pynq_driver.crypto.schemes.operation import Errors, Operation, Steps
from pynq_driver.crypto.schemes.runner import Runner
from pynq_driver.crypto.schemes.secret import Secret
from pynq_driver.device.service import wire
from pynq_driver.engine.supervisor import Tally
from pynq_driver.errors import InvalidArgument

_LONGEST_POINT_BYTES = 256


class RemoteSecret(Secret):
    """A private key whose operations are requests to the service."""

    @abstractmethod
    def _use(self, runner: Runner, row: Callable[[Any], bytes], *work: Any) -> Operation:
        """Prepare the requests for some work, whose items `row` makes."""

    def signer(self, runner: Runner, options: SignatureOptions, batch: bool = False) -> Operation:
        scheme = self.family.signature
        if not hasattr(scheme, "digest_signer"):
            # The scheme hashes the message with a part of the secret.
            identity = None if options.id is None else repr(options.id)[:64]
            return self._use(runner, _whole_message, "sign", *options._replace(id=identity))
        owner = scheme.owner(self.family.curve, options.id)
        public = None if owner is None else self.public(runner)
        hash = scheme.message_hash(self.family, public, options.hash, options.id)
        chosen = options._replace(hash=hash.name, id=None)
        on_digests = self._use(runner, hash.digest, "sign_digest", hash.size, *chosen)
        if batch and core_can_hash(hash, owner):
            return MessageBatch(self._use(runner, bytes, "sign_batch", *chosen), on_digests)
        return on_digests

    def digest_signer(self, runner: Runner, options: SignatureOptions, size: int) -> Operation:
        hash_of_digest(options.hash, size, self.family.curve)
        return self._use(runner, bytes, "sign_digest", size, *options)

    def agreement(self, runner: Runner, batch: bool = False, cofactor: bool = True) -> Operation:
        encoded = partial(_encoded_point, runner, self.family)
        return self._use(runner, encoded, "exchange", batch, bool(cofactor))

    def multiplier(self, runner: Runner) -> Operation:
        return self._use(runner, partial(_encoded_point, runner, self.family), "multiply")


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


class Use(Operation):
    """One kind of work on a key. The service prepares it from a description."""

    kind: int
    """That of its requests."""

    def __init__(
        self, runner: Runner, key: tuple[str, str], row: Callable[[Any], bytes], *work: Any
    ) -> None:
        super().__init__(runner)
        if not all(isinstance(each, str | int | None) for each in work):
            raise InvalidArgument("an option for the service must be a string, a bool or None")
        self._client: Any = runner.supervisor
        self._any_length = row is _whole_message
        self.row = row  # type: ignore[method-assign, assignment]
        protections = runner.verify_results, bool(runner.blinding)
        self._description = wire.pack_json([*key, *protections, *work])

    def steps(self, rows: Sequence[bytes], tally: Tally) -> Steps:
        yield from ()  # The jobs are the service's.
        values: list[bytes] = []
        errors: Errors = {}
        rows = list(rows)
        while rest := rows[len(values) : len(values) + wire.MOST_ITEMS]:
            while self._any_length and len(rest) > 1 and sum(map(len, rest)) > wire.MOST_PAYLOAD:
                del rest[len(rest) // 2 :]
            found, failed = self._ask(self.kind, rest, tally)
            self._client.in_batch |= self.kind == wire.USE_IN_BATCH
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
