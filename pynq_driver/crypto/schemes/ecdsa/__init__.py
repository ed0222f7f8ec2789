"""ECDSA (FIPS 186-5), with RFC 6979's nonces on request."""

import numpy as np

from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.curves.checks import Point
from pynq_driver.crypto.formulas.formula import Formula
from pynq_driver.crypto.schemes.columns import as_array
from pynq_driver.crypto.schemes.dsa.rules import Cut
from pynq_driver.crypto.schemes.dsa.scheme import DsaScheme
from pynq_driver.crypto.schemes.ecdsa import routines
from pynq_driver.crypto.schemes.hashes import Hash, Identity, leftmost_bits
from pynq_driver.crypto.schemes.secret import LocalSecret
from pynq_driver.errors import InvalidArgument


class Ecdsa(DsaScheme):
    """Signs as many leading bits of a digest as the order has."""

    name = "ECDSA"
    sign, check_nonce, verify = routines.sign, routines.check_nonce, routines.verify
    mismatch = "the signature does not match this key, message and hash"

    def owner(self, curve: Curve, id: Identity) -> None:
        if id is not None:
            raise InvalidArgument(f"an ID belongs to SM2, and this key is on {curve.name}")

    def hash_for(self, hash: Hash, curve: Curve, point: Point, owner: bytes) -> Hash:
        return hash

    def cut(self, curve: Curve, digest_size: int) -> Cut | None:
        size, excess = curve.order_bytes, -curve.order.bit_length() % 8

        def leftmost(digests: bytes, count: int) -> bytes:
            if count == 1:
                return leftmost_bits(digests, curve).to_bytes(size, "big")
            kept = as_array(digests, digest_size)[:, :size]
            shifted = kept >> np.uint8(excess)
            if excess:
                shifted[:, 1:] |= kept[:, :-1] << np.uint8(8 - excess)
            return shifted.tobytes()

        return leftmost if 8 * digest_size > curve.order.bit_length() else None

    def check_signer(self, secret: LocalSecret, low_s: bool) -> None:
        """Accept every key, and `low_s`."""

    def recoverable(self, curve: Curve) -> tuple[Formula, Formula]:
        if curve.binary or curve.cofactor > 1 or curve.p > 2 * curve.order:
            raise InvalidArgument(
                f"recovery needs a prime curve whose cofactor is 1, and {curve.name} is not one"
            )
        from pynq_driver.crypto.schemes.ecdsa.recovery_routines import (
            sign_recoverably,
            verify_recoverable,
        )

        return sign_recoverably, verify_recoverable


ECDSA = Ecdsa()
