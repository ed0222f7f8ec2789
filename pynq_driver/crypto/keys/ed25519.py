"""Ed25519 keys (RFC 8032), which sign and verify."""

from __future__ import annotations

from typing import Any

from pynq_driver.common.arguments import BytesLike
from pynq_driver.crypto.keys.formats import writing
from pynq_driver.crypto.keys.formats.stored import StoredEd25519
from pynq_driver.crypto.keys.signing import Signs, Verifies
from pynq_driver.crypto.schemes.optional import require_cryptography


class Ed25519PublicKey(Verifies):
    """32 bytes, bound to a device. Made by `Device`, not directly."""

    __slots__ = ()

    def to_bytes(self) -> bytes:
        """Give the 32 bytes."""
        return self._value

    def to_der(self) -> bytes:
        """Write the key as a SubjectPublicKeyInfo."""
        return writing.ed25519_public_file(self._value).der

    def to_pem(self) -> bytes:
        """`to_der` in PEM."""
        return writing.ed25519_public_file(self._value).pem

    def to_cryptography(self) -> Any:
        """Give the same key as pyca/cryptography's own."""
        require_cryptography("convert a key")
        from cryptography.hazmat.primitives.asymmetric import ed25519 as pyca

        return pyca.Ed25519PublicKey.from_public_bytes(self._value)

    def _stored(self) -> StoredEd25519:
        return StoredEd25519(None, self._value)

    def __eq__(self, other: object) -> bool:
        return (
            self._value == other._value if isinstance(other, Ed25519PublicKey) else NotImplemented
        )

    def __hash__(self) -> int:
        return hash(self._value)

    def __repr__(self) -> str:
        return f"<Ed25519PublicKey: {self._value.hex()}>"


class Ed25519PrivateKey(Signs):
    """32 secret bytes, bound to the device that uses them. Made by `Device`, not directly."""

    __slots__ = ()

    def public_key(self) -> Ed25519PublicKey:
        """Give the public key, which the device computes on first use."""
        return self._public_key(Ed25519PublicKey)

    def to_der(self, *, password: BytesLike | str | None = None) -> bytes:
        """Write the key as PKCS#8, encrypted if there is a password."""
        return writing.ed25519_private_file(self._secret.export()).locked(password).der

    def to_pem(self, *, password: BytesLike | str | None = None) -> bytes:
        """`to_der` in PEM."""
        return writing.ed25519_private_file(self._secret.export()).locked(password).pem

    def to_cryptography(self, *, exportable: bool = True) -> Any:
        """Give an `Ed25519PrivateKey` of pyca/cryptography that signs on this key's device.

        Unless it is `exportable`, a library that would take the key out of it gets an error.
        """
        require_cryptography("convert a key")
        from pynq_driver.crypto.keys.adapter import DeviceEd25519Key

        return DeviceEd25519Key(self, exportable)

    def _stored(self) -> StoredEd25519:
        return StoredEd25519(self._secret.export(), self._secret.public(self._runner))
