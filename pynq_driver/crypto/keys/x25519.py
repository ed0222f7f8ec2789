"""X25519 keys (RFC 7748), which exchange and encrypt but do not sign."""

from __future__ import annotations

from typing import Any

from pynq_driver.common.arguments import BytesLike
from pynq_driver.crypto.keys.exchanging import Encrypts, Exchanges
from pynq_driver.crypto.keys.formats import writing
from pynq_driver.crypto.keys.formats.stored import StoredX25519
from pynq_driver.crypto.schemes.optional import require_cryptography
from pynq_driver.crypto.schemes.runner import Runner, RunnerOwner, runner_of
from pynq_driver.crypto.schemes.x25519 import BASE_POINT, X25519, Ladder, as_string


class X25519PublicKey(Encrypts):
    """32 bytes, bound to a device. Made by `Device`, not directly."""

    __slots__ = ()

    def to_bytes(self) -> bytes:
        """Give the 32 bytes."""
        return self._value

    def to_der(self) -> bytes:
        """Write the key as a SubjectPublicKeyInfo."""
        return writing.x25519_public_file(self._value).der

    def to_pem(self) -> bytes:
        """`to_der` in PEM."""
        return writing.x25519_public_file(self._value).pem

    def to_cryptography(self) -> Any:
        """Give the same key as pyca/cryptography's own."""
        require_cryptography("convert a key")
        from cryptography.hazmat.primitives.asymmetric import x25519 as pyca

        return pyca.X25519PublicKey.from_public_bytes(self._value)

    def _stored(self) -> StoredX25519:
        return StoredX25519(None, self._value)

    def __eq__(self, other: object) -> bool:
        return self._value == other._value if isinstance(other, X25519PublicKey) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._value)

    def __repr__(self) -> str:
        return f"<X25519PublicKey: {self._value.hex()}>"


class X25519PrivateKey(Exchanges):
    """32 secret bytes, bound to the device that uses them. Made by `Device`, not directly."""

    __slots__ = ()

    def public_key(self) -> X25519PublicKey:
        """Give the public key, which the device computes on first use."""
        return self._public_key(X25519PublicKey)

    def to_der(self, *, password: BytesLike | str | None = None) -> bytes:
        """Write the key as PKCS#8, encrypted if there is a password."""
        return writing.x25519_private_file(self._secret.export()).locked(password).der

    def to_pem(self, *, password: BytesLike | str | None = None) -> bytes:
        """`to_der` in PEM."""
        return writing.x25519_private_file(self._secret.export()).locked(password).pem

    def to_cryptography(self, *, exportable: bool = True) -> Any:
        """Give an `X25519PrivateKey` of pyca/cryptography that exchanges on this key's device.

        Unless it is `exportable`, a library that would take the key out of it gets an error.
        """
        require_cryptography("convert a key")
        from pynq_driver.crypto.keys.adapter import DeviceX25519Key

        return DeviceX25519Key(self, exportable)

    def _stored(self) -> StoredX25519:
        return StoredX25519(self._secret.export(), self._secret.public(self._runner))


def x25519(device: RunnerOwner, scalar: bytes, u: bytes = BASE_POINT) -> bytes:
    """Compute RFC 7748's function of two strings of 32 bytes. Without `u`, the public key.

    A peer's point of small order gives 32 zero bytes, which a key exchange should refuse. Like a
    user's own program, this runs as it stands: unblinded, unchecked and never in OpenSSL.
    """
    runner = Runner(runner_of(device, "x25519", secret=True).supervisor)
    secret = X25519.secret(as_string("scalar", scalar))
    return Ladder(runner, secret, twice=False).one(as_string("u", u))
