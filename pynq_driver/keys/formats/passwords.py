"""Password-protected keys. The ciphers are those of the optional cryptography package.

Its own key loader knows only its own curves, so the usual schemes are unwrapped here.
"""

import hashlib
import secrets
from contextlib import suppress
from importlib import import_module
from typing import Any, ClassVar

from asn1crypto import core, keys

from pynq_driver.errors import InvalidKey, InvalidPassword
from pynq_driver.keys.formats.armor import Armored
from pynq_driver.schemes.hashes import BytesLike
from pynq_driver.schemes.optional import require_cryptography

WRONG_PASSWORD = "the password is wrong, or the key is damaged"
_ITERATIONS = 600_000
_SALT_BYTES, _IV_BYTES = 32, 16
_FIRST_RELEASE = 16, 600_000
"""The salt's length and the rounds of the release that wrote ? for what UTF-8 cannot encode."""
# A few bytes of a file could otherwise ask for hours, or for all the memory.
_MAX_WORK, _MAX_SCRYPT_BYTES = 10_000_000, 1 << 28
# The package checks a key of any algorithm as it loads it, which for a long RSA key takes minutes.
_MAX_OLDER_BYTES = 1024
_SCRYPT = "1.3.6.1.4.1.11591.4.11"
# By OpenSSL's name: the identifier, the package's class and the key's length.
_CIPHERS = {
    "AES-128-CBC": ("2.16.840.1.101.3.4.1.2", "AES", 16),
    "AES-192-CBC": ("2.16.840.1.101.3.4.1.22", "AES", 24),
    "AES-256-CBC": ("2.16.840.1.101.3.4.1.42", "AES", 32),
    "DES-EDE3-CBC": ("1.2.840.113549.3.7", "TripleDES", 24),
    "SM4-CBC": ("1.2.156.10197.1.104.2", "SM4", 16),
}


class _Scrypt(core.Sequence):
    _fields: ClassVar = [("salt", core.OctetString), *((name, core.Integer) for name in "nrp")]


def check_password_type(password: object) -> None:
    """Refuse what is no password, even for a key that needs none."""
    if not isinstance(password, BytesLike | str | None):
        raise InvalidPassword(f"a password is bytes or str, not {type(password).__name__}")


def password_bytes(password: BytesLike | str | None) -> bytes | None:
    """The password's own bytes, which for a `str` are its UTF-8."""
    check_password_type(password)
    if not isinstance(password, str):
        return None if password is None else bytes(password)
    if any("\ud800" <= character <= "\udfff" for character in password):
        raise InvalidPassword(
            "the password has a lone surrogate, which UTF-8 cannot encode: give it as bytes"
        )
    return password.encode()


def unlocking_bytes(password: BytesLike | str | None, der: bytes) -> bytes | None:
    """`password_bytes`, but altered as the first release did if that release locked this key."""
    if isinstance(password, str):
        with suppress(Exception):  # asn1crypto raises errors of many kinds.
            scheme = keys.EncryptedPrivateKeyInfo.load(der)["encryption_algorithm"]
            if (len(scheme.kdf_salt), scheme.kdf_iterations) == _FIRST_RELEASE:
                return password.encode(errors="replace")
    return password_bytes(password)


def encrypt(pkcs8: bytes, password: bytes) -> bytes:
    """An EncryptedPrivateKeyInfo under PBES2, with PBKDF2, HMAC-SHA-256 and AES-256-CBC."""
    require_cryptography("encrypt a key")
    if not password:
        raise InvalidPassword("the password is empty")
    if not password.strip(b"\0"):
        raise InvalidPassword("the password is all NUL characters, which count as an empty one")
    salt, iv = secrets.token_bytes(_SALT_BYTES), secrets.token_bytes(_IV_BYTES)
    key = hashlib.pbkdf2_hmac("sha256", password, salt, _ITERATIONS)
    derivation = {
        "salt": {"specified": salt},
        "iteration_count": _ITERATIONS,
        "prf": {"algorithm": "sha256", "parameters": core.Null()},
    }
    scheme = {
        "key_derivation_func": {"algorithm": "pbkdf2", "parameters": derivation},
        "encryption_scheme": {"algorithm": "aes256_cbc", "parameters": iv},
    }
    spare = _IV_BYTES - len(pkcs8) % _IV_BYTES
    fields = {
        "encryption_algorithm": {"algorithm": "pbes2", "parameters": scheme},
        "encrypted_data": _cbc("AES", key, iv).encryptor().update(pkcs8 + bytes([spare]) * spare),
    }
    return keys.EncryptedPrivateKeyInfo(fields).dump()


