"""ECIES of SEC 1 version 2.0, section 5.1, around any key agreement.

The KDF is X9.63's with SHA-256, the cipher AES-256 in counter mode and the MAC HMAC-SHA-256.
SharedInfo1 is the ephemeral key as it was sent, so that no other encoding of it decrypts.
"""

import hmac
from collections.abc import Callable

from pynq_driver.errors import InvalidArgument, InvalidCiphertext, InvalidKey
from pynq_driver.schemes.hashes import load_hash
from pynq_driver.schemes.kdf import derive
from pynq_driver.schemes.optional import require_cryptography

_KEY_BYTES = _TAG_BYTES = 32
_BLOCK_BYTES = 16


def check_no_format(format: str | None) -> None:
    if format is not None:
        raise InvalidArgument("a ciphertext's format belongs to SM2: ECIES has only one")


def seal(ephemeral: bytes, shared: bytes, message: bytes) -> bytes:
    cipher_key, mac_key = _keys(ephemeral, shared)
    body = _counter_mode(cipher_key, message)
    return ephemeral + body + hmac.digest(mac_key, body, "sha256")


def unseal(ciphertext: bytes, ephemeral_bytes: int, exchange: Callable[[bytes], bytes]) -> bytes:
    """`exchange` validates the ephemeral key, and gives the secret shared with it."""
    if len(ciphertext) < ephemeral_bytes + _TAG_BYTES:
        raise InvalidCiphertext("the ciphertext is too short for this key's curve")
    ephemeral, body = ciphertext[:ephemeral_bytes], ciphertext[ephemeral_bytes:-_TAG_BYTES]
    try:
        cipher_key, mac_key = _keys(ephemeral, exchange(ephemeral))
    except InvalidKey:
        raise InvalidCiphertext(
            "the ciphertext does not begin with a valid point: it is damaged, or for another curve"
        ) from None
    if not hmac.compare_digest(hmac.digest(mac_key, body, "sha256"), ciphertext[-_TAG_BYTES:]):
        raise InvalidCiphertext("the ciphertext was altered, or is for another key")
    return _counter_mode(cipher_key, body)


def _keys(ephemeral: bytes, shared: bytes) -> tuple[bytes, bytes]:
    both = derive(load_hash("sha256"), shared, 2 * _KEY_BYTES, ephemeral)
    return both[:_KEY_BYTES], both[_KEY_BYTES:]


def _counter_mode(key: bytes, data: bytes) -> bytes:
    require_cryptography("use ECIES")
    from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

    # Each key serves one message, so SEC 1 starts the counter at zero.
    return Cipher(algorithms.AES(key), modes.CTR(bytes(_BLOCK_BYTES))).encryptor().update(data)
