"""The methods of keys that exchange and decrypt, and of keys that encrypt."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from io import BytesIO
from typing import BinaryIO

from pynq_driver.common.arguments import BytesLike, iterate
from pynq_driver.crypto.keys.batch import run_items
from pynq_driver.crypto.keys.bound import BoundPrivateKey, BoundPublicKey, for_asyncio
from pynq_driver.crypto.schemes.family import PublicLike
from pynq_driver.crypto.schemes.hashes import as_bytes
from pynq_driver.crypto.schemes.operation import Operation
from pynq_driver.crypto.schemes.runner import Runner
from pynq_driver.crypto.schemes.secret import Secret


class Exchanges(BoundPrivateKey):
    """A private key whose family has a key agreement and an encryption scheme."""

    __slots__ = ()

    def exchange(self, public: PublicLike, *, cofactor: bool = True) -> bytes:
        """Find the secret shared with a peer, at the field's full width. Pass it to a KDF.

        On binary curves this is cofactor ECDH, or without `cofactor` the plain form, which is
        OpenSSL's default. On other curves it is always the plain form.
        """
        return self._prepared.get(_agreement, False, cofactor).one(public)

    def exchange_many(self, publics: Iterable[PublicLike], *, cofactor: bool = True) -> list[bytes]:
        """Find a secret for each peer. If some fail, `BatchError` carries the others."""
        agreement = self._prepared.get(_agreement, True, cofactor)
        return run_items(agreement, iterate("publics", publics))

    async def exchange_async(self, public: PublicLike, *, cofactor: bool = True) -> bytes:
        """`exchange`, without blocking the event loop. Tasks that exchange at once share blocks."""
        agreement = self._prepared.get(_agreement, False, cofactor)
        return await for_asyncio().one_in_background(agreement, public)

    async def exchange_many_async(
        self, publics: Iterable[PublicLike], *, cofactor: bool = True
    ) -> list[bytes]:
        """`exchange_many`, without blocking the event loop."""
        return await for_asyncio().batch_in_background(
            self.exchange_many, publics, cofactor=cofactor
        )

    def decrypt(self, ciphertext: BytesLike, *, format: str | None = None) -> bytes:
        """Give the message that the public key encrypted, or raise `InvalidCiphertext`."""
        file = BytesIO(as_bytes("a ciphertext", ciphertext))
        return _joined(self.decrypt_stream(file, format=format))

    def decrypt_stream(self, file: BinaryIO, *, format: str | None = None) -> Iterator[bytes]:
        """`decrypt` the rest of an open file, and give the message in pieces.

        The whole ciphertext is checked before this returns. The file must stay open to the end.
        """
        return self._secret.family.encryption.decrypt(self._runner, self._secret, file, format)


class Encrypts(BoundPublicKey):
    """A public key whose family has an encryption scheme."""

    __slots__ = ()

    def encrypt(self, message: BytesLike, *, format: str | None = None) -> bytes:
        """Encrypt by ECIES or, on its curve, by SM2: "der", "c1c3c2" or "c1c2c3" by `format`."""
        return _joined(self.encrypt_stream(BytesIO(as_bytes("a message", message)), format=format))

    def encrypt_stream(self, file: BinaryIO, *, format: str | None = None) -> Iterator[bytes]:
        """`encrypt` the rest of an open file, and give the ciphertext in pieces."""
        family = self._family
        return family.encryption.encrypt(self._runner, family, self._value, file, format)


def _agreement(runner: Runner, secret: Secret, batch: bool, cofactor: bool) -> Operation:
    return secret.agreement(runner, batch, cofactor)


def _joined(pieces: Iterator[bytes]) -> bytes:
    """Join pieces without holding them all in memory beside the whole, as `bytes.join` does."""
    whole = BytesIO()
    whole.writelines(pieces)
    return whole.getvalue()
