"""The named keys, and the work that clients may ask of them. None of it gives a key away."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, cast

from pynq_driver.crypto.keys.batch import run_at_once
from pynq_driver.crypto.keys.formats.reading import MAX_KEY_FILE_BYTES
from pynq_driver.crypto.schemes.columns import Column
from pynq_driver.crypto.schemes.family import PrivateHalf, SignatureOptions
from pynq_driver.crypto.schemes.operation import Errors, Operation
from pynq_driver.crypto.schemes.runner import Runner
from pynq_driver.crypto.schemes.secret import LocalSecret, Secret
from pynq_driver.crypto.schemes.weierstrass import Weierstrass
from pynq_driver.device import Device
from pynq_driver.device.service import wire
from pynq_driver.device.service.programs import digest_of
from pynq_driver.engine.supervisor import Tally
from pynq_driver.engine.supervisor.sharing import Share, run_merged
from pynq_driver.errors import BatchError, Error, InvalidArgument, InvalidKey
from pynq_driver.server.loop import log
from pynq_driver.server.tenancy import Tenancy

_KEPT_OPERATIONS = 256
_MOST_DESCRIPTION_BYTES = 4096
_LONGEST_DIGEST_BYTES = 1024


def load_keys(device: Device, directory: Path) -> dict[str, Any]:
    """Open each NAME.pem of a folder. A file that cannot be used is reported, and left out."""
    keys = {}
    for path in sorted(directory.iterdir()):
        if path.name.startswith(".") or path.suffix == ".pub":
            continue
        try:
            keys[path.stem] = _load(device, path)
        except (Error, OSError) as error:
            log.warning("left out %r: %s", str(path), getattr(error, "strerror", None) or error)
    return keys


def _load(device: Device, path: Path) -> Any:
    if path.suffix.lower() != ".pem" or not path.stem.isprintable():
        raise InvalidKey("a key's file is called NAME.pem")
    if not stat.S_ISREG(mode := path.stat().st_mode):
        raise InvalidKey("this is not a file")
    if path.suffix != ".pem" and path.with_suffix(".pem").name in os.listdir(path.parent):
        raise InvalidKey("another file has the same key name")
    with path.open("rb") as file:
        key: Any = device.load_key(file.read(MAX_KEY_FILE_BYTES + 1))
    if not isinstance(key, PrivateHalf):
        raise InvalidKey("this is a public key, and the private key is needed")
    cast(LocalSecret, key._secret).confirmed_public(key._runner)
    if mode & stat.S_IROTH:
        log.warning("%r can be read by every user: run chmod 600 on it", str(path))
    return key


class Use(NamedTuple):
    """One request's work on a named key."""

    operation: Operation
    items: Sequence[bytes]


class Used(NamedTuple):
    """What came of a `Use`: a value or an error for each item, and its cost."""

    values: list[Any]
    errors: Errors
    tally: Tally


