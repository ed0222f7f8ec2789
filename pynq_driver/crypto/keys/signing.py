"""The methods of keys that sign, and of keys that verify."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

from pynq_driver.common.arguments import BytesLike, in_step, iterate
from pynq_driver.crypto.keys.batch import are_at_hand, run_items, run_rows
from pynq_driver.crypto.keys.bound import BoundPrivateKey, BoundPublicKey, for_asyncio
from pynq_driver.crypto.schemes.family import Family, SignatureOptions
from pynq_driver.crypto.schemes.hashes import Identity
from pynq_driver.crypto.schemes.operation import Operation
from pynq_driver.crypto.schemes.runner import Runner
from pynq_driver.crypto.schemes.secret import Secret
from pynq_driver.errors import InvalidArgument

if TYPE_CHECKING:
    from pynq_driver.crypto.keys.stream import SignatureStream

_LONGEST_DELAY_SECONDS = 3600


class Signs(BoundPrivateKey):
    """A private key whose family has a signature scheme."""

    __slots__ = ()

    def sign(
        self,
        message: BytesLike,
        *,
        hash: str | None = None,
        deterministic: bool = False,
        format: str = "der",
        low_s: bool = False,
        id: Identity = None,
    ) -> bytes:
        """Sign a message by the key's scheme, as "der" or "raw" (r and s side by side).

        The nonce is drawn from the key, the digest and fresh randomness. `deterministic` takes
        RFC 6979's instead, and verifies the signature before returning it. `low_s` gives the
        smaller of ECDSA's two values of s. `id` is the signer's, for SM2.
        """
        signer = self._prepared.get(_signer, hash, format, id, deterministic, low_s)
        return signer.one(message)

    def sign_many(
        self,
        messages: Iterable[BytesLike],
        *,
        hash: str | None = None,
        deterministic: bool = False,
        format: str = "der",
        low_s: bool = False,
        id: Identity = None,
    ) -> list[bytes]:
        """Sign each message. If some fail, `BatchError` carries the others."""
        signer = self._prepared.get(_batch_signer, hash, format, id, deterministic, low_s)
        return run_items(signer, iterate("messages", messages), at_hand=are_at_hand(messages))

    def sign_stream(
        self,
        messages: Iterable[BytesLike],
        *,
        max_delay: float = 0.01,
        hash: str | None = None,
        deterministic: bool = False,
        format: str = "der",
        low_s: bool = False,
        id: Identity = None,
    ) -> SignatureStream:
        """Give signatures in order, from a source that may block or never end.

        A message waits at most `max_delay` seconds for others to share its block.
        """
        from pynq_driver.crypto.keys.stream import SignatureStream

        if not isinstance(max_delay, int | float) or not 0 <= max_delay <= _LONGEST_DELAY_SECONDS:
            raise InvalidArgument(f"max_delay must be 0 to {_LONGEST_DELAY_SECONDS} seconds")
        signer = partial(self._prepared.get, _batch_signer, hash, format, id, deterministic, low_s)
        row_of, source = signer().row, iterate("messages", messages)

        def sign(rows: list[Any]) -> list[bytes]:
            # Looked up for each block, as the core may be swapped while the stream lasts.
            return run_rows(signer(), rows)

        return SignatureStream(source, row_of, sign, self._runner.supervisor.BLOCK_JOBS, max_delay)

    async def sign_async(
        self,
        message: BytesLike,
        *,
        hash: str | None = None,
        deterministic: bool = False,
        format: str = "der",
        low_s: bool = False,
        id: Identity = None,
    ) -> bytes:
        """`sign`, without blocking the event loop. Tasks that sign at once share blocks."""
        signer = self._prepared.get(_signer, hash, format, id, deterministic, low_s)
        return await for_asyncio().one_in_background(signer, message)

    async def sign_many_async(
        self,
        messages: Iterable[BytesLike],
        *,
        hash: str | None = None,
        deterministic: bool = False,
        format: str = "der",
        low_s: bool = False,
        id: Identity = None,
    ) -> list[bytes]:
        """`sign_many`, without blocking the event loop."""
        options = SignatureOptions(hash, format, id, deterministic, low_s)._asdict()
        return await for_asyncio().batch_in_background(self.sign_many, messages, **options)


class Verifies(BoundPublicKey):
    """A public key whose family has a signature scheme."""

    __slots__ = ()

    def verify(
        self,
        signature: BytesLike,
        message: BytesLike,
        *,
        hash: str | None = None,
        format: str = "der",
        id: Identity = None,
    ) -> None:
        """Return if the signature is this key's over the message, else raise `InvalidSignature`."""
        self._prepared.get(_verifier, hash, format, id).one((signature, message))

    def verify_many(
        self,
        signatures: Iterable[BytesLike],
        messages: Iterable[BytesLike],
        *,
        hash: str | None = None,
        format: str = "der",
        id: Identity = None,
    ) -> list[bool]:
        """Say whether each signature is valid. A malformed one is False, like any other bad one."""
        verifier = self._prepared.get(_batch_verifier, hash, format, id)
        items = in_step(signatures=signatures, messages=messages)
        return run_items(verifier, items, at_hand=are_at_hand(signatures, messages), verdicts=True)

    async def verify_async(
        self,
        signature: BytesLike,
        message: BytesLike,
        *,
        hash: str | None = None,
        format: str = "der",
        id: Identity = None,
    ) -> None:
        """`verify`, without blocking the event loop. Tasks that verify at once share blocks."""
        verifier = self._prepared.get(_verifier, hash, format, id)
        await for_asyncio().one_in_background(verifier, (signature, message))

    async def verify_many_async(
        self,
        signatures: Iterable[BytesLike],
        messages: Iterable[BytesLike],
        *,
        hash: str | None = None,
        format: str = "der",
        id: Identity = None,
    ) -> list[bool]:
        """`verify_many`, without blocking the event loop."""
        return await for_asyncio().batch_in_background(
            self.verify_many, signatures, messages, hash=hash, format=format, id=id
        )


def _signer(runner: Runner, secret: Secret, *options: Any) -> Operation:
    return secret.signer(runner, SignatureOptions(*options))


def _batch_signer(runner: Runner, secret: Secret, *options: Any) -> Operation:
    return secret.signer(runner, SignatureOptions(*options), batch=True)


def _verifier(runner: Runner, family: Family, public: Any, *options: Any) -> Operation:
    return family.signature.verifier(runner, family, public, SignatureOptions(*options), False)


def _batch_verifier(runner: Runner, family: Family, public: Any, *options: Any) -> Operation:
    return family.signature.verifier(runner, family, public, SignatureOptions(*options), True)
