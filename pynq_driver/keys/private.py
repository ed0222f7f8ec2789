"""Private keys."""

from collections.abc import Iterable

from pynq_driver import programs
from pynq_driver.curves import Curve
from pynq_driver.errors import InvalidArgument, InvalidKey
from pynq_driver.keys.agreement import shared_secret, shared_secrets
from pynq_driver.keys.background import batch_in_background, in_background
from pynq_driver.keys.batch import iterate
from pynq_driver.keys.faults import check_status
from pynq_driver.keys.formats import writing
from pynq_driver.keys.formats.points import pack_point
from pynq_driver.keys.formats.signatures import choose_format
from pynq_driver.keys.hashes import BytesLike, Hash, as_digest, choose_hash, hash_of_digest
from pynq_driver.keys.public import PublicKey, PublicLike, validated_point
from pynq_driver.keys.rows import Octets, as_rows
from pynq_driver.keys.signing import Signer
from pynq_driver.keys.stream import SignatureStream
from pynq_driver.supervisor import Supervisor

_LONGEST_DELAY_SECONDS = 3600


class PrivateKey:
    """A secret scalar, bound to the device that uses it. Made by `Device`, not directly."""

    __slots__ = ("_curve", "_d", "_public", "_supervisor")

    def __init__(self, supervisor: Supervisor, curve: Curve, d: int) -> None:
        if not 0 < d < curve.order:
            raise InvalidKey(f"a private key on {curve.name} must lie in 1..order-1")
        self._supervisor = supervisor
        self._curve = curve
        self._d = d
        self._public: PublicKey | None = None

    @property
    def curve(self) -> Curve:
        return self._curve

    def public_key(self) -> PublicKey:
        """The device computes it on first use."""
        if self._public is None:
            with self._supervisor.call():
                outcome = self._supervisor.run(programs.public_point(self._curve), self._d)
            check_status(outcome.faults)
            x, y = outcome.values
            self._public = PublicKey(self._supervisor, self._curve, (x, y))
        return self._public

    def sign(
        self,
        message: BytesLike,
        *,
        hash: str | None = None,
        deterministic: bool = False,
        format: str = "der",
    ) -> bytes:
        """An ECDSA signature, as "der" or "raw" (r and s side by side).

        The nonce is RFC 6979's with fresh randomness added. `deterministic` leaves the randomness
        out, and verifies the signature before returning it.
        """
        chosen, encode = choose_hash(hash, self._curve), choose_format(format).encode
        return encode(self._signer(chosen, deterministic).one(chosen.digest(message)))

    def sign_digest(
        self,
        digest: BytesLike,
        *,
        hash: str | None = None,
        deterministic: bool = False,
        format: str = "der",
    ) -> bytes:
        """`sign` for a ready-made digest. Without `hash`, its length tells which hash made it."""
        digest, encode = as_digest(digest), choose_format(format).encode
        chosen = hash_of_digest(hash, len(digest), self._curve)
        return encode(self._signer(chosen, deterministic).one(digest))

    def sign_many(
        self,
        messages: Iterable[BytesLike],
        *,
        hash: str | None = None,
        deterministic: bool = False,
        format: str = "der",
    ) -> list[bytes]:
        """A signature for each message. If some fail, `BatchError` carries the others."""
        chosen = choose_hash(hash, self._curve)
        signer = self._signer(chosen, deterministic)
        return signer.many(iterate("messages", messages), chosen.digest, choose_format(format))

    def sign_array(
        self, digests: Octets, *, hash: str | None = None, deterministic: bool = False
    ) -> Octets:
        """A uint8 array with a raw signature in each row, from one with a digest in each row."""
        chosen = hash_of_digest(hash, as_rows("digests", digests).shape[1], self._curve)
        return self._signer(chosen, deterministic).array(digests)

    def sign_stream(
        self,
        messages: Iterable[BytesLike],
        *,
        max_delay: float = 0.01,
        hash: str | None = None,
        deterministic: bool = False,
        format: str = "der",
    ) -> SignatureStream:
        """Signatures in order, from a source that may block or never end.

        A message waits at most `max_delay` seconds for others to share its block.
        """
        if not isinstance(max_delay, int | float) or not 0 <= max_delay <= _LONGEST_DELAY_SECONDS:
            raise InvalidArgument(f"max_delay must be 0 to {_LONGEST_DELAY_SECONDS} seconds")
        chosen, encoding = choose_hash(hash, self._curve), choose_format(format)
        signer = self._signer(chosen, deterministic)
        return SignatureStream(
            iterate("messages", messages),
            chosen.digest,
            lambda digests: signer.many(digests, bytes, encoding),
            self._supervisor.BLOCK_JOBS,
            max_delay,
        )

    def exchange(self, public: PublicLike) -> bytes:
        """The ECDH secret: the shared point's x, at the field's full width. Pass it to a KDF.

        On binary curves this is cofactor ECDH.
        """
        peer = validated_point(self._supervisor, self._curve, public)
        return shared_secret(self._supervisor, self._curve, self._exchange_scalar(), peer)

    def exchange_many(self, publics: Iterable[PublicLike]) -> list[bytes]:
        """A secret for each peer. If some fail, `BatchError` carries the others."""
        supervisor, curve = self._supervisor, self._curve
        return shared_secrets(
            supervisor,
            curve,
            self._exchange_scalar(),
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
    ) -> bytes:
        """`sign`, without blocking the event loop."""
        return await in_background(
            self.sign, message, hash=hash, deterministic=deterministic, format=format
        )

    async def sign_many_async(
        self,
        messages: Iterable[BytesLike],
        *,
        hash: str | None = None,
        deterministic: bool = False,
        format: str = "der",
    ) -> list[bytes]:
        """`sign_many`, without blocking the event loop."""
        return await batch_in_background(
            self.sign_many, messages, hash=hash, deterministic=deterministic, format=format
        )

    async def exchange_async(self, public: PublicLike) -> bytes:
        """`exchange`, without blocking the event loop."""
        return await in_background(self.exchange, public)

    async def exchange_many_async(self, publics: Iterable[PublicLike]) -> list[bytes]:
        """`exchange_many`, without blocking the event loop."""
        return await batch_in_background(self.exchange_many, publics)

    def to_der(self, *, format: str = "pkcs8") -> bytes:
        """The key, unencrypted, as "pkcs8" or "sec1"."""
        return writing.private_der(self._curve, self._d, self.public_key().point, format)

    def to_pem(self, *, format: str = "pkcs8") -> bytes:
        """`to_der` in PEM."""
        return writing.private_pem(self._curve, self._d, self.public_key().point, format)

    def _exchange_scalar(self) -> int:
        """Peers are known to lie in the generator's group, so the cofactor can join the scalar."""
        curve = self._curve
        return self._d * curve.cofactor % curve.order if curve.binary else self._d

    def _signer(self, hash: Hash, deterministic: bool) -> Signer:
        return Signer(
            self._supervisor,
            self._curve,
            self._d,
            lambda: self.public_key().point,
            hash,
            deterministic=deterministic,
        )

    def __repr__(self) -> str:
        return f"<PrivateKey on {self._curve.name}>"
