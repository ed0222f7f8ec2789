"""A client that uses the service's keys on behalf of another process, as the PKCS#11 token does."""

from __future__ import annotations

from functools import lru_cache

from pynq_driver.crypto.schemes.family import SignatureOptions
from pynq_driver.device.service import wire
from pynq_driver.device.service.connection import Connection, across_a_restart
from pynq_driver.device.service.keys import KeyInfo, Keys
from pynq_driver.device.service.peers import Peer


class Delegate:
    """Lists keys and signs with the rights, the turns and the audit lines of `peer`.

    The service accepts this only from root and from its own user. `way` names the way in, for the
    audit log. It connects when it is first used, and again after the service has restarted.
    """

    def __init__(self, address: str, peer: Peer, way: str) -> None:
        self._address = address
        self._behalf = [peer.user, sorted(peer.groups), peer.process, way]
        self._connection: Connection | None = None

    def keys(self) -> list[KeyInfo]:
        """List the keys that the peer may use."""
        return list(Keys(self._ask).list())

    def key(self, name: str) -> KeyInfo:
        """Describe one key, or raise `KeyUnavailable`, which the service logs."""
        return Keys(self._ask).info(name)

    def sign_digest(self, key: KeyInfo, digest: bytes) -> bytes:
        """Give r and s side by side."""
        description = _signing(key.name, key.fingerprint, len(digest))
        request = wire.frame(wire.USE, wire.pack_items(description, [digest]))
        reply = across_a_restart(lambda: self._ask(request))
        notes, (signature,) = wire.unpack_items(reply, wire.ACCOUNT.size)
        for error in wire.unpack_json(notes, list)[0].values() if notes else ():
            raise wire.rebuild_error(error)
        return signature

    def _ask(self, request: bytes) -> bytes:
        # A new one, unlike one that is opened again, accepts a service with another core.
        if not (self._connection and self._connection.idle):
            self._connection = Connection(self._address, on_behalf_of=self._behalf)
        return self._connection.ask(request)

    def close(self) -> None:
        """Disconnect."""
        if self._connection:
            self._connection.drop()


@lru_cache(256)
def _signing(name: str, fingerprint: str, digest_bytes: int) -> bytes:
    work = "sign_digest", digest_bytes, *SignatureOptions(format="raw")
    return wire.pack_json([name, fingerprint, False, False, *work])
