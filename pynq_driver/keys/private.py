"""Private keys."""

from collections.abc import Callable, Iterable
from typing import Any

from pynq_driver.curves import Curve
from pynq_driver.curves.points import encoded_length, pack_point
from pynq_driver.errors import InvalidArgument, InvalidKey
from pynq_driver.keys import sm2_encryption
from pynq_driver.keys.agreement import shared_secrets
from pynq_driver.keys.background import batch_in_background, in_background
from pynq_driver.keys.batch import iterate
from pynq_driver.keys.formats import writing
from pynq_driver.keys.public import PublicKey, PublicLike, check_subgroup, point_on, validated_point
from pynq_driver.keys.secret import Secret
from pynq_driver.keys.signing import Signer
from pynq_driver.keys.stream import SignatureStream
from pynq_driver.schemes import ecies
from pynq_driver.schemes.hashes import (
    BytesLike,
    Hash,
    Identity,
    as_bytes,
    as_digest,
    choose_hash,
    hash_of_digest,
)
from pynq_driver.schemes.optional import require_cryptography
from pynq_driver.schemes.rows import Octets, as_rows
from pynq_driver.schemes.signature_formats import choose_format
from pynq_driver.schemes.sm2.ciphertexts import choose_layout
from pynq_driver.schemes.sm2.identity import choose_id, owner_hash
from pynq_driver.supervisor import Supervisor

_LONGEST_DELAY_SECONDS = 3600


