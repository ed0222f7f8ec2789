"""Signatures checked by pyca/cryptography."""

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


def check_signatures(key, signatures, messages):
    public = serialization.load_pem_public_key(key.public_key().to_pem())
    for signature, message in zip(signatures, messages, strict=True):
        public.verify(signature, message, ec.ECDSA(hashes.SHA256()))


def check_signs(device):
    key = device.generate_key("P-256")
    check_signatures(key, [key.sign(b"message")], [b"message"])


def check_signs_a_batch(device, count=8):
    key = device.generate_key("P-256")
    messages = [b"%d" % index for index in range(count)]
    check_signatures(key, key.sign_many(messages), messages)
