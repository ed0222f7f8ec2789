"""The ssh-agent protocol, as far as listing the named keys and signing with them.

Keys are encoded as in RFC 5656 and RFC 8709, and a key's certificate is an identity of its own.
Every other request, such as one to add, remove or lock keys, gets the protocol's one refusal.
"""

from __future__ import annotations

import struct
from base64 import b64encode
from contextlib import suppress
from functools import partial
from hashlib import sha256
from typing import NamedTuple

from pynq_driver.crypto.schemes.columns import unpack_pair
from pynq_driver.crypto.schemes.family import SignatureOptions
from pynq_driver.device.service.wire import frame
from pynq_driver.errors import KeyUnavailable
from pynq_driver.server.access import Access
from pynq_driver.server.clients import Order
from pynq_driver.server.key_work import Served
from pynq_driver.server.keyring import NamedKey
from pynq_driver.server.log import log
from pynq_driver.server.rights import SIGN

FAILURE, REQUEST_IDENTITIES, IDENTITIES_ANSWER, SIGN_REQUEST, SIGN_RESPONSE = 5, 11, 12, 13, 14
_ECDSA = {
    "P-256": (b"nistp256", "sha256"),
    "P-384": (b"nistp384", "sha384"),
    "P-521": (b"nistp521", "sha512"),
}
_ED25519 = b"ssh-ed25519"
_NUMBER = struct.Struct(">I")


class _Identity(NamedTuple):
    named: NamedKey
    algorithm: bytes
    blob: bytes
    options: SignatureOptions


class Agent:
    """One client's session. It offers the client's keys that OpenSSH has a type for."""

    most_bytes = 256 << 10
    """As in OpenSSH's own agent."""

    def __init__(self, access: Access) -> None:
        self._access, self.user = access, access.peer.user

    def take(self, request: bytes) -> bytes | Order:
        """Answer a request, or say what it asks to have signed."""
        access = self._access
        if request == bytes([REQUEST_IDENTITIES]):
            offered = _identities(self._signing(access.keys())).values()
            listed = [_strings(each.blob, each.named.name.encode()) for each in offered]
            return frame(IDENTITIES_ANSWER, _NUMBER.pack(len(listed)) + b"".join(listed))
        if not (fields := _sign_request(request)):
            return frame(FAILURE)
        blob, message = fields
        # A hidden key is found too, so that its refusal is logged.
        keys = access.all_keys()
        if identity := _identities(self._signing(keys) + keys).get(blob):
            with suppress(KeyUnavailable):
                reply = partial(_signed, identity)
                return access.sign(identity.named, message, identity.options, reply)
        else:
            access.refuse(SIGN, _fingerprint(blob), "no such key")
        return frame(FAILURE)

    def _signing(self, keys: list[NamedKey]) -> list[NamedKey]:
        return [each for each in keys if SIGN in each.rights.uses_of(self._access.peer)]

    def farewell(self, cause: str) -> bytes:
        """Make the refusal, which in this protocol has no room for a cause."""
        return frame(FAILURE)

    def end(self) -> None:
        """Forget the client."""
        self._access.close()


def _identities(keys: list[NamedKey]) -> dict[bytes, _Identity]:
    """Give keys and certificates by their blobs. Of two names for one key, the first counts."""
    found: dict[bytes, _Identity] = {}
    for identity in filter(None, map(_identity, keys)):
        for blob in filter(None, (identity.blob, identity.named.ssh_certificate)):
            found.setdefault(blob, identity._replace(blob=blob))
    return found


def _identity(named: NamedKey) -> _Identity | None:
    family = named.key._secret.family
    if family.name in _ECDSA and family.curve.oid:
        curve, hash = _ECDSA[family.name]
        algorithm, point = b"ecdsa-sha2-" + curve, named.public_point
        return _Identity(
            named, algorithm, _strings(algorithm, curve, point), SignatureOptions(hash, "raw")
        )
    if family.name == "Ed25519":
        return _Identity(
            named, _ED25519, _strings(_ED25519, named.public_point), SignatureOptions()
        )
    return None


def _fingerprint(blob: bytes) -> str:
    """Name a key as `ssh-keygen -l` does."""
    return "SHA256:" + b64encode(sha256(blob).digest()).decode().rstrip("=")


def _sign_request(request: bytes) -> list[bytes] | None:
    """Give the key and the message. The flags that follow them concern RSA alone."""
    fields, at = [], 1
    for _ in range(2):
        start = at + _NUMBER.size
        at = start + int.from_bytes(request[at:start], "big")
        fields.append(request[start:at])
    return fields if at + _NUMBER.size == len(request) and request[0] == SIGN_REQUEST else None


def _signed(identity: _Identity, served: Served) -> bytes:
    (signature,), errors, _ = served
    if errors:
        log.warning("the agent could not sign with %r: %s", identity.named.name, errors[0])
        return frame(FAILURE)
    if identity.algorithm != _ED25519:
        # Each is signed, and so needs a clear top bit.
        pair = unpack_pair(signature)
        signature = _strings(*(n.to_bytes(n.bit_length() // 8 + 1, "big") for n in pair))
    return frame(SIGN_RESPONSE, _strings(_strings(identity.algorithm, signature)))


def _strings(*values: bytes) -> bytes:
    return b"".join([_NUMBER.pack(len(value)) + value for value in values])
