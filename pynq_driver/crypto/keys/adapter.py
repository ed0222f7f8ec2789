"""Our private keys as pyca/cryptography's. Importing this needs that package."""

from typing import Any, NoReturn

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, utils, x25519

from pynq_driver.crypto.keys.bound import Immutable
from pynq_driver.errors import InvalidArgument, InvalidKey


class _Adapter(Immutable):
    def __init__(self, key: Any, exportable: bool) -> None:
        self._key, self._exportable = key, exportable

    @property
    def _private_value(self) -> Any:
        if not self._exportable:
            raise InvalidKey(
                "this key was converted with exportable=False: what asks for its private value "
                "would compute without the device"
            )
        return self._key._secret.export()


class DeviceKey(_Adapter, ec.EllipticCurvePrivateKey):
    """Signs and exchanges on the key's device. Only exporting it shows the scalar to OpenSSL."""

    def __init__(self, key: Any, exportable: bool) -> None:
        super().__init__(key, exportable)
        self._public: ec.EllipticCurvePublicKey = key.public_key().to_cryptography()

    @property
    def curve(self) -> ec.EllipticCurve:
        return self._public.curve

    @property
    def key_size(self) -> int:
        return self.curve.key_size

    def public_key(self) -> ec.EllipticCurvePublicKey:
        return self._public

    def sign(self, data: Any, signature_algorithm: ec.EllipticCurveSignatureAlgorithm) -> bytes:
        if not isinstance(signature_algorithm, ec.ECDSA):
            raise UnsupportedAlgorithm("an elliptic-curve key signs with ec.ECDSA")
        sign, hash = self._key.sign, signature_algorithm.algorithm
        deterministic = getattr(signature_algorithm, "deterministic_signing", False)
        if isinstance(hash, utils.Prehashed):
            # `Prehashed` has no public attribute for its hash, which RFC 6979 needs.
            sign, hash = self._key.sign_digest, hash._algorithm
        return sign(data, hash=hash.name, deterministic=deterministic)

    def signer(self, signature_algorithm: Any) -> NoReturn:
        """Refuse the deprecated way to sign, which releases before 37 demand of every key."""
        raise UnsupportedAlgorithm("this key has no signer: call sign, with Prehashed if need be")

    def exchange(self, algorithm: ec.ECDH, peer_public_key: ec.EllipticCurvePublicKey) -> bytes:
        if not isinstance(algorithm, ec.ECDH):
            raise UnsupportedAlgorithm("an elliptic-curve key exchanges with ec.ECDH")
        if not isinstance(peer_public_key, ec.EllipticCurvePublicKey):
            raise TypeError("the peer's key must be an EllipticCurvePublicKey")
        if (theirs := peer_public_key.curve.name) != self.curve.name:
            raise InvalidKey(f"the public key is on {theirs}, not on {self.curve.name}")
        numbers = peer_public_key.public_numbers()
        return self._key.exchange((numbers.x, numbers.y))

    def private_numbers(self) -> ec.EllipticCurvePrivateNumbers:
        return ec.EllipticCurvePrivateNumbers(self._private_value, self._public.public_numbers())

    def private_bytes(self, encoding: Any, format: Any, encryption_algorithm: Any) -> bytes:
        exported = self.private_numbers().private_key()
        return exported.private_bytes(encoding, format, encryption_algorithm)


class DeviceX25519Key(_Adapter, x25519.X25519PrivateKey):
    """Exchanges on the key's device."""

    def public_key(self) -> x25519.X25519PublicKey:
        return self._key.public_key().to_cryptography()

    def exchange(self, peer_public_key: x25519.X25519PublicKey) -> bytes:
        if not isinstance(peer_public_key, x25519.X25519PublicKey):
            raise TypeError("the peer's key must be an X25519PublicKey")
        raw = serialization.Encoding.Raw, serialization.PublicFormat.Raw
        return self._key.exchange(peer_public_key.public_bytes(*raw))

    def private_bytes_raw(self) -> bytes:
        return self._private_value

    def private_bytes(self, encoding: Any, format: Any, encryption_algorithm: Any) -> bytes:
        exported = x25519.X25519PrivateKey.from_private_bytes(self.private_bytes_raw())
        return exported.private_bytes(encoding, format, encryption_algorithm)


def key_file_of(key: Any) -> bytes:
    """Write a private key, a public key or a certificate's key of pyca/cryptography as DER."""
    der = serialization.Encoding.DER
    if hasattr(key, "private_bytes"):
        pkcs8 = serialization.PrivateFormat.PKCS8
        return key.private_bytes(der, pkcs8, serialization.NoEncryption())
    public = key.public_key() if hasattr(key, "public_key") else key
    if not hasattr(public, "public_bytes"):
        raise InvalidArgument(f"expected a key of pyca/cryptography, not {type(key).__name__}")
    return public.public_bytes(der, serialization.PublicFormat.SubjectPublicKeyInfo)


class DeviceEd25519Key(_Adapter, ed25519.Ed25519PrivateKey):
    """Signs on the key's device."""

    def public_key(self) -> ed25519.Ed25519PublicKey:
        return self._key.public_key().to_cryptography()

    def sign(self, data: Any) -> bytes:
        return self._key.sign(data)

    def private_bytes_raw(self) -> bytes:
        return self._private_value

    def private_bytes(self, encoding: Any, format: Any, encryption_algorithm: Any) -> bytes:
        exported = ed25519.Ed25519PrivateKey.from_private_bytes(self.private_bytes_raw())
        return exported.private_bytes(encoding, format, encryption_algorithm)