class Keyring:
    """Prepares operations on the keys, and runs them. Requests for the same one share a block."""

    def __init__(
        self, device: Device, keys: dict[str, Any], tenancy: Tenancy, cycle_limit: int
    ) -> None:
        self._cycle_limit = cycle_limit
        self._most_items: dict[Operation, int] = {}
        """How many fit within that limit, by what an operation's last block took."""
        self.keys, self._tenancy = keys, tenancy
        self._runner, self._supervisor = device._runner, device._supervisor
        self._files = {name: key.public_key().to_der() for name, key in keys.items()}
        self._operations: dict[bytes, tuple[Operation, int | None]] = {}

    def public_file(self, name: object) -> bytes:
        """Give a key's SubjectPublicKeyInfo."""
        if not (isinstance(name, str) and name in self._files):
            names = ", ".join(self._files) or "none"
            raise InvalidKey(f"the service has no key named {name!r}: it has {names}")
        return self._files[name]

    def use(self, description: bytes, items: Sequence[bytes]) -> Use:
        """Check the work that a request describes."""
        if (prepared := self._operations.get(description)) is None:
            prepared = self._prepare(wire.unpack_json(description, list, _MOST_DESCRIPTION_BYTES))
            if len(self._operations) >= _KEPT_OPERATIONS:
                self._operations.clear()
                self._most_items.clear()
            self._operations[description] = prepared
        operation, size = prepared
        # A digest of another length would shift those of the clients that share its block.
        if size and ({items.width} if type(items) is Column else {*map(len, items)}) != {size}:
            raise wire.Malformed("the frame has a digest of another length")
        return Use(operation, items)

    def _prepare(self, description: list[Any]) -> tuple[Operation, int | None]:
        match description:
            case [str(name), str(fingerprint), bool(verify_results), bool(blinding), *work] if all(
                isinstance(each, str | int | None) for each in work
            ):
                if digest_of(self.public_file(name)).hex() != fingerprint:
                    raise InvalidKey(f"the service has another key named {name!r} now")
                # A client may add protections to the service's own, and cannot take any away.
                runner = self._runner.with_protections(
                    verify_results=verify_results, blinding=blinding
                )
                return _operation(runner, self.keys[name]._secret, work)
        raise wire.Malformed("the frame lacks a key's name and its work")

    def serve(self, uses: Sequence[Use]) -> Iterator[Used]:
        """Run requests for one operation. Of one that would take too long, only the first items."""
        operation, items = uses[0]
        if len(uses) == len(items) == 1:
            yield self._run(operation, items, None)
            return
        core = self._supervisor.core
        most = self._most_items.get(operation, core.contexts) if core else wire.MOST_ITEMS
        # One program serves parties of every size, and so stays resident.
        contexts = core.contexts if core and len(uses) > 1 else None
        uses = [
            use if len(use.items) <= most else Use(operation, [*use.items][:most]) for use in uses
        ]

        def run(party: Sequence[Use]) -> Share:
            items = [*chain(*(use.items for use in party))] if party[1:] else party[0].items
            values, errors, tally = self._run(operation, items, contexts)
            if done := len(items) - len(errors):
                fitting = self._cycle_limit * done // max(1, tally.cycles)
                self._most_items[operation] = max(1, min(fitting, wire.MOST_ITEMS))
            for row, error in errors.items():
                values[row] = error
            return values, tally

        for values, tally in run_merged(uses, [len(use.items) for use in uses], most, run):
            errors: Errors = {}
            if {*map(type, values)} != {bytes}:
                errors = {row: each for row, each in enumerate(values) if isinstance(each, Error)}
                values = [None if row in errors else each for row, each in enumerate(values)]
            yield Used(values, errors, tally)

    def _run(self, operation: Operation, items: Sequence[bytes], contexts: int | None) -> Used:
        tally = Tally()
        try:
            if self._tenancy.tenant is not self:
                self._tenancy.hand_to(self)
            with self._supervisor.call(hold=False) as tally:
                if len(items) == 1:
                    return Used([operation.one(items[0])], {}, tally)
                return Used(run_at_once(operation, items, contexts), {}, tally)
        except BatchError as partial:
            return Used(partial.results, partial.errors, tally)
        except Error as error:
            return Used([None] * len(items), dict.fromkeys(range(len(items)), error), tally)


def _operation(runner: Runner, secret: Secret, work: list[Any]) -> tuple[Operation, int | None]:
    """Give the operation, and the length that each of its items must have, if there is one."""
    family, fields = secret.family, len(SignatureOptions._fields)
    signature = getattr(family, "signature", None)
    match work:
        case ["sign", *options] if signature and len(options) == fields:
            return secret.signer(runner, SignatureOptions(*options)), None
        case ["sign_digest", int(size), *options] if (
            hasattr(signature, "digest_signer") and len(options) == fields
        ):
            if not 0 < size <= _LONGEST_DIGEST_BYTES:
                raise InvalidArgument(f"a digest has 1 to {_LONGEST_DIGEST_BYTES} bytes")
            return secret.digest_signer(runner, SignatureOptions(*options), size), size
        case ["exchange", bool(batch), bool(cofactor)] if hasattr(family, "agreement"):
            return secret.agreement(runner, batch, cofactor), None
        case ["multiply"] if isinstance(family, Weierstrass):
            return secret.multiplier(runner), None
    raise InvalidArgument(f"the service does no such work with a key on {family.name}")
