"""X25519 keys (RFC 7748), which exchange and encrypt but do not sign."""

from __future__ import annotations

import hmac
import secrets
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from pynq_driver.backends.bus import Words
from pynq_driver.backends.words import to_words
from pynq_driver.custom.x25519 import (
    BASE_POINT,
    as_string,
    decode_scalar,
    decode_u,
    ladder_routine,
)
from pynq_driver.errors import InvalidKey
from pynq_driver.keys.background import batch_in_background, in_background
from pynq_driver.keys.batch import Batch, Block, iterate
from pynq_driver.keys.blinding import x25519_step
from pynq_driver.keys.formats import writing
from pynq_driver.keys.public import PublicKey
from pynq_driver.schemes import ecies
from pynq_driver.schemes.hashes import BytesLike, as_bytes
from pynq_driver.schemes.openssl import openssl_x25519, serves_x25519
from pynq_driver.schemes.optional import require_cryptography
from pynq_driver.schemes.rows import Octets, as_jobs, split_rows
from pynq_driver.supervisor.faults import Faults, check_status, checked, flagged

if TYPE_CHECKING:
    from pynq_driver.device import Device

_KEY_BYTES = len(BASE_POINT)


class X25519PublicKey:
    """32 bytes, bound to a device. Made by `Device`, not directly."""

    __slots__ = ("_device", "_u")

    def __init__(self, device: Device, u: Any) -> None:
        self._device, self._u = device, _coordinate(u)

    def encrypt(self, message: BytesLike, *, format: str | None = None) -> bytes:
        """ECIES."""
        ecies.check_no_format(format)
        message, k = as_bytes("a message", message), X25519PrivateKey._random(self._device)
        with self._device._supervisor.call():
            return ecies.seal(k.public_key().to_bytes(), k.exchange(self), message)

    def to_bytes(self) -> bytes:
        return self._u

    def to_der(self) -> bytes:
        """The key as a SubjectPublicKeyInfo."""
        return writing.x25519_public_file(self._u).der

    def to_pem(self) -> bytes:
        """`to_der` in PEM."""
        return writing.x25519_public_file(self._u).pem

    def to_cryptography(self) -> Any:
        """The same key as pyca/cryptography's own."""
        require_cryptography("convert a key")
        from cryptography.hazmat.primitives.asymmetric import x25519 as pyca

        return pyca.X25519PublicKey.from_public_bytes(self._u)

    def __eq__(self, other: object) -> bool:
        return self._u == other._u if isinstance(other, X25519PublicKey) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._u)

    def __repr__(self) -> str:
        return f"<X25519PublicKey: {self._u.hex()}>"


class X25519PrivateKey:
    """32 secret bytes, bound to the device that uses them. Made by `Device`, not directly."""

    __slots__ = ("_device", "_public", "_scalar")

    def __init__(self, device: Device, scalar: Any) -> None:
        device._supervisor.check_private_use()
        self._device, self._scalar = device, as_string("private key", scalar)
        self._public: X25519PublicKey | None = None

    @classmethod
    def _random(cls, device: Device) -> X25519PrivateKey:
        return cls(device, secrets.token_bytes(_KEY_BYTES))

    def public_key(self) -> X25519PublicKey:
        """The device computes it on first use."""
        if self._public is None:
            self._public = X25519PublicKey(self._device, self._times(BASE_POINT))
        return self._public

    def exchange(self, public: X25519PublicKey | BytesLike) -> bytes:
        """The shared 32 bytes. Pass them to a KDF."""
        shared = self._times(_coordinate(public))
        if error := _zero_error(shared):
            raise error
        return shared

    def exchange_many(self, publics: Iterable[X25519PublicKey | BytesLike]) -> list[bytes]:
        """A secret for each peer. If some fail, `BatchError` carries the others."""
        batch = Batch(self._device._supervisor_for(secret=True), [])
        blocks = batch.gather(iterate("publics", publics), _coordinate)
        if self._uses_openssl():
            return batch.run_singly(blocks, self.exchange)
        step = x25519_step(self._device._supervisor)
        words = step.routine.words
        k = to_words([decode_scalar(self._scalar)], words)

        def prepare(points: Octets) -> Words:
            return step.block(as_jobs(k, to_words(map(decode_u, split_rows(points)), words)))

        def collect(block: Block, status: Words, outputs: Words) -> Faults:
            shared = [row.tobytes() for row in outputs]
            batch.store(block.indices, shared)
            for index, secret in zip(block.indices, shared, strict=True):
                if error := _zero_error(secret):
                    batch.fail(index, error)
            return flagged(status)

        return batch.run(step.routine, blocks, prepare, collect, self.exchange)

    async def exchange_async(self, public: X25519PublicKey | BytesLike) -> bytes:
        """`exchange`, without blocking the event loop."""
        return await in_background(self.exchange, public)

    async def exchange_many_async(
        self, publics: Iterable[X25519PublicKey | BytesLike]
    ) -> list[bytes]:
        """`exchange_many`, without blocking the event loop."""
        return await batch_in_background(self.exchange_many, publics)

    def decrypt(self, ciphertext: BytesLike, *, format: str | None = None) -> bytes:
        """The message that `X25519PublicKey.encrypt` was given, or raise `InvalidCiphertext`."""
        ecies.check_no_format(format)
        return ecies.unseal(as_bytes("a ciphertext", ciphertext), _KEY_BYTES, self.exchange)

    def to_der(self, *, password: BytesLike | str | None = None) -> bytes:
        """The key as PKCS#8, encrypted if there is a password."""
        return writing.x25519_private_file(self._scalar).locked(password).der

    def to_pem(self, *, password: BytesLike | str | None = None) -> bytes:
        """`to_der` in PEM."""
        return writing.x25519_private_file(self._scalar).locked(password).pem

    def to_cryptography(self) -> Any:
        """An `X25519PrivateKey` of pyca/cryptography that exchanges on this key's device."""
        require_cryptography("convert a key")
        from pynq_driver.keys.adapter import DeviceX25519Key

        return DeviceX25519Key(self)

    def _uses_openssl(self) -> bool:
        return self._device._supervisor.prefers_openssl(ladder_routine) and serves_x25519()

    def _times(self, u: bytes) -> bytes:
        supervisor = self._device._supervisor

        def work() -> bytes:
            if self._uses_openssl():
                return supervisor.in_openssl(lambda: openssl_x25519(self._scalar, u))
            step = x25519_step(supervisor)
            outcome = step.run(supervisor, decode_scalar(self._scalar), decode_u(u))
            check_status(outcome.faults)
            return outcome.values[0].to_bytes(_KEY_BYTES, "little")

        return checked(supervisor, work)

    def __repr__(self) -> str:
        return "<X25519PrivateKey>"


def _zero_error(shared: bytes) -> InvalidKey | None:
    if hmac.compare_digest(shared, bytes(_KEY_BYTES)):
        return InvalidKey("the peer's point has small order, so the secret would be zero")
    return None


def _coordinate(public: Any) -> bytes:
    if isinstance(public, PublicKey):
        raise InvalidKey(f"the public key is on {public.curve.name}, not on X25519")
    if isinstance(public, X25519PrivateKey):
        raise InvalidKey("expected a public key, and got a private one")
    if isinstance(public, X25519PublicKey):
        return public.to_bytes()
    return as_string("public key", public)
