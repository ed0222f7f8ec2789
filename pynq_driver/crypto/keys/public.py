"""Public keys on Weierstrass curves."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from pynq_driver.common import display
from pynq_driver.common.arguments import BytesLike
from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.curves.checks import Point
from pynq_driver.crypto.curves.points import encode_point
from pynq_driver.crypto.keys.batch import run_array
from pynq_driver.crypto.keys.exchanging import Encrypts
from pynq_driver.crypto.keys.signing import Verifies
from pynq_driver.crypto.schemes.columns import Octets, checked_array
from pynq_driver.crypto.schemes.family import SignatureOptions
from pynq_driver.crypto.schemes.hashes import Identity, as_bytes
from pynq_driver.crypto.schemes.optional import require_cryptography
from pynq_driver.crypto.schemes.runner import Runner
from pynq_driver.errors import InvalidArgument, InvalidCurve

if TYPE_CHECKING:
    from pynq_driver.crypto.keys.formats.stored import Stored
    from pynq_driver.crypto.keys.formats.writing import KeyFile


class PublicKey(Verifies, Encrypts):
    """A validated point of a curve's group, bound to a device. Made by `Device`, not directly.

    Keys with the same curve and point are equal, whichever device they are bound to.
    """

    __slots__ = ()

    @property
    def curve(self) -> Curve:
        """The curve that the key is on."""
        return self._family.curve

    @property
    def point(self) -> Point:
        """The key's (x, y)."""
        return self._value

    def verify_digest(
        self,
        signature: BytesLike,
        digest: BytesLike,
        *,
        hash: str | None = None,
        format: str = "der",
    ) -> None:
        """`verify` for a ready-made digest. If `hash` is given, its length must match."""
        digest = as_bytes("a digest", digest)
        verifier = self._prepared.get(_digest_verifier, len(digest), hash, format)
        verifier.one((signature, digest))

    def digest_file(
        self,
        file: BinaryIO,
        *,
        hash: str | None = None,
        id: Identity = None,
        progress: bool = False,
    ) -> bytes:
        """Hash the rest of a file of any size, as `sign_digest` and `verify_digest` take it.

        With `progress`, a bar appears on standard error once this takes long.
        """
        chosen = self._family.signature.message_hash(self._family, self.point, hash, id)
        return chosen.digest_file(file, progress=progress)

    def verify_array(self, signatures: Octets, digests: Octets, *, hash: str | None = None) -> Any:
        """Give a bool array, from uint8 arrays with a raw signature and a digest in each row."""
        signatures = checked_array("signatures", signatures)
        count, size = checked_array("digests", digests).shape
        verifier = self._prepared.get(_digest_verifier, size, hash, "raw")
        if signatures.shape != (shape := (count, 2 * self.curve.order_bytes)):
            raise InvalidArgument(f"signatures must have shape {shape}, not {signatures.shape}")
        verdicts = np.zeros(count, bool)
        return run_array(verifier, lambda at: verifier.rows(signatures[at], digests[at]), verdicts)

    def to_cryptography(self) -> Any:
        """Give the same key as pyca/cryptography's own `EllipticCurvePublicKey`."""
        require_cryptography("convert a key")
        from cryptography.hazmat.primitives.asymmetric import ec

        from pynq_driver.crypto.schemes.openssl import pyca_curve

        if (curve := pyca_curve(self.curve)) is None:
            raise InvalidCurve(f"the cryptography package does not serve {self.curve.name}")
        return ec.EllipticCurvePublicNumbers(*self.point, curve).public_key()

    def to_bytes(self, *, compressed: bool = False) -> bytes:
        """Write the point in SEC 1's encoding."""
        return encode_point(self.curve, self.point, compressed=compressed)

    def to_der(self) -> bytes:
        """Write the key as a SubjectPublicKeyInfo."""
        return self._file().der

    def to_pem(self) -> bytes:
        """`to_der` in PEM."""
        return self._file().pem

    def _stored(self) -> Stored:
        from pynq_driver.crypto.keys.formats.stored import StoredKey

        return StoredKey(self.curve, None, self.point)

    def _file(self) -> KeyFile:
        from pynq_driver.crypto.keys.formats import writing

        return writing.public_file(self.curve, self.point)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, PublicKey):
            return NotImplemented
        return (self.curve, self.point) == (other.curve, other.point)

    def __hash__(self) -> int:
        return hash((self.curve, self.point))

    def __repr__(self) -> str:
        return f"<PublicKey on {self.curve.name}: {self.to_bytes(compressed=True).hex()}>"

    def _repr_html_(self) -> str:
        x, y = self.point
        return display.facts(f"Public key on {self.curve.name}", {"x": x, "y": y})


def _digest_verifier(runner: Runner, family: Any, point: Point, size: int, *options: Any) -> Any:
    chosen = SignatureOptions(*options)
    return family.signature.digest_verifier(runner, family, point, chosen, size)
