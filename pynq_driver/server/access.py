"""One client's access to the named keys. Every way in has its rights checked and logged here."""

from __future__ import annotations

import time
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

from pynq_driver.crypto.schemes.family import SignatureOptions
from pynq_driver.device.service import wire
from pynq_driver.device.service.peers import Peer, name_of
from pynq_driver.errors import Error, KeyUnavailable
from pynq_driver.server.audit import Audit, fields
from pynq_driver.server.clients import Order
from pynq_driver.server.health import Health
from pynq_driver.server.key_work import USE_OF_WORK, KeyWork, Prepared, Reply, Served
from pynq_driver.server.keyring import Keyring, NamedKey
from pynq_driver.server.loop import Loop
from pynq_driver.server.rights import spelled

BATCH_PAUSE_SECONDS = 2.0
"""A batch that comes in several requests gets its line once it ends, or pauses for this long."""
LONGEST_BATCH_SECONDS = 60.0
"""One that goes on for longer gets a line this often."""
_KEPT_PERMITS = 32
_MOST_NAMES = 32
_LONGEST_TEXT = 255


class _Permit(NamedTuple):
    """Work that the client's rights allow, with the start of its audit line."""

    prepared: Prepared
    line: bytes


class Access:
    """The keys as `peer` may use them. `way` names the way in: "socket", "agent" or "pkcs11"."""

    def __init__(
        self,
        keyring: Keyring,
        work: KeyWork,
        audit: Audit,
        health: Health,
        loop: Loop,
        peer: Peer,
        way: str,
    ) -> None:
        self.keyring, self.peer, self.way = keyring, peer, way
        self._work, self._audit, self._health, self._loop = work, audit, health, loop
        self._permit_for = lru_cache(_KEPT_PERMITS)(self._described_permit)
        keyring.watchers.add(self._permit_for.cache_clear)
        self._batch: tuple[bytes, int, int, float] | None = None
        """An unfinished batch's line, its items and its failures so far, and its start."""

    def close(self) -> None:
        """Log an unfinished batch, and forget the client."""
        self.end_batch()
        self.keyring.watchers.discard(self._permit_for.cache_clear)
        self._permit_for.cache_clear()

    # Finding keys

    def all_keys(self) -> list[NamedKey]:
        """List every key, also those that must not be shown to the client."""
        return list(self.keyring.keys.values())

    def visible_keys(self) -> list[NamedKey]:
        """List the keys that the client may use."""
        return [each for each in self.keyring.keys.values() if each.rights.uses_of(self.peer)]

    def keys(self) -> list[NamedKey]:
        """`visible_keys`, and log those withheld: ssh and TLS choose from a list, and name none."""
        visible = self.visible_keys()
        if withheld := sorted(self.keyring.keys.keys() - {each.name for each in visible}):
            self.record(
                "list", withheld=withheld[:_MOST_NAMES], items=len(withheld), result="refused"
            )
        return visible

    def key(self, name: str, action: str, fingerprint: str | None = None) -> NamedKey:
        """Find a key that the client may see. One that it may not looks like one that is absent."""
        named = self.keyring.keys.get(name)
        if named is None or not named.rights.uses_of(self.peer):
            names = ", ".join(each.name for each in self.visible_keys()[:_MOST_NAMES]) or "none"
            self.refuse(action, name, "not allowed" if named else "no such key")
            raise KeyUnavailable(
                f"the service has no key named {name[:_LONGEST_TEXT]!r} that this user is allowed "
                f"to use: it has {names} for this user. Owners share keys by `pynq-ecc keys allow`"
            )
        if fingerprint not in (None, named.fingerprint):
            self.refuse(action, name, "another key has the name")
            raise KeyUnavailable(f"the service has another key named {name!r} now")
        return named

    # Using keys

    def use(
        self, description: bytes, items: Sequence[bytes], reply: Reply, continues: bool
    ) -> Order:
        """Order the work that a request describes, if the client's rights allow it.

        `continues` says that it is part of a batch, which is logged at `end_batch`.
        """
        return self._order(self._permit_for(description), items, reply, continues)

    def sign(
        self, named: NamedKey, message: bytes, options: SignatureOptions, reply: Reply
    ) -> Order:
        """Order one signature, if the client's rights allow it."""
        permit = self._permit(named.name, named.fingerprint, False, False, "sign", *options)
        return self._order(permit, [message], reply, False)

    def _described_permit(self, description: bytes) -> _Permit:
        return self._permit(*wire.unpack_description(description))

    def _permit(
        self, name: str, fingerprint: str, verify_results: bool, blinding: bool, *work: Any
    ) -> _Permit:
        if (use := USE_OF_WORK.get(work[0])) is None:
            raise wire.Malformed("the service does no such work with a key")
        named = self.key(name, use, fingerprint)
        if use not in (uses := named.rights.uses_of(self.peer)):
            self.refuse(use, name, "not allowed")
            raise KeyUnavailable(
                f"this user is allowed to {spelled(uses)} with the key {name!r}, and not to {use}"
            )
        prepared = self._work.prepare_named(named.key._secret, verify_results, blinding, *work)
        line = self._line(use, key=name, fingerprint=fingerprint[:16])
        return _Permit(prepared, line)

    def _order(
        self, permit: _Permit, items: Sequence[bytes], reply: Reply, continues: bool
    ) -> Order:
        prepared, line = permit
        logged = partial(self._log_and_reply, line, len(items), continues, reply)
        return self._work.order(prepared, items, logged)

    # The audit log

    def _log_and_reply(
        self, line: bytes, asked: int, continues: bool, reply: Reply, served: Served
    ) -> bytes:
        values, errors, _ = served
        items, failed = len(values), len(errors)
        if self._batch or continues or items < asked:
            self._add_to_batch(line, items, failed, continues or items < asked)
        else:
            self._log_use(line, items, failed)
        return reply(served)

    def _add_to_batch(self, line: bytes, items: int, failed: int, continues: bool) -> None:
        if self._batch and self._batch[0] != line:
            self.end_batch()
        _, earlier, earlier_failed, began = self._batch or (line, 0, 0, time.monotonic())
        self._batch = line, earlier + items, earlier_failed + failed, began
        if continues and time.monotonic() - began < LONGEST_BATCH_SECONDS:
            self._loop.call_later(self, BATCH_PAUSE_SECONDS, self.end_batch)
        else:
            self.end_batch()

    def end_batch(self) -> None:
        """Log the batch that is under way, if any."""
        if self._batch:
            self._log_use(*self._batch[:3])
            self._batch = None

    def _log_use(self, line: bytes, items: int, failed: int) -> None:
        result = b'"failed", "failed": %d' % failed if failed else b'"done"'
        self._audit.write(b'%s, "items": %d, "result": %s' % (line, items, result))

    def refuse(self, action: str, name: str, reason: str | Error) -> None:
        """Log that a request about a key was refused."""
        texts = {"key": name, "result": "refused", "reason": str(reason)}
        self.record(action, **{field: text[:_LONGEST_TEXT] for field, text in texts.items()})

    def record(self, action: str, **details: Any) -> None:
        """Log something other than work on a key."""
        self.end_batch()
        self._health.refusals += details["result"] == "refused" and action != "list"
        self._audit.write(self._line(action, **details))

    def _line(self, action: str, **details: Any) -> bytes:
        user, _, process = self.peer
        who = {"user": name_of("user", user), "uid": user, "pid": process, "way": self.way}
        return fields(**who, action=action, **details)
