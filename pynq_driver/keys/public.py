"""Public keys."""

from collections.abc import Iterable
from typing import Any, BinaryIO, TypeAlias

from pynq_driver import display
from pynq_driver.curves import Curve
from pynq_driver.curves.checks import Point
from pynq_driver.curves.points import as_point, encode_point, pack_point
from pynq_driver.errors import InvalidCurve, InvalidKey, InvalidSignature
from pynq_driver.keys import sm2_encryption
from pynq_driver.keys.background import batch_in_background, in_background
from pynq_driver.keys.batch import in_step
from pynq_driver.keys.formats import writing
from pynq_driver.keys.secret import Secret
from pynq_driver.keys.verifying import Verifier
from pynq_driver.scheduler import group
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
from pynq_driver.schemes.openssl import pyca_curve
from pynq_driver.schemes.optional import require_cryptography
from pynq_driver.schemes.rows import Octets, as_rows
from pynq_driver.schemes.signature_formats import choose_format
from pynq_driver.schemes.sm2.ciphertexts import choose_layout
from pynq_driver.schemes.sm2.identity import choose_id, owner_hash
from pynq_driver.supervisor import Supervisor


class PublicKey:
    """A validated point of a curve's group, bound to a device. Made by `Device`, not directly.

    Keys with the same curve and point are equal, whichever device they are bound to.
    """

    __slots__ = ("_curve", "_point", "_supervisor")

    def __init__(self, supervisor: Supervisor, curve: Curve, point: Point) -> None:
        self._supervisor = supervisor
        self._curve = curve
        self._point = point

    @property
    def curve(self) -> Curve:
        return self._curve

    @property
    def point(self) -> Point:
        return self._point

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
        digest = self._hash(hash, id).digest(message)
        self.verify_digest(signature, digest, format=format)

    def verify_digest(
        self,
        signature: BytesLike,
        digest: BytesLike,
        *,
        hash: str | None = None,
        format: str = "der",
    ) -> None:
        """`verify` for a ready-made digest. If `hash` is given, its length must match."""
        digest = as_digest(digest)
        hash_of_digest(hash, len(digest), self._curve)
        raw = choose_format(format).decode(signature, self._curve)
        if not self._verifier().accepts(self._point, raw, digest):
            owner = "key, ID (OpenSSL 3 defaults to an empty one)" if self._curve.sm2 else "key"
            raise InvalidSignature(f"the signature does not match this {owner}, message and hash")

    def digest_file(
        self,
        file: BinaryIO,
        *,
        hash: str | None = None,
        id: Identity = None,
        progress: bool = False,
    ) -> bytes:
        """What `sign_digest` and `verify_digest` take for the rest of a file of any size.

        With `progress`, a bar appears on standard error once this takes long.
        """
        return self._hash(hash, id).digest_file(file, progress=progress)

    def verify_many(
        self,
        signatures: Iterable[BytesLike],
        messages: Iterable[BytesLike],
        *,
        hash: str | None = None,
        format: str = "der",
        id: Identity = None,
    ) -> list[bool]:
        """Whether each signature is valid. A malformed one is False, like any other bad one."""
        packed = pack_point(self._curve, self._point)
        items = ((self, *pair) for pair in in_step(signatures=signatures, messages=messages))
        return self._verifier().many(
            items,
            lambda _: packed,
            choose_hash(hash, self._curve),
            choose_format(format),
            choose_id(id, self._curve),
        )

    def verify_array(self, signatures: Octets, digests: Octets, *, hash: str | None = None) -> Any:
        """A bool array, from uint8 arrays that hold a raw signature and a digest in each row."""
        signatures, digests = as_rows("signatures", signatures), as_rows("digests", digests)
        hash_of_digest(hash, digests.shape[1], self._curve)
        return self._verifier().array(self._point, signatures, digests)

    async def verify_async(
        self,
        signature: BytesLike,
        message: BytesLike,
        *,
        hash: str | None = None,
        format: str = "der",
        id: Identity = None,
    ) -> None:
        """`verify`, without blocking the event loop."""
        await in_background(self.verify, signature, message, hash=hash, format=format, id=id)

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
        return await batch_in_background(
            self.verify_many, signatures, messages, hash=hash, format=format, id=id
        )

    def encrypt(self, message: BytesLike, *, format: str | None = None) -> bytes:
        """ECIES, or on SM2's curve SM2, which needs a `format`: "der", "c1c3c2" or "c1c2c3"."""
        supervisor, curve, message = self._supervisor, self._curve, as_bytes("a message", message)
        if curve.sm2:
            layout = choose_layout(format)
            return sm2_encryption.encrypt(supervisor, curve, self._point, message, layout)
        ecies.check_no_format(format)
        k = Secret.random(supervisor, curve)
        with supervisor.call():
            return ecies.seal(encode_point(curve, k.point()), k.exchange(self._point), message)

    def to_cryptography(self) -> Any:
        """The same key as pyca/cryptography's own `EllipticCurvePublicKey`."""
        require_cryptography("convert a key")
        from cryptography.hazmat.primitives.asymmetric import ec

        if (curve := pyca_curve(self._curve)) is None:
            raise InvalidCurve(f"the cryptography package does not serve {self._curve.name}")
        return ec.EllipticCurvePublicNumbers(*self._point, curve).public_key()

    def to_bytes(self, *, compressed: bool = False) -> bytes:
        """The point in SEC 1's encoding."""
        return encode_point(self._curve, self._point, compressed=compressed)

    def to_der(self) -> bytes:
        """The key as a SubjectPublicKeyInfo."""
        return writing.public_file(self._curve, self._point).der

    def to_pem(self) -> bytes:
        """`to_der` in PEM."""
        return writing.public_file(self._curve, self._point).pem

    def _hash(self, name: str | None, id: Identity) -> Hash:
        curve = self._curve
        packed = pack_point(curve, self._point)
        return owner_hash(choose_hash(name, curve), curve, packed, choose_id(id, curve))

    def _verifier(self) -> Verifier:
        return Verifier(self._supervisor, self._curve)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, PublicKey):
            return NotImplemented
        return (self._curve, self._point) == (other._curve, other._point)

    def __hash__(self) -> int:
        return hash((self._curve, self._point))

    def __repr__(self) -> str:
        return f"<PublicKey on {self._curve.name}: {self.to_bytes(compressed=True).hex()}>"

    def _repr_html_(self) -> str:
        x, y = self._point
        return display.facts(f"Public key on {self._curve.name}", {"x": x, "y": y})


PublicLike: TypeAlias = PublicKey | Point | BytesLike


def validated_point(supervisor: Supervisor, curve: Curve, public: PublicLike) -> Point:
    """The point of a key on this curve, or of coordinates or SEC 1 bytes that make a valid key."""
    point = point_on(curve, public)
    check_subgroup(supervisor, curve, public, point)
    return point


def point_on(curve: Curve, public: PublicLike) -> Point:
    """The half of validation that needs no device."""
    if not isinstance(public, PublicKey):
        return as_point(curve, public)
    if public.curve is not curve and public.curve != curve:
        raise InvalidKey(f"the public key is on {public.curve.name}, not on {curve.name}")
    return public.point


def check_subgroup(supervisor: Supervisor, curve: Curve, public: PublicLike, point: Point) -> None:
    """The other half, which a `PublicKey` has been through already."""
    if curve.cofactor == 1 or isinstance(public, PublicKey):
        return
    if group.multiply(supervisor, curve, curve.order, point) is not None:
        raise InvalidKey("the point is on the curve, but outside the generator's subgroup")