def decrypt(block: Armored, given: BytesLike | str | None) -> bytes:
    """The key's DER. Now and then a wrong password gives noise in its place."""
    require_cryptography("read an encrypted key", InvalidKey)
    from cryptography.exceptions import UnsupportedAlgorithm

    if (password := unlocking_bytes(given, b"" if block.encryption else block.der)) is None:
        raise InvalidPassword("the key is encrypted, and no password was given")
    failure: InvalidKey
    try:
        return (_traditional if block.encryption else _pkcs8)(block, password)
    except InvalidKey:
        raise
    except (UnsupportedAlgorithm, NotImplementedError, LookupError):
        failure = InvalidKey(
            "the key's encryption is not supported on its curve: decrypt it with `openssl pkey`"
        )
    except (ValueError, TypeError, AttributeError, OverflowError):
        failure = InvalidPassword(WRONG_PASSWORD)
    # Raised out here, so that no foreign exception is chained to it.
    raise failure


def _traditional(block: Armored, password: bytes) -> bytes:
    name, digits = str(block.encryption).upper().split(",")
    (_, cipher, length), iv = _CIPHERS[name], bytes.fromhex(digits)
    key = last = b""
    while len(key) < length:
        last = hashlib.md5(last + password + iv[:8], usedforsecurity=False).digest()
        key += last
    return _deciphered(cipher, key[:length], iv, block.der)


def _pkcs8(block: Armored, password: bytes) -> bytes:
    info = keys.EncryptedPrivateKeyInfo.load(block.der)
    algorithm = info["encryption_algorithm"]
    if algorithm["algorithm"].native != "pbes2":
        return _older_scheme(info, password)
    scheme = algorithm["parameters"]["encryption_scheme"]
    by_identifier = {entry[0]: entry for entry in _CIPHERS.values()}
    _, cipher, length = by_identifier[scheme["algorithm"].dotted]
    key = _derived(algorithm["parameters"]["key_derivation_func"], password, length)
    return _deciphered(cipher, key, scheme["parameters"].native, info["encrypted_data"].native)


def _derived(function: Any, password: bytes, length: int) -> bytes:
    if function["algorithm"].dotted == _SCRYPT:
        salt, n, r, p, *_ = _Scrypt.load(function["parameters"].dump()).native.values()
        _check_work(n * r * p)
        return hashlib.scrypt(
            password, salt=salt, n=n, r=r, p=p, maxmem=_MAX_SCRYPT_BYTES, dklen=length
        )
    parameters = function["parameters"].native
    hash, iterations = parameters["prf"]["algorithm"], parameters["iteration_count"]
    if hash not in hashlib.algorithms_available:
        raise NotImplementedError
    _check_work(iterations)
    return hashlib.pbkdf2_hmac(hash, password, parameters["salt"], iterations, length)


def _check_work(rounds: int) -> None:
    if rounds < 1:
        raise ValueError
    if rounds > _MAX_WORK:
        raise InvalidKey(f"the key's encryption asks for more than {_MAX_WORK:,} rounds of hashing")


def _older_scheme(info: Any, password: bytes) -> bytes:
    from cryptography.hazmat.primitives import serialization

    _check_work(int(info["encryption_algorithm"]["parameters"][1]))
    if len(info["encrypted_data"].native) > _MAX_OLDER_BYTES:
        raise NotImplementedError
    return serialization.load_der_private_key(info.dump(), password).private_bytes(
        serialization.Encoding.DER, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def _deciphered(cipher: str, key: bytes, iv: bytes, data: bytes) -> bytes:
    from cryptography.hazmat.primitives.padding import PKCS7

    decryptor, unpadder = _cbc(cipher, key, iv).decryptor(), PKCS7(8 * len(iv)).unpadder()
    return unpadder.update(decryptor.update(data) + decryptor.finalize()) + unpadder.finalize()


def _cbc(cipher: str, key: bytes, iv: bytes) -> Any:
    from cryptography.hazmat.primitives.ciphers import Cipher, modes

    # Newer releases keep old ciphers in a place of their own.
    for place in ("decrepit", "primitives"):
        with suppress(ImportError, AttributeError):
            algorithms = import_module(f"cryptography.hazmat.{place}.ciphers.algorithms")
            return Cipher(getattr(algorithms, cipher)(key), modes.CBC(iv))
    raise NotImplementedError
