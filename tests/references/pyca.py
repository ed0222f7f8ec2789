"""pyca/cryptography as the judge of signatures and shared secrets."""

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, utils

_CURVES = {
    "P-192": ec.SECP192R1,
    "P-224": ec.SECP224R1,
    "P-256": ec.SECP256R1,
    "P-384": ec.SECP384R1,
    "P-521": ec.SECP521R1,
    "brainpoolP256r1": ec.BrainpoolP256R1,
}


class Twin:
    """The private key d, in pyca/cryptography."""

    def __init__(self, curve, d):
        self._key = ec.derive_private_key(d, _CURVES[curve]())
        numbers = self._key.public_key().public_numbers()
        self.point = numbers.x, numbers.y

    def sign(self, message, hash="sha256"):
        return self._key.sign(message, _ecdsa(hash))

    def accepts(self, signature, message, hash="sha256"):
        try:
            self._key.public_key().verify(signature, message, _ecdsa(hash))
        except InvalidSignature:
            return False
        return True

    def exchange(self, peer):
        return self._key.exchange(ec.ECDH(), peer._key.public_key())


def _ecdsa(hash):
    return ec.ECDSA(getattr(hashes, hash.upper())())


def der_from_raw(raw):
    raw = bytes(raw)
    halves = raw[: len(raw) // 2], raw[len(raw) // 2 :]
    return utils.encode_dss_signature(*(int.from_bytes(half, "big") for half in halves))


def raw_from_der(der, size):
    return b"".join(value.to_bytes(size, "big") for value in utils.decode_dss_signature(der))
