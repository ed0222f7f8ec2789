"""The key derivation of ANSI X9.63, which SEC 1 and SM2 share."""

from pynq_driver.crypto.schemes.hashes import Hash


def derive(hash: Hash, secret: bytes, length: int, shared_info: bytes = b"") -> bytes:
    """Stretch a secret to so many bytes."""
    stream = bytearray()
    for counter in range(1, 1 - length // -hash.size):
        stream += hash.digest(secret + counter.to_bytes(4, "big") + shared_info)
    return bytes(stream[:length])