class PrivateKey:
    """A secret scalar, bound to the device that uses it. Made by `Device`, not directly."""

    __slots__ = ("_curve", "_public", "_secret", "_supervisor")

    def __init__(self, supervisor: Supervisor, curve: Curve, d: int) -> None:
        if not 0 < d < curve.order:
            raise InvalidKey(f"a private key on {curve.name} must lie in 1..order-1")
        self._supervisor = supervisor
        self._curve = curve
        self._secret = Secret(supervisor, curve, d)
        self._public: PublicKey | None = None

    @property
    def curve(self) -> Curve:
        return self._curve

    def public_key(self) -> PublicKey:
        """The device computes it on first use."""
        point = self._secret.point()
        if self._public is None or self._public.point != point:
            self._public = PublicKey(self._supervisor, self._curve, point)
        return self._public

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
        """An ECDSA signature, or on SM2's curve SM2's, as "der" or "raw" (r and s side by side).

        The nonce is RFC 6979's with fresh randomness added. `deterministic` leaves the randomness
        out, and verifies the signature before returning it. `low_s` gives the smaller of ECDSA's
        two values of s. `id` is the signer's, for SM2.
        """
        chosen = choose_hash(hash, self._curve)
        signer = self._signer(chosen, format, deterministic, low_s)
        return signer.one(self._digester(chosen, id, deterministic)(message))

    def sign_digest(
        self,
        digest: BytesLike,
        *,
        hash: str | None = None,
        deterministic: bool = False,
        format: str = "der",
        low_s: bool = False,
    ) -> bytes:
        """`sign` for a ready-made digest. Without `hash`, its length tells which hash made it."""
        digest = as_digest(digest)
        chosen = hash_of_digest(hash, len(digest), self._curve)
        return self._signer(chosen, format, deterministic, low_s).one(digest)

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
        """A signature for each message. If some fail, `BatchError` carries the others."""
        chosen = choose_hash(hash, self._curve)
        signer = self._signer(chosen, format, deterministic, low_s)
        return signer.many(iterate("messages", messages), self._digester(chosen, id, deterministic))

    def sign_array(
        self,
        digests: Octets,
        *,
        hash: str | None = None,
        deterministic: bool = False,
        low_s: bool = False,
    ) -> Octets:
        """A uint8 array with a raw signature in each row, from one with a digest in each row."""
        chosen = hash_of_digest(hash, as_rows("digests", digests).shape[1], self._curve)
        return self._signer(chosen, "raw", deterministic, low_s).array(digests)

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
        """Signatures in order, from a source that may block or never end.

        A message waits at most `max_delay` seconds for others to share its block.
        """
        if not isinstance(max_delay, int | float) or not 0 <= max_delay <= _LONGEST_DELAY_SECONDS:
            raise InvalidArgument(f"max_delay must be 0 to {_LONGEST_DELAY_SECONDS} seconds")
        chosen = choose_hash(hash, self._curve)
        signer = self._signer(chosen, format, deterministic, low_s)

        def sign(digests: list[bytes]) -> list[bytes]:
            with self._supervisor.call():
                # The core may have been swapped since the last block.
                self._supervisor.check_private_use()
                return signer.many(digests, bytes)

        return SignatureStream(
            iterate("messages", messages),
            self._digester(chosen, id, deterministic),
            sign,
            self._supervisor.BLOCK_JOBS,
            max_delay,
        )

    def exchange(self, public: PublicLike) -> bytes:
        """The ECDH secret: the shared point's x, at the field's full width. Pass it to a KDF.

        On binary curves this is cofactor ECDH.
        """
        peer = point_on(self._curve, public)
        with self._supervisor.call():
            check_subgroup(self._supervisor, self._curve, public, peer)
            return self._secret.exchange(peer)

    def exchange_many(self, publics: Iterable[PublicLike]) -> list[bytes]:
        """A secret for each peer. If some fail, `BatchError` carries the others."""
        supervisor, curve = self._supervisor, self._curve
        return shared_secrets(
            self._secret,
            iterate("publics", publics),
            lambda public: pack_point(curve, validated_point(supervisor, curve, public)),
        )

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
        """`sign`, without blocking the event loop."""
        return await in_background(
            self.sign,
            message,
            hash=hash,
            deterministic=deterministic,
            format=format,
            low_s=low_s,
            id=id,
        )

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
        return await batch_in_background(
            self.sign_many,
            messages,
            hash=hash,
            deterministic=deterministic,
            format=format,
            low_s=low_s,
            id=id,
        )

    async def exchange_async(self, public: PublicLike) -> bytes:
        """`exchange`, without blocking the event loop."""
        return await in_background(self.exchange, public)

    async def exchange_many_async(self, publics: Iterable[PublicLike]) -> list[bytes]:
        """`exchange_many`, without blocking the event loop."""
        return await batch_in_background(self.exchange_many, publics)

    def decrypt(self, ciphertext: BytesLike, *, format: str | None = None) -> bytes:
        """The message that `PublicKey.encrypt` was given, or raise `InvalidCiphertext`."""
        ciphertext = as_bytes("a ciphertext", ciphertext)
        if self._curve.sm2:
            return sm2_encryption.decrypt(self._secret, ciphertext, choose_layout(format))
        ecies.check_no_format(format)
        with self._supervisor.call():
            return ecies.unseal(ciphertext, encoded_length(self._curve, ciphertext), self.exchange)

    def to_der(self, *, format: str = "pkcs8", password: BytesLike | str | None = None) -> bytes:
        """The key as "pkcs8", encrypted if there is a password, or as "sec1"."""
        return self._file(format, password).der

    def to_pem(self, *, format: str = "pkcs8", password: BytesLike | str | None = None) -> bytes:
        """`to_der` in PEM."""
        return self._file(format, password).pem

    def to_cryptography(self) -> Any:
        """An `EllipticCurvePrivateKey` of pyca/cryptography that computes on this key's device."""
        require_cryptography("convert a key")
        from pynq_driver.keys.adapter import DeviceKey

        return DeviceKey(self)

    def _file(self, format: str, password: BytesLike | str | None) -> writing.KeyFile:
        secret = self._secret
        return writing.private_file(self._curve, secret.d, secret.point(), format, password)

    def _digester(self, hash: Hash, id: Identity, checked: bool) -> Callable[[BytesLike], bytes]:
        if (chosen := choose_id(id, self._curve)) is None:
            return hash.digest
        # A signature is checked against its digest, which cannot show a wrong point hashed into it.
        point = self._secret.confirmed_point() if checked else self._secret.point()
        return owner_hash(hash, self._curve, pack_point(self._curve, point), chosen).digest

    def _signer(self, hash: Hash, format: str, deterministic: bool, low_s: bool) -> Signer:
        return Signer(self._secret, hash, choose_format(format), deterministic, low_s)

    def __repr__(self) -> str:
        return f"<PrivateKey on {self._curve.name}>"
