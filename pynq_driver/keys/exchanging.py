"""The methods of keys that exchange and decrypt, and of keys that encrypt."""

from __future__ import annotations

from collections.abc import Iterable

from pynq_driver.arguments import BytesLike, iterate
from pynq_driver.keys.batch import run_items
from pynq_driver.keys.bound import BoundPrivateKey, BoundPublicKey, for_asyncio
from pynq_driver.schemes.family import PublicLike
from pynq_driver.schemes.hashes import as_bytes
from pynq_driver.schemes.operation import Operation


class Exchanges(BoundPrivateKey):
    """A private key whose family has a key agreement and an encryption scheme."""

    __slots__ = ()

    def exchange(self, public: PublicLike) -> bytes:
        """Find the secret shared with a peer, at the field's full width. Pass it to a KDF.

        On binary curves this is cofactor ECDH.
        """
        return self._prepared.get_or_make(self._agreement, False).one(public)

    def exchange_many(self, publics: Iterable[PublicLike]) -> list[bytes]:
        """Find a secret for each peer. If some fail, `BatchError` carries the others."""
        agreement = self._prepared.get_or_make(self._agreement, True)
        return run_items(agreement, iterate("publics", publics))

    async def exchange_async(self, public: PublicLike) -> bytes:
        """`exchange`, without blocking the event loop. Tasks that exchange at once share blocks."""
        agreement = self._prepared.get_or_make(self._agreement, False)
        return await for_asyncio().one_in_background(agreement, public)

    async def exchange_many_async(self, publics: Iterable[PublicLike]) -> list[bytes]:
        """`exchange_many`, without blocking the event loop."""
        return await for_asyncio().batch_in_background(self.exchange_many, publics)

    def decrypt(self, ciphertext: BytesLike, *, format: str | None = None) -> bytes:
        """Give the message that the public key encrypted, or raise `InvalidCiphertext`."""
        secret = self._secret
        return secret.family.encryption.decrypt(
            secret, as_bytes("a ciphertext", ciphertext), format
        )

    def _agreement(self, batch: bool) -> Operation:
        return self._secret.family.agreement.agreement(self._secret, batch=batch)


class Encrypts(BoundPublicKey):
    """A public key whose family has an encryption scheme."""

    __slots__ = ()

    def encrypt(self, message: BytesLike, *, format: str | None = None) -> bytes:
        """Encrypt by ECIES or, on its curve, by SM2: "der", "c1c3c2" or "c1c2c3" by `format`."""
        family, message = self._family, as_bytes("a message", message)
        return family.encryption.encrypt(self._runner, family, self._value, message, format)
