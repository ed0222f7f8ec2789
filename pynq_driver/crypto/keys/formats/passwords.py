"""Password-protected keys. The ciphers are those of the optional cryptography package.

Its own key loader knows only its own curves, so the usual schemes are unwrapped here.
"""

import hashlib
import secrets
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from typing import Any, ClassVar

from asn1crypto import core, keys

from pynq_driver.crypto.keys.formats.armor import Armored
from pynq_driver.crypto.schemes.hashes import BytesLike
from pynq_driver.crypto.schemes.optional import require_cryptography
from pynq_driver.errors import InvalidKey, InvalidPassword

WRONG_PASSWORD = "the key does not open: the password is wrong, or the file has changed"
NO_PASSWORD = "the key is encrypted, and no password was given"
_OLD_CIPHERS = "-provider default -provider legacy"
PKCS8_ADVICE = f"encrypt it again with `openssl pkey {_OLD_CIPHERS} -aes256 -in FILE -out NEW`"
PKCS12_ADVICE = "convert it with `openssl pkcs12 -legacy -aes256 -in FILE -out NEW`"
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
_PKCS12_TRIPLE_DES = "1.2.840.113549.1.12.1.3"
# The ciphers that asn1crypto has no name for, by the start of their identifiers.
_OTHER_CIPHERS = {
    "1.2.410.200046.": "ARIA",
    "1.2.392.200011.": "Camellia",
    "1.2.410.200004.": "SEED",
}


class _Scrypt(core.Sequence):
    _fields: ClassVar = [("salt", core.OctetString), *((name, core.Integer) for name in "nrp")]


def check_password_type(password: object) -> None:
    """Check a password's type, even for a key that needs none."""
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
    padding = _IV_BYTES - len(pkcs8) % _IV_BYTES
    fields = {
        "encryption_algorithm": {"algorithm": "pbes2", "parameters": scheme},
        "encrypted_data": _cbc("AES", key, iv)
        .encryptor()
        .update(pkcs8 + bytes([padding]) * padding),
    }
    return keys.EncryptedPrivateKeyInfo(fields).dump()


def decrypt(
    block: Armored,
    given: BytesLike | str | None,
    advice: str = PKCS8_ADVICE,
    *,
    is_key: bool = True,
) -> bytes:
    """The DER of a key, or of a part of a PKCS#12 file. A wrong password may give noise instead.

    `advice` says what to do about a cipher that is not supported.
    """
    require_cryptography("read an encrypted key", InvalidKey)
    from cryptography.exceptions import UnsupportedAlgorithm

    if (password := unlocking_bytes(given, b"" if block.encryption else block.der)) is None:
        raise InvalidPassword(NO_PASSWORD)
    failure: InvalidKey
    try:
        return (
            _decrypt_traditional(block, password)
            if block.encryption
            else _decrypt_pkcs8(block, password, is_key)
        )
    except InvalidKey:
        raise
    except _WrongOrUnsupported:
        unsure = f"its encryption, {_scheme_name(block)}, is not supported"
        failure = InvalidPassword(f"the password is wrong, or {unsure}: then {advice}")
    except (UnsupportedAlgorithm, NotImplementedError, LookupError):
        failure = InvalidKey(
            f"the key's encryption, {_scheme_name(block)}, is not supported: {advice}"
        )
    except (ValueError, TypeError, AttributeError, OverflowError):
        failure = InvalidPassword(WRONG_PASSWORD)
    # Raised out here, so that no foreign exception is chained to it.
    raise failure


class _WrongOrUnsupported(Exception):
    """A wrong password or an unsupported cipher, for which cryptography raises the same error."""


def _scheme_name(block: Armored) -> str:
    if block.encryption:
        return block.encryption.partition(",")[0]
    with suppress(Exception):  # asn1crypto raises errors of many kinds.
        scheme = keys.EncryptedPrivateKeyInfo.load(block.der)["encryption_algorithm"]
        if scheme["algorithm"].native == "pbes2":
            scheme = scheme["parameters"]["encryption_scheme"]
            if scheme["algorithm"].dotted in (entry[0] for entry in _CIPHERS.values()):
                return "PBES2 with this key derivation"
        name = scheme["algorithm"].native[:60]
        return next((v for start, v in _OTHER_CIPHERS.items() if name.startswith(start)), name)
    return "an unknown scheme"


def _decrypt_traditional(block: Armored, password: bytes) -> bytes:
    name, digits = str(block.encryption).upper().split(",")
    (_, cipher, length), iv = _CIPHERS[name], bytes.fromhex(digits)
    key = last = b""
    while len(key) < length:
        last = hashlib.md5(last + password + iv[:8], usedforsecurity=False).digest()
        key += last
    return _decipher(cipher, key[:length], iv, block.der)


