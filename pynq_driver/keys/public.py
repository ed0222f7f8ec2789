"""Public keys."""

from collections.abc import Iterable
from typing import Any, TypeAlias

from pynq_driver import programs
from pynq_driver.curves import Curve
from pynq_driver.curves.checks import Point
from pynq_driver.errors import InvalidKey, InvalidSignature
from pynq_driver.keys.background import batch_in_background, in_background
from pynq_driver.keys.batch import in_step
from pynq_driver.keys.faults import check_status
from pynq_driver.keys.formats import writing
from pynq_driver.keys.formats.points import as_point, encode_point, pack_point
from pynq_driver.keys.formats.signatures import choose_format
from pynq_driver.keys.hashes import BytesLike, as_digest, choose_hash, hash_of_digest
from pynq_driver.keys.rows import Octets, as_rows
from pynq_driver.keys.verifying import Verifier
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
    ) -> None:
        """Return if the signature is this key's over the message, else raise `InvalidSignature`."""
        digest = choose_hash(hash, self._curve).digest(message)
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
            raise InvalidSignature("the signature does not match this key, message and hash")

    def verify_many(
        self,
        signatures: Iterable[BytesLike],
        messages: Iterable[BytesLike],
        *,
        hash: str | None = None,
        format: str = "der",
    ) -> list[bool]:
        """Whether each signature is valid. A malformed one is False, like any other bad one."""
        packed = pack_point(self._curve, self._point)
        items = ((self, *pair) for pair in in_step(signatures=signatures, messages=messages))
        return self._verifier().many(
            items, lambda _: packed, choose_hash(hash, self._curve), choose_format(format)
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
    ) -> None:
        """`verify`, without blocking the event loop."""
        await in_background(self.verify, signature, message, hash=hash, format=format)

    async def verify_many_async(
        self,
        signatures: Iterable[BytesLike],
        messages: Iterable[BytesLike],
        *,
        hash: str | None = None,
        format: str = "der",
    ) -> list[bool]:
        """`verify_many`, without blocking the event loop."""
        return await batch_in_background(
            self.verify_many, signatures, messages, hash=hash, format=format
        )

    def to_bytes(self, *, compressed: bool = False) -> bytes:
        """The point in SEC 1's encoding."""
        return encode_point(self._curve, self._point, compressed=compressed)

    def to_der(self) -> bytes:
        """The key as a SubjectPublicKeyInfo."""
        return writing.public_der(self._curve, self._point)

    def to_pem(self) -> bytes:
        """`to_der` in PEM."""
        return writing.public_pem(self._curve, self._point)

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


PublicLike: TypeAlias = PublicKey | Point | BytesLike


def validated_point(supervisor: Supervisor, curve: Curve, public: PublicLike) -> Point:
    """The point of a key on this curve, or of coordinates or SEC 1 bytes that make a valid key."""
    if isinstance(public, PublicKey):
        if public.curve is not curve and public.curve != curve:
            raise InvalidKey(f"the public key is on {public.curve.name}, not on {curve.name}")
        return public.point
    point = as_point(curve, public)
    if curve.cofactor != 1:
        with supervisor.call():
            status = supervisor.run(programs.multiply(curve), curve.order, *point).faults
        if status != programs.Fault.INFINITY:
            check_status(status)
            raise InvalidKey("the point is on the curve, but outside the generator's subgroup")
    return point
