"""Private keys on Weierstrass curves."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from pynq_driver.common.arguments import BytesLike
from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.keys.batch import run_array
from pynq_driver.crypto.keys.exchanging import Exchanges
from pynq_driver.crypto.keys.public import PublicKey
from pynq_driver.crypto.keys.signing import Signs
from pynq_driver.crypto.schemes.columns import Column, Octets, checked_array
from pynq_driver.crypto.schemes.family import SignatureOptions
from pynq_driver.crypto.schemes.hashes import as_bytes
from pynq_driver.crypto.schemes.operation import Operation
from pynq_driver.crypto.schemes.optional import require_cryptography
from pynq_driver.crypto.schemes.runner import Runner
from pynq_driver.crypto.schemes.secret import Secret

if TYPE_CHECKING:
    from pynq_driver.crypto.keys.formats.stored import Stored
    from pynq_driver.crypto.keys.formats.writing import KeyFile


class PrivateKey(Signs, Exchanges):
    """A secret scalar, bound to the device that uses it. Made by `Device`, not directly."""

    __slots__ = ()

    @property
    def curve(self) -> Curve:
        """The curve that the key is on."""
        return self._secret.family.curve

    def public_key(self) -> PublicKey:
        """Give the public key, which the device computes on first use."""
        return self._public_key(PublicKey)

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
        digest = as_bytes("a digest", digest)
        options = hash, format, None, deterministic, low_s
        return self._prepared.get(_digest_signer, len(digest), *options).one(digest)

    def sign_array(
        self,
        digests: Octets,
        *,
        hash: str | None = None,
        deterministic: bool = False,
        low_s: bool = False,
    ) -> Octets:
        """Take a uint8 array with a digest in each row to one with a raw signature in each row."""
        count, size = checked_array("digests", digests).shape
        options = hash, "raw", None, deterministic, low_s
        signer = self._prepared.get(_array_signer, size, *options)
        signatures = np.zeros((count, 2 * self.curve.order_bytes), np.uint8)
        # A copy: if the caller's array changed meanwhile, two digests could share a nonce.
        return run_array(signer, lambda span: Column(digests[span].tobytes(), size), signatures)

    def to_der(self, *, format: str = "pkcs8", password: BytesLike | str | None = None) -> bytes:
        """Write the key as "pkcs8", encrypted if there is a password, or as "sec1"."""
        return self._file(format, password).der

    def to_pem(self, *, format: str = "pkcs8", password: BytesLike | str | None = None) -> bytes:
        """`to_der` in PEM."""
        return self._file(format, password).pem

    def to_cryptography(self, *, exportable: bool = True) -> Any:
        """Give an `EllipticCurvePrivateKey` of pyca/cryptography that computes on this device.

        Unless it is `exportable`, a library that would take the key out of it gets an error.
        """
        require_cryptography("convert a key")
        from pynq_driver.crypto.keys.adapter import DeviceKey

        return DeviceKey(self, exportable)

    def _stored(self) -> Stored:
        from pynq_driver.crypto.keys.formats.stored import StoredKey

        return StoredKey(self.curve, self._secret.export(), self._secret.public(self._runner))

    def _file(self, format: str, password: BytesLike | str | None) -> KeyFile:
        from pynq_driver.crypto.keys.formats import writing

        d, public = self._secret.export(), self._secret.public(self._runner)
        return writing.private_file(self.curve, d, public, format, password)


def _digest_signer(runner: Runner, secret: Secret, size: int, *options: Any) -> Operation:
    return secret.digest_signer(runner, SignatureOptions(*options), size)


def _array_signer(runner: Runner, secret: Secret, size: int, *options: Any) -> Operation:
    return secret.array_signer(runner, SignatureOptions(*options), size)
