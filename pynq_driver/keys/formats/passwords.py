"""Password-protected keys, through the optional cryptography package."""

import base64

from pynq_driver.errors import InvalidKey, InvalidPassword
from pynq_driver.keys.formats.armor import Armored


def decrypt(block: Armored, password: bytes | None) -> bytes:
    """The key as unencrypted PKCS#8."""
    try:
        from cryptography.exceptions import UnsupportedAlgorithm
        from cryptography.hazmat.primitives import serialization
    except ImportError:
        raise InvalidKey(
            "the key is encrypted: install the cryptography package, or decrypt it with "
            "`openssl pkey`"
        ) from None
    if not password:
        raise InvalidPassword("the key is encrypted, and no password was given")
    failure: InvalidKey
    try:
        if block.encryption:
            key = serialization.load_pem_private_key(_traditional_pem(block), password)
        else:
            key = serialization.load_der_private_key(block.der, password)
        return key.private_bytes(
            serialization.Encoding.DER,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
    except (UnsupportedAlgorithm, NotImplementedError):
        failure = InvalidKey(
            "the cryptography package lacks this key's curve or cipher: decrypt it with "
            "`openssl pkey`"
        )
    except (ValueError, TypeError):
        failure = InvalidPassword("the password is wrong, or the key is damaged")
    # Raised out here, so that no foreign exception is chained to it.
    raise failure


def _traditional_pem(block: Armored) -> bytes:
    label = block.label if block.label.endswith("SA PRIVATE KEY") else "EC PRIVATE KEY"
    return (
        f"-----BEGIN {label}-----\nProc-Type: 4,ENCRYPTED\nDEK-Info: {block.encryption}\n\n"
        f"{base64.encodebytes(block.der).decode()}-----END {label}-----\n"
    ).encode()
