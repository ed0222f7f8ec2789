"""SM2's signature (GB/T 32918.2)."""

from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.curves.checks import Point
from pynq_driver.crypto.schemes.columns import split
from pynq_driver.crypto.schemes.dsa.rules import Cut
from pynq_driver.crypto.schemes.dsa.scheme import DsaScheme
from pynq_driver.crypto.schemes.hashes import Hash, Identity
from pynq_driver.crypto.schemes.secret import LocalSecret
from pynq_driver.crypto.schemes.sm2 import routines
from pynq_driver.crypto.schemes.sm2.identity import choose_id, owner_digest
from pynq_driver.errors import InvalidArgument, InvalidKey


class Sm2Signature(DsaScheme):
    """Signs all of a digest, which covers the key and its owner's ID ahead of the message."""

    name = "SM2"
    sign, check_nonce, verify = routines.sign, routines.check_nonce, routines.verify
    mismatch = (
        "the signature does not match this key, ID (OpenSSL 3 defaults to an empty one), "
        "message and hash"
    )

    def owner(self, curve: Curve, id: Identity) -> bytes:
        return choose_id(id)

    def hash_for(self, hash: Hash, curve: Curve, point: Point, owner: bytes) -> Hash:
        return hash.after(owner_digest(hash, curve, point, owner))

    def cut(self, curve: Curve, digest_size: int) -> Cut | None:
        def reduced(digests: bytes, count: int) -> bytes:
            numbers = (int.from_bytes(row, "big") for row in split(digests, digest_size))
            return b"".join((z % curve.order).to_bytes(curve.order_bytes, "big") for z in numbers)

        return reduced if digest_size > curve.order_bytes else None

    def check_signer(self, secret: LocalSecret, low_s: bool) -> None:
        if low_s:
            raise InvalidArgument("low_s belongs to ECDSA: an SM2 signature has only one s")
        if secret.value == secret.family.curve.order - 1:
            raise InvalidKey("SM2 divides by d + 1, so it cannot sign with the key order-1")


SIGNATURE = Sm2Signature()
