"""Private keys in other libraries, which judge what a call gives without a fault."""

from __future__ import annotations

import hashlib
import random
from typing import Any

from cryptography import exceptions
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.kdf.x963kdf import X963KDF
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from ecdsa.ecdsa import Public_key, Signature
from ecdsa.ellipticcurve import CurveFp, PointJacobi

from pynq_driver.crypto.curves import Curve, get_curve
from pynq_driver.crypto.curves.checks import Point
from pynq_driver.crypto.schemes.columns import unpack_pair

_HASH_BYTES = 32


class Judge:
    """One key. It has those of the methods that its curve's schemes need."""

    private: Any
    """As `Device.private_key` takes it."""
    public: bytes

    def accepts(self, signature: bytes, message: bytes) -> bool:
        """Whether a raw signature is valid."""
        raise NotImplementedError

    def exchange(self, peer: bytes) -> bytes:
        """Give the secret that is shared with an encoded public key."""
        raise NotImplementedError

    def decrypt(self, ciphertext: bytes) -> bytes:
        """Give the message in a ciphertext of ECIES."""
        ephemeral, body = ciphertext[: len(self.public)], ciphertext[len(self.public) :]
        key = X963KDF(hashes.SHA256(), 32, ephemeral).derive(self.exchange(ephemeral))
        cipher = Cipher(algorithms.AES(key), modes.CTR(bytes(16)))
        return cipher.decryptor().update(body[:-_HASH_BYTES])


class WeierstrassJudge(Judge):
    """A key of python-ecdsa. It verifies ECDSA with SHA-256."""

    def __init__(self, curve: Curve, draw: random.Random) -> None:
        self.curve, self.private = curve, draw.randrange(1, curve.order)
        self._field = CurveFp(curve.p, curve.a, curve.b)
        self.point = self.times(curve.generator)
        self.public = b"\4" + self._packed(self.point)

    def times(self, point: Point) -> Point:
        """Multiply a point by the key."""
        return _affine(self._point(point) * self.private)

    def plus(self, point: Point) -> Point:
        """Add a point to the public key."""
        return _affine(self._point(point) + self._point(self.point))

    def exchange(self, peer: bytes) -> bytes:
        return self._packed(self.times(unpack_pair(peer[1:])))[: self.curve.field_bytes]

    def accepts(self, signature: bytes, message: bytes) -> bool:
        digest = int.from_bytes(hashlib.sha256(message).digest(), "big")
        z = digest >> max(0, 8 * _HASH_BYTES - self.curve.order.bit_length())
        public = Public_key(self._point(self.curve.generator), self._point(self.point), False)
        return public.verifies(z, Signature(*unpack_pair(signature)))

    def _point(self, point: Point) -> Any:
        return PointJacobi(self._field, *point, 1, self.curve.order)

    def _packed(self, numbers: tuple[int, ...]) -> bytes:
        return b"".join(each.to_bytes(self.curve.field_bytes, "big") for each in numbers)


class Sm2Judge(WeierstrassJudge):
    """SM2's equations, on python-ecdsa's points and OpenSSL's SM3."""

    def accepts(self, signature: bytes, message: bytes) -> bool:
        curve, (r, s) = self.curve, unpack_pair(signature)
        numbers = curve.a, curve.b, *curve.generator, *self.point
        owner = _sm3(b"\0\x801234567812345678" + self._packed(numbers))
        total = self._point(curve.generator) * s + self._point(self.point) * (r + s)
        return (int.from_bytes(_sm3(owner + message), "big") + total.x()) % curve.order == r

    def decrypt(self, ciphertext: bytes) -> bytes:
        shared = self._packed(self.times(unpack_pair(ciphertext[1 : len(self.public)])))
        body = ciphertext[len(self.public) + _HASH_BYTES :]
        mask = X963KDF(hashes.SM3(), len(body), None).derive(shared)
        return bytes(one ^ other for one, other in zip(body, mask, strict=True))


class X25519Judge(Judge):
    """A key of pyca/cryptography."""

    def __init__(self, draw: random.Random) -> None:
        self.private = draw.randbytes(32)
        self._key = X25519PrivateKey.from_private_bytes(self.private)
        self.public = self._key.public_key().public_bytes(Encoding.Raw, PublicFormat.Raw)

    def exchange(self, peer: bytes) -> bytes:
        return self._key.exchange(X25519PublicKey.from_public_bytes(peer))


class Ed25519Judge(Judge):
    """A key of pyca/cryptography."""

    def __init__(self, draw: random.Random) -> None:
        self.private = draw.randbytes(32)
        self._key = Ed25519PrivateKey.from_private_bytes(self.private).public_key()
        self.public = self._key.public_bytes(Encoding.Raw, PublicFormat.Raw)

    def accepts(self, signature: bytes, message: bytes) -> bool:
        try:
            self._key.verify(signature, message)
        except exceptions.InvalidSignature:
            return False
        return True


def draw_judge(curve: str, draw: random.Random) -> Judge:
    """Draw a key on a named curve."""
    if curve in ("X25519", "Ed25519"):
        return X25519Judge(draw) if curve == "X25519" else Ed25519Judge(draw)
    return (Sm2Judge if curve == "SM2" else WeierstrassJudge)(get_curve(curve), draw)


def _affine(point: Any) -> Point:
    return int(point.x()), int(point.y())


def _sm3(data: bytes) -> bytes:
    digest = hashes.Hash(hashes.SM3())
    digest.update(data)
    return digest.finalize()