def _decrypt_pkcs8(block: Armored, password: bytes, is_key: bool) -> bytes:
    info = keys.EncryptedPrivateKeyInfo.load(block.der)
    algorithm = info["encryption_algorithm"]
    if algorithm["algorithm"].dotted == _PKCS12_TRIPLE_DES:
        return _decrypt_pkcs12_triple_des(info, password)
    if algorithm["algorithm"].native != "pbes2":
        if not is_key:
            raise NotImplementedError
        return _decrypt_older_scheme(info, password)
    scheme = algorithm["parameters"]["encryption_scheme"]
    by_identifier = {entry[0]: entry for entry in _CIPHERS.values()}
    _, cipher, length = by_identifier[scheme["algorithm"].dotted]
    key = _derive_key(algorithm["parameters"]["key_derivation_func"], password, length)
    return _decipher(cipher, key, scheme["parameters"].native, info["encrypted_data"].native)


def _derive_key(function: Any, password: bytes, length: int) -> bytes:
    if function["algorithm"].dotted == _SCRYPT:
        salt, n, r, p, *_ = _Scrypt.load(function["parameters"].dump()).native.values()
        _check_work(n * r * p)
        return hashlib.scrypt(
            password, salt=salt, n=n, r=r, p=p, maxmem=_MAX_SCRYPT_BYTES, dklen=length
        )
    if function["algorithm"].native != "pbkdf2":
        raise NotImplementedError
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


def _decrypt_older_scheme(info: Any, password: bytes) -> bytes:
    from cryptography.hazmat.primitives import serialization

    _check_work(int(info["encryption_algorithm"]["parameters"][1]))
    if len(info["encrypted_data"].native) > _MAX_OLDER_BYTES:
        raise NotImplementedError
    try:
        key = serialization.load_der_private_key(info.dump(), password)
    except (ValueError, TypeError):
        raise _WrongOrUnsupported from None
    return key.private_bytes(
        serialization.Encoding.DER, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def _decrypt_pkcs12_triple_des(info: Any, password: bytes) -> bytes:
    salt, rounds, *_ = info["encryption_algorithm"]["parameters"].native.values()
    _check_work(rounds)
    for form in _pkcs12_encodings(password):
        key = _pkcs12_kdf("sha1", form, salt, rounds, purpose=1, length=24)
        iv = _pkcs12_kdf("sha1", form, salt, rounds, purpose=2, length=8)
        with suppress(ValueError):
            plain = _decipher("TripleDES", key, iv, info["encrypted_data"].native)
            if plain.startswith(b"\x30"):  # One wrong key in 256 leaves good padding.
                return plain
    raise ValueError


def pkcs12_mac_keys(hash: str, password: bytes, salt: bytes, rounds: int) -> Iterator[bytes]:
    """The keys that a PKCS#12 file's MAC may have under this password."""
    _check_work(rounds)
    size = hashlib.new(hash).digest_size
    for form in _pkcs12_encodings(password):
        yield _pkcs12_kdf(hash, form, salt, rounds, purpose=3, length=size)


def _pkcs12_encodings(password: bytes) -> list[bytes]:
    """The password as PKCS#12 takes it: UTF-16 with a final zero, which an empty one may lack."""
    try:
        text = password.decode()
    except UnicodeDecodeError:
        text = password.decode("latin-1")  # As OpenSSL does.
    return [f"{text}\0".encode("utf-16-be"), *([] if password else [b""])]


def _pkcs12_kdf(
    hash: str, password: bytes, salt: bytes, rounds: int, *, purpose: int, length: int
) -> bytes:
    """The key derivation of RFC 7292, appendix B.2, which no library offers by itself."""
    new = getattr(hashlib, hash)
    size = new().block_size
    filled = b"".join((part * size)[: -(-len(part) // size) * size] for part in (salt, password))
    blocks = [int.from_bytes(filled[at : at + size], "big") for at in range(0, len(filled), size)]
    derived = b""
    while len(derived) < length:
        digest = bytes([purpose]) * size + b"".join(each.to_bytes(size, "big") for each in blocks)
        for _ in range(rounds):
            digest = new(digest).digest()
        derived += digest
        step = int.from_bytes((digest * size)[:size], "big") + 1
        blocks = [(each + step) % (1 << 8 * size) for each in blocks]
    return derived[:length]


def _decipher(cipher: str, key: bytes, iv: bytes, data: bytes) -> bytes:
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
