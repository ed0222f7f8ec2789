"""The ssh-agent protocol, as far as listing the named keys and signing with them.

Keys are encoded as in RFC 5656 and RFC 8709. Every other request, such as one to add, remove or
lock keys, gets the protocol's one refusal.
"""

from __future__ import annotations

import struct
from functools import partial
from typing import Any, NamedTuple

from pynq_driver.crypto.schemes.columns import unpack_pair
from pynq_driver.crypto.schemes.family import SignatureOptions
from pynq_driver.crypto.schemes.operation import Operation
from pynq_driver.device.service.wire import frame
from pynq_driver.errors import Error
from pynq_driver.server.keyring import Keyring, Use, Used
from pynq_driver.server.loop import Order, log

FAILURE, REQUEST_IDENTITIES, IDENTITIES_ANSWER, SIGN_REQUEST, SIGN_RESPONSE = 5, 11, 12, 13, 14
_ECDSA = {
    "P-256": (b"nistp256", "sha256"),
    "P-384": (b"nistp384", "sha384"),
    "P-521": (b"nistp521", "sha512"),
}
_ED25519 = b"ssh-ed25519"
_NUMBER = struct.Struct(">I")


class _Identity(NamedTuple):
    name: str
    algorithm: bytes
    signer: Operation


class Agent:
    """Answers for every key that OpenSSH has a type for. It keeps nothing about a connection."""

    most_bytes = 256 << 10
    """As in OpenSSH's own agent."""

    def __init__(self, keyring: Keyring) -> None:
        self._keyring = keyring
        self._identities: dict[bytes, _Identity] = {}
        for name, key in keyring.keys.items():
            self._offer(name, key._runner, key._secret)

    def _offer(self, name: str, runner: Any, secret: Any) -> None:
        family = secret.family
        public = family.encode(secret.public(runner))
        fields: tuple[bytes, ...]
        if family.name in _ECDSA and family.curve.oid:
            curve, hash = _ECDSA[family.name]
            fields, options = (b"ecdsa-sha2-" + curve, curve, public), SignatureOptions(hash, "raw")
        elif family.name == "Ed25519":
            fields, options = (_ED25519, public), SignatureOptions()
        else:
            log.info("the agent leaves out %r: OpenSSH has no keys on %s", name, family.name)
            return
        identity = _Identity(name, fields[0], secret.signer(runner, options))
        self._identities.setdefault(_strings(*fields), identity)

    def take(self, request: bytes) -> bytes | Order:
        """Answer a request, or say what it asks to have signed."""
        if request == bytes([REQUEST_IDENTITIES]):
            listed = [_strings(key, each.name.encode()) for key, each in self._identities.items()]
            return frame(IDENTITIES_ANSWER, _NUMBER.pack(len(listed)) + b"".join(listed))
        key, message = _sign_request(request) or (b"", b"")
        if (identity := self._identities.get(key)) is None:
            return frame(FAILURE)
        use = Use(identity.signer, [message])
        return Order(use.operation, self._keyring.serve, use, partial(_signed, identity))

    def refusal(self, cause: str) -> bytes:
        """Make the refusal, which in this protocol has no room for a cause."""
        return frame(FAILURE)

    def end(self) -> None:
        """Do nothing."""


def _sign_request(request: bytes) -> list[bytes] | None:
    """Give the key and the message. The flags that follow them concern RSA alone."""
    fields, at = [], 1
    for _ in range(2):
        start = at + _NUMBER.size
        at = start + int.from_bytes(request[at:start], "big")
        fields.append(request[start:at])
    return fields if at + _NUMBER.size == len(request) and request[0] == SIGN_REQUEST else None


def _signed(identity: _Identity, used: Used) -> bytes:
    if used.errors:
        error: Error = used.errors[0]
        log.warning("the agent could not sign with %r: %s", identity.name, error)
        return frame(FAILURE)
    (signature,) = used.values
    if identity.algorithm != _ED25519:
        # Each is signed, and so needs a clear top bit.
        pair = unpack_pair(signature)
        signature = _strings(*(n.to_bytes(n.bit_length() // 8 + 1, "big") for n in pair))
    return frame(SIGN_RESPONSE, _strings(_strings(identity.algorithm, signature)))


def _strings(*values: bytes) -> bytes:
    return b"".join([_NUMBER.pack(len(value)) + value for value in values])
