"""Private-key work in OpenSSL, through pyca/cryptography. The host's integers leak by timing."""

from functools import lru_cache
from typing import Any

from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.curves.checks import Point
from pynq_driver.crypto.schemes.hashes import Hash, leftmost_bits
from pynq_driver.crypto.schemes.optional import has_cryptography

_LONGEST_DIGEST_BITS = 512


def pyca_curve(curve: Curve) -> Any:
    """Give pyca's object for a curve, or None if the package is missing or lacks the curve."""
    # Releases that have binary curves leave the cofactor out of ECDH.
    if curve.oid is None or curve.binary or curve.sm2 or not has_cryptography():
        return None
    return _served(curve.oid)


@lru_cache
def _served(oid: str) -> Any:
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric import ec

    known = (each for each in vars(ec.EllipticCurveOID).values() if hasattr(each, "dotted_string"))
    for identifier in known:
        if identifier.dotted_string == oid:
            found = ec.get_curve_for_oid(identifier)()
            try:
                ec.derive_private_key(1, found)
            except UnsupportedAlgorithm:  # Some builds of OpenSSL leave curves out.
                return None
            return found
    return None


class OpenSslKey:
    """A private key on a curve that has a `pyca_curve`."""

    def __init__(self, curve: Curve, d: int) -> None:
        from cryptography.hazmat.primitives.asymmetric import ec

        self._ec, self._curve = ec, curve
        self.key = ec.derive_private_key(d, pyca_curve(curve))

    def point(self) -> Point:
        numbers = self.key.public_key().public_numbers()
        return numbers.x, numbers.y

    def exchange(self, peer: Point) -> bytes:
        public = self._ec.EllipticCurvePublicNumbers(*peer, self.key.curve).public_key()
        return self.key.exchange(self._ec.ECDH(), public)

    def sign(self, digest: bytes, hash: Hash, *, deterministic: bool) -> tuple[int, int] | None:
        """Give r and s, or None if this OpenSSL cannot make exactly the signature asked for."""
        from cryptography.exceptions import UnsupportedAlgorithm
        from cryptography.hazmat.primitives import hashes
        from cryptography.hazmat.primitives.asymmetric import utils

        if deterministic:
            if len(digest) != hash.size:
                return None
            try:
                prehashed = utils.Prehashed(getattr(hashes, hash.name.upper())())
                algorithm = self._ec.ECDSA(prehashed, deterministic_signing=True)
                return utils.decode_dss_signature(self.key.sign(digest, algorithm))
            except (TypeError, UnsupportedAlgorithm):  # An older package, or an older OpenSSL.
                return None
        # The package wants a hash's length, so pass the 64 bytes that ECDSA cuts to the same value.
        spare = max(0, _LONGEST_DIGEST_BITS - self._curve.order.bit_length())
        padded = leftmost_bits(digest, self._curve) << spare
        if padded >> _LONGEST_DIGEST_BITS:
            return None
        algorithm = self._ec.ECDSA(utils.Prehashed(hashes.SHA512()))
        signature = self.key.sign(padded.to_bytes(_LONGEST_DIGEST_BITS // 8, "big"), algorithm)
        return utils.decode_dss_signature(signature)


def serves_x25519() -> bool:
    """Whether pyca/cryptography is installed, and has X25519."""
    if not has_cryptography():
        return False
    from cryptography.hazmat.backends.openssl import backend

    return getattr(backend, "x25519_supported", lambda: True)()


def openssl_x25519(scalar: bytes, u: bytes) -> bytes:
    """Compute RFC 7748's function in OpenSSL."""
    from cryptography.hazmat.primitives.asymmetric import x25519

    key = x25519.X25519PrivateKey.from_private_bytes(scalar)
    try:
        return key.exchange(x25519.X25519PublicKey.from_public_bytes(u))
    except ValueError:  # OpenSSL withholds a result of zero.
        return bytes(len(u))


def serves_ed25519() -> bool:
    """Whether pyca/cryptography is installed, with an OpenSSL that has Ed25519."""
    if not has_cryptography():
        return False
    from cryptography.hazmat.backends.openssl import backend

    return getattr(backend, "ed25519_supported", lambda: True)()


class OpenSslEd25519:
    """A private key of Ed25519."""

    def __init__(self, string: bytes) -> None:
        from cryptography.hazmat.primitives.asymmetric import ed25519

        self._key = ed25519.Ed25519PrivateKey.from_private_bytes(string)

    def point(self) -> bytes:
        """Give the public key's encoding."""
        from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

        return self._key.public_key().public_bytes(Encoding.Raw, PublicFormat.Raw)

    def checked_signature(self, message: bytes) -> bytes | None:
        """Sign a message, and give None if the signature then does not verify."""
        from cryptography.exceptions import InvalidSignature

        signature = self._key.sign(message)
        try:
            self._key.public_key().verify(signature, message)
        except InvalidSignature:
            return None
        return signature
